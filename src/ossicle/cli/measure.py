"""`evaluate` and `info`."""

from typing import Annotated

import typer

import ossicle
from ossicle.cli import options
from ossicle.cli.console import print_json, print_table, progress_display
from ossicle.cli.options import Summary
from ossicle.cli.summary import show_evaluation


def evaluate(
    data: options.Data,
    model: options.Model = None,
    jobs: options.Jobs = None,
    form: options.Format = Summary.TABLE,
) -> None:
    """Measure a model on labelled clips, leaving out any that it learnt from."""
    with progress_display() as progress:
        result = ossicle.evaluate(data, model, jobs=jobs, progress=progress)
    show_evaluation(result, form)
    raise typer.Exit(int(bool(result.failures)))


def info(
    model: options.Model = None,
    preset: Annotated[str | None, typer.Option(help="Describe a preset instead.")] = None,
    classes: Annotated[int | None, typer.Option(help="For so many classes. Default: 10.")] = None,
    settings: options.Overrides = None,
    jobs: options.Jobs = None,
    form: options.Format = Summary.TABLE,
) -> None:
    """Show a model's classes, size and cost."""
    about = ossicle.info(
        model, preset=preset, classes=classes, settings=options.overrides(settings)
    )
    if form is Summary.JSON:
        print_json(about)
        return
    hears = f"log-mels of {about.frontend.bands} bands, {about.frontend.step_s * 1000:g} ms apart"
    if about.high_hz:
        hears = f"{about.low_hz:,.0f} to {about.high_hz:,.0f} Hz"
    rows = [
        ("classes", len(about.classes) if preset or classes else ", ".join(about.classes)),
        ("parameters", f"{about.parameters:,}"),
        ("weights", f"{about.weight_bytes:,} bytes, in a file of {about.file_bytes:,}"),
        ("cost", f"{about.macs_per_second / 1e6:,.1f} MMAC for a second of audio"),
        ("hears", hears),
        ("pools", f"{about.span_s:g} s in predict, {about.window_s:g} s in detect"),
        ("threshold", ", ".join(f"{value:.2f}" for value in about.thresholds)),
        ("credits", about.credits),
    ]
    print_table(row for row in rows if row[1])
