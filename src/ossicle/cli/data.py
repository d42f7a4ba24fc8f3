"""`data check` and `data fetch`."""

from pathlib import Path
from typing import Annotated

import typer

import ossicle
from ossicle.cli import options
from ossicle.cli.console import (
    command_line,
    print_json,
    print_table,
    progress_display,
    say,
)
from ossicle.cli.options import Summary
from ossicle.runtime.formats import printable

app = typer.Typer(
    help="Check your recordings, or fetch a published set.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@app.command()
def check(
    data: options.Data, jobs: options.Jobs = None, form: options.Format = Summary.TABLE
) -> None:
    """Count the clips of each class, and find what would mislead a model."""
    with progress_display() as progress:
        result = ossicle.check_data(data, jobs=jobs, progress=progress)
    if form is Summary.JSON:
        print_json(result)
    else:
        print(printable(f"Layout: {result.layout}"))
        print(f"Grouping: {result.grouping}\n")
        print_table(
            [("class", "clips", "recordings", "minutes", "shortest", "median", "longest", "kHz")]
            + [
                (
                    name,
                    each.clips,
                    each.recordings,
                    f"{each.seconds / 60:,.1f}",
                    *(f"{s:,.2f} s" for s in (each.shortest_s, each.median_s, each.longest_s)),
                    ", ".join(f"{rate / 1000:g}" for rate in each.rates_hz) or "-",
                )
                for name, each in result.classes.items()
            ]
        )
        print()
        for finding in result.findings:
            print(printable(f"{'serious' if finding.serious else 'minor'}: {finding.text}"))
        if not result.findings:
            print("Nothing is amiss.")
        elif any(len(finding.paths) > 3 for finding in result.findings):
            print("--format json lists every file.")
    raise typer.Exit(int(bool(result.failures)))


@app.command()
def fetch(
    name: Annotated[str, typer.Argument(help="Such as esc50. A wrong name lists them all.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The set goes into DIR/NAME.")
    ] = Path(),
) -> None:
    """Show a published set's licence, then download it."""
    from ossicle.data.fetch import fetch

    with progress_display() as progress:
        root = fetch(name, output, progress=progress)
    print(printable(root))
    say(f"Next: {command_line('crossval', root)}")
