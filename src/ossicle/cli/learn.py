"""`train` and `crossval`."""

from pathlib import Path
from typing import Annotated

import typer

import ossicle
from ossicle.cli import options
from ossicle.cli.console import command_line, print_table, progress_display, say
from ossicle.cli.options import Summary
from ossicle.cli.summary import percent, show_evaluation

Background = Annotated[
    Path | None, typer.Option(help="Recordings of the site without the classes: a file or folder.")
]
Teacher = Annotated[
    str | None, typer.Option(metavar="NAME_OR_FOLDER", help="The encoder that --preset best uses.")
]


def train(
    data: options.Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="The run folder to write.")],
    preset: options.Preset = "default",
    settings: options.Overrides = None,
    seed: options.Seed = 0,
    background: Background = None,
    teacher: Teacher = None,
    resume: options.Resume = False,
    overwrite: options.Overwrite = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    form: options.Format = Summary.TABLE,
) -> None:
    """Train a classifier, and measure it on recordings that it did not learn from."""
    with progress_display() as progress:
        run = ossicle.train(
            data,
            output,
            preset=preset,
            settings=options.overrides(settings),
            seed=seed,
            background=background,
            teacher=teacher,
            resume=resume,
            overwrite=overwrite,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
        )
    show_evaluation(run, form)
    size = (output / "model.onnx").stat().st_size
    say(f"Saved {output / 'model.onnx'} ({size / 1000:,.0f} kB) after {run.seconds:,.0f} s.")
    say(f"Next: {command_line('predict', '--model', output)} FILE_OR_FOLDER")
    raise typer.Exit(int(bool(run.failures)))


def crossval(
    data: options.Data,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A folder for the report and figures.")
    ] = None,
    preset: options.Preset = "default",
    settings: options.Overrides = None,
    seed: options.Seed = 0,
    background: Background = None,
    teacher: Teacher = None,
    resume: options.Resume = False,
    overwrite: options.Overwrite = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    form: options.Format = Summary.TABLE,
) -> None:
    """Measure a recipe fold by fold, and keep no model."""
    with progress_display() as progress:
        run = ossicle.crossval(
            data,
            output,
            preset=preset,
            settings=options.overrides(settings),
            seed=seed,
            background=background,
            teacher=teacher,
            resume=resume,
            overwrite=overwrite,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
        )
    if form is Summary.TABLE and run.folds:
        rows = [(fold.name, fold.clips, percent(fold.accuracy)) for fold in run.folds]
        print_table([("fold", "clips", "accuracy"), *rows])
        print()
    show_evaluation(run, form)
    raise typer.Exit(int(bool(run.failures)))
