"""The command line. Commands import the library only when they run, to keep `--help` quick."""

import logging
import os
import sys


def main() -> None:
    # BLAS and OpenMP start a thread for each core on import. Our own pools use the cores better,
    # and they are what --jobs counts.
    for name in ("OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ.setdefault(name, "1")
    logging.getLogger("matplotlib").setLevel(logging.ERROR)  # it minds a read-only home
    from ossicle.cli.app import app
    from ossicle.cli.console import say
    from ossicle.errors import OssicleError, SettingsError

    try:
        app(prog_name="ossicle")
    except OssicleError as error:
        say(f"error: {error}")
        sys.exit(2 if isinstance(error, SettingsError) else 1)
