"""`export`."""

from pathlib import Path
from typing import Annotated

import typer

import ossicle
from ossicle.cli import options
from ossicle.cli.console import say


def export(
    output: Annotated[Path, typer.Option("--output", "-o", help="The .onnx file to write.")],
    model: options.Model = None,
    waveform: Annotated[
        bool,
        typer.Option("--waveform", help="Include the front end, for runtimes with no Python."),
    ] = False,
    overwrite: options.Overwrite = False,
    jobs: options.Jobs = None,
) -> None:
    """Write a model as one ONNX file."""
    done = ossicle.export(model, output=output, waveform=waveform, overwrite=overwrite)
    takes = f" It takes mono samples at {done.sample_rate_hz} Hz." if waveform else ""
    say(f"Wrote {done.path} ({done.file_bytes / 1000:.0f} kB).{takes}")
