"""`demo`, which runs the other commands as a user would type them."""

from pathlib import Path
from typing import Annotated

import typer

from ossicle.cli import options
from ossicle.cli.console import command_line, say


def demo(
    context: typer.Context,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A folder for the sounds and the model.")
    ] = Path("ossicle-demo"),
    overwrite: options.Overwrite = False,
    jobs: options.Jobs = None,
) -> None:
    """Train, evaluate and predict on made-up sounds, with nothing to download."""
    from ossicle.workflows.demo import prepare

    at = prepare(output)
    say(f"Made alarms, chirps, engines and knocks in {output}.")
    again = ["--overwrite" if overwrite else "--resume"] if at.model.exists() else []
    for words in (
        ["train", at.recordings, "-o", at.model, *again],
        ["evaluate", at.test, "--model", at.model],
        ["predict", at.new, "--model", at.model],
    ):
        words += ["--jobs", jobs] if jobs else []
        print(f"\n$ {command_line(*words)}", flush=True)
        if status := context.find_root().command.main(list(map(str, words)), standalone_mode=False):
            raise typer.Exit(status)
    say("")
    say("Now your own sounds, in a folder for each class: ossicle train FOLDER -o my-model")
