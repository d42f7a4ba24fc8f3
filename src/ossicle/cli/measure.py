"""`evaluate` and `info`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import ossicle
from ossicle.cli import options
from ossicle.cli.console import print_json, print_table, progress_display, say
from ossicle.cli.options import Summary
from ossicle.cli.summary import percent, show_evaluation

if TYPE_CHECKING:
    from ossicle.workflows.noise import NoisyEvaluation


def evaluate(
    data: options.Data,
    model: options.Model = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A folder for the report and figures.")
    ] = None,
    overwrite: options.Overwrite = False,
    noise: Annotated[
        Path | None, typer.Option(help="Also mix in this file or folder, from +20 to -5 dB SNR.")
    ] = None,
    jobs: options.Jobs = None,
    form: options.Format = Summary.TABLE,
) -> None:
    """Measure a model on labelled clips, leaving out any that it learnt from."""
    from ossicle.workflows.noise import NoisyEvaluation

    with progress_display() as progress:
        result = ossicle.evaluate(
            data,
            model,
            output=output,
            overwrite=overwrite,
            noise=noise,
            jobs=jobs,
            progress=progress,
        )
    show_evaluation(result, form)
    if form is Summary.TABLE and isinstance(result, NoisyEvaluation):
        _show_noise(result)
    if output:
        say(f"Saved {output / 'report.html'}")
    raise typer.Exit(int(bool(result.failures)))


def _show_noise(result: NoisyEvaluation) -> None:
    if result.accuracy is None:
        return
    rows = [
        (
            f"{level.snr_db:+g} dB",
            percent(level.accuracy),
            " to ".join(map(percent, level.interval or ())),
            f"{100 * ((level.accuracy or 0) - result.accuracy):+.1f} points",
            percent(level.labelled / result.clips),
        )
        for level in result.noise
    ]
    print()
    print_table([("SNR", "accuracy", "95% interval", "against clean", "got a label"), *rows])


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
