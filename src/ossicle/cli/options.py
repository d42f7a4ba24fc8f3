"""Arguments and options that several commands share."""

import enum
from pathlib import Path
from typing import Annotated

import typer

from ossicle.errors import SettingsError


class Summary(enum.StrEnum):
    TABLE = "table"
    JSON = "json"


Data = Annotated[
    Path,
    typer.Argument(
        metavar="DATA",
        help="Class folders, a labels table, annotated recordings or a published data set.",
    ),
]
Model = Annotated[
    Path | None,
    typer.Option("--model", "-m", help="A run folder or its model.onnx. Default: the example."),
]
Format = Annotated[Summary, typer.Option("--format", help="How to print the result.")]
Jobs = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Use at most so many cores. Default: all.")
]
Preset = Annotated[str, typer.Option(metavar="NAME", help="The front end, network and recipe.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. May be repeated."),
]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="The same seed gives the same model.")]
Resume = Annotated[bool, typer.Option("--resume", help="Go on with a run that was stopped.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace earlier output.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the workers of a Dask scheduler.")
]


def overrides(pairs: list[str] | None) -> dict[str, str]:
    result = {}
    for pair in pairs or ():
        key, equals, value = pair.partition("=")
        if not equals:
            raise SettingsError(f"--set takes KEY=VALUE, such as recipe.steps=500, not {pair!r}.")
        result[key.strip()] = value.strip()
    return result
