"""`explain`."""

import enum
from pathlib import Path
from typing import Annotated

import typer

import ossicle
from ossicle.cli import options
from ossicle.cli.console import progress_display, say
from ossicle.cli.use import Channel
from ossicle.runtime.formats import printable


class View(enum.StrEnum):
    EVIDENCE = "evidence"
    GRADCAM = "gradcam"
    MASK = "mask"


def explain(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A recording.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="PICTURE", help="A .png, .svg, .pdf or .jpg.")
    ],
    model: options.Model = None,
    label: Annotated[
        str | None, typer.Option("--label", "--class", help="The class. Default: the top one.")
    ] = None,
    view: Annotated[
        View | None, typer.Option(help="Default: the exact evidence; for a pyramid, gradcam.")
    ] = None,
    feature_map: Annotated[
        int | None, typer.Option(min=0, help="For mask. Default: the one that adds most.")
    ] = None,
    start: Annotated[float, typer.Option(min=0, help="From this second on.")] = 0,
    end: Annotated[float | None, typer.Option(help="Up to this second.")] = None,
    channel: Channel = None,
    overwrite: options.Overwrite = False,
    jobs: options.Jobs = None,
) -> None:
    """Draw a recording's spectrogram, with the evidence for a class over it."""
    with progress_display(bars=False) as progress:
        shown = ossicle.explain(
            file,
            model,
            output,
            label=label,
            view=view.value if view else None,
            feature_map=feature_map,
            start_s=start,
            end_s=end,
            channel=channel,
            overwrite=overwrite,
            jobs=jobs,
            progress=progress,
        )
    peak_s = shown.start_s + int(shown.values.sum(0).argmax()) * shown.step_s
    print(printable(f"{shown.label}: {shown.score:.1%}, strongest at {peak_s:.2f} s"))
    say(f"Saved {output}")
