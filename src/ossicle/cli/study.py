"""`study`."""

from pathlib import Path
from typing import Annotated

import typer

import ossicle
from ossicle.cli import options
from ossicle.cli.console import print_table, progress_display, say

_NAMES = (
    "ssrp-pooling, ssrp-sparsity, ssrp-window, ssrp-temporal-pool, ssrp-scales, fps-levels, "
    "noise or complexity."
)


def study(
    name: Annotated[str, typer.Argument(metavar="NAME", help=_NAMES)],
    data: options.Data,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A folder for the runs, tables and plot.")
    ],
    settings: options.Overrides = None,
    seed: options.Seed = 0,
    noise: Annotated[
        Path | None, typer.Option(help="For the study 'noise': a file or a folder of it.")
    ] = None,
    overwrite: options.Overwrite = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Run a table or a sweep from the papers. Repeat the command to resume it."""
    from ossicle.report.study_tables import as_cells

    with progress_display() as progress:
        result = ossicle.study(
            name,
            data,
            output,
            settings=options.overrides(settings),
            seed=seed,
            noise=noise,
            overwrite=overwrite,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
        )
    print_table(as_cells(result))
    say(f"Saved results.csv, results.md and plot.png in {output}.")
    raise typer.Exit(int(any(row.error or row.failures for row in result.rows)))
