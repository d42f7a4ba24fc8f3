"""`python -m starter build` and `python -m starter probe`."""

import shutil
import sys
from pathlib import Path
from typing import Annotated

import numpy as np
import safetensors.torch
import typer

from ossicle import files
from ossicle.errors import OssicleError, SettingsError
from ossicle.presets import load_settings
from ossicle.training.job import STARTER
from ossicle.training.teacher import Teacher
from starter import recordings, speech
from starter.distil import distil, read_lessons, shipped_state
from starter.lessons import write_shard
from starter.pools import gather
from starter.probe import probe as probe_accuracy

# Fixed here, so that tuning the default recipe does not change what a rebuild makes.
_POOLING = {"pooling.kind": "b", "pooling.window": 2, "pooling.with_mean": True}

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@app.command()
def build(
    ambience: Annotated[Path, typer.Argument(help="A folder of background recordings (.ogg).")],
    cache: Annotated[Path, typer.Option(help="Keeps finished work; needs about 5 GB.")],
    output: Path = STARTER,
    shards: Annotated[int, typer.Option(min=1, help="Sets of 1,024 scenes.")] = 40,
    steps: Annotated[int, typer.Option(min=1)] = 30_000,
) -> None:
    """Rebuild the starter trunk. After a break, the same command goes on where it stopped."""
    backgrounds = sorted(ambience.glob("*.ogg"))
    if not backgrounds:
        raise SettingsError(f"{ambience}: holds no .ogg files. Name the ambience folder.")
    for program in (*recordings.PROGRAMS, *speech.PROGRAMS):
        if shutil.which(program) is None:
            raise SettingsError(f"{program} is not installed. See docs/starter.md.")

    settings = load_settings(overrides=_POOLING)
    paths = [cache / f"lessons/{number:03}.safetensors" for number in range(shards)]
    if missing := [number for number, path in enumerate(paths) if not path.exists()]:
        teacher = Teacher()
        typer.echo("Gathering recordings and speech", err=True)
        pools = gather(cache, backgrounds)
        for number in missing:
            typer.echo(f"Shard {number + 1} of {shards}", err=True)
            rng = np.random.default_rng([2, number])
            write_shard(paths[number], rng, pools, teacher, settings.frontend)
    trunk = distil(
        read_lessons(paths),
        settings,
        steps=steps,
        checkpoint=cache / f"student-{shards}-{steps}.pt",
        on_loss=lambda done, loss: typer.echo(f"Step {done}: loss {loss:.3f}", err=True),
    )
    files.write(output, safetensors.torch.save(shipped_state(trunk)))
    typer.echo(output)


@app.command()
def probe(data: list[Path], weights: Path = STARTER) -> None:
    """Print the accuracy of a linear classifier on the frozen trunk, for each data set."""
    for path in data:
        typer.echo(
            f"{path}\t{probe_accuracy(weights, path, load_settings(overrides=_POOLING)):.1%}"
        )


if __name__ == "__main__":
    try:
        app()
    except OssicleError as error:
        sys.exit(str(error))
