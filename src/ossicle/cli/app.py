"""All the commands, in the order in which `--help` lists them."""

import gc
from typing import Annotated

import typer

from ossicle.cli import data, demo, explain, export, learn, measure, study, use

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"ossicle {version('ossicle')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Train a small sound classifier on your own recordings, and run it without torch."""
    gc.freeze()  # Typer and Pydantic are loaded by now, and hold no garbage
    gc.enable()


for command in (
    demo.demo,
    learn.train,
    learn.crossval,
    measure.evaluate,
    use.predict,
    use.detect,
    use.listen,
    explain.explain,
    export.export,
    measure.info,
    study.study,
):
    app.command()(command)
app.add_typer(data.app, name="data")
