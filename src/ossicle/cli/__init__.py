"""The command line. Commands import the library only when they run, to keep `--help` quick."""

import atexit
import gc
import io
import logging
import os
import sys


def main() -> None:
    # BLAS and OpenMP start a thread for each core on import. Our own pools use the cores better,
    # and they are what --jobs counts.
    for name in ("OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ.setdefault(name, "1")
    logging.getLogger("matplotlib").setLevel(logging.ERROR)  # it minds a read-only home
    atexit.register(gc.freeze)  # a last collection would add a tenth to a first prediction
    gc.disable()  # until the options are parsed: see `app._root`
    from ossicle.cli.app import app
    from ossicle.cli.console import say
    from ossicle.errors import OssicleError, SettingsError

    if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows, a pipe's encoding lacks most letters
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    try:
        app(prog_name="ossicle")
    except OssicleError as error:
        say(f"error: {error}")
        sys.exit(2 if isinstance(error, SettingsError) else 1)
    except OSError as error:  # such as a folder that may not be entered, or output to a full disk
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or it fails again at exit
        where = f"{error.filename}: " if error.filename else ""
        say(f"error: {where}{error.strerror or error}.")
        sys.exit(1)
