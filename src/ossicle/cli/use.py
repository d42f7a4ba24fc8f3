"""`predict`, `detect` and `listen`."""

import enum
from pathlib import Path
from typing import Annotated

import typer

import ossicle
from ossicle.cli import options
from ossicle.cli.console import say


class Rows(enum.StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSONL = "jsonl"


Paths = Annotated[
    list[Path], typer.Argument(metavar="PATH...", help="Recordings, or folders to search.")
]
Threshold = Annotated[
    float | None,
    typer.Option(metavar="P", help="The confidence, 0 to 1, for a label. Default: the model's."),
]
Channel = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Hear only this channel, counted from 1.")
]


def predict(
    paths: Paths,
    model: options.Model = None,
    threshold: Threshold = None,
    channel: Channel = None,
    jobs: options.Jobs = None,
    form: Annotated[Rows, typer.Option("--format", help="How to print the rows.")] = Rows.TABLE,
) -> None:
    """Name the sound in each file."""
    import msgspec

    from ossicle.runtime.formats import lines
    from ossicle.workflows.archive import find_inputs, predict_files

    classifier, files, failed = ossicle.load(model), find_inputs(paths), False
    widest = {"path": list(map(str, files)), "label": ["(unknown)", *classifier.classes]}
    rows = lines(form, ("path", "label", "score"), widest)
    print(rows.header, end="")
    for done in predict_files(files, classifier, threshold=threshold, channel=channel, jobs=jobs):
        for warning in done.warnings:
            say(f"warning: {warning}")
        if done.prediction:
            print(rows.line(msgspec.structs.asdict(done.prediction)), end="", flush=True)
        else:
            say(f"error: {done.error}")
            failed = True
    raise typer.Exit(int(failed))
