"""The folder in which features are kept between runs, and the bound on its size."""

import atexit
import contextlib
import functools
import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from ossicle.errors import SettingsError
from ossicle.files import TEMPORARY_PREFIX

SUFFIX = ".features"
DEFAULT_GB = 10.0
_IN_USE_S = 3600  # an entry read so lately may belong to a run that is still going
_ABANDONED_S = 7 * 86_400


def cache_folder() -> Path:
    """`OSSICLE_CACHE`, or the user's cache; if that is read-only, one that lasts for this run."""
    _bound_bytes()  # a wrong one must be refused before the work, and not after it
    base = os.environ.get("OSSICLE_CACHE") or platformdirs.user_cache_dir("ossicle")
    folder = Path(base).absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return _temporary_folder()
    return folder


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """For work that is not kept. It lies in the cache, which a cluster's workers see too."""
    folder = cache_folder() / f"{TEMPORARY_PREFIX}{uuid.uuid4().hex}"
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def trim(folder: Path) -> None:
    """Delete what killed runs left, and the entries used longest ago until the rest fit."""
    for left in folder.glob(f"{TEMPORARY_PREFIX}*/"):
        with contextlib.suppress(OSError):
            if all(
                x.stat().st_mtime < time.time() - _ABANDONED_S for x in (left, *left.rglob("*"))
            ):
                shutil.rmtree(left)
    room = _bound_bytes()
    entries = []
    for path in folder.glob(f"*{SUFFIX}"):
        with contextlib.suppress(FileNotFoundError):  # another run may be trimming too
            status = path.stat()
            entries.append((status.st_mtime, status.st_size, path))
    for used, size, path in sorted(entries, reverse=True):
        room -= size
        if used < time.time() - _IN_USE_S and (room < 0 or path.name.startswith(TEMPORARY_PREFIX)):
            with contextlib.suppress(OSError):
                path.unlink()


def _bound_bytes() -> float:
    try:
        return float(os.environ.get("OSSICLE_CACHE_GB") or DEFAULT_GB) * 1e9
    except ValueError as error:
        raise SettingsError("OSSICLE_CACHE_GB must be a number of gigabytes.") from error


@functools.cache
def _temporary_folder() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="ossicle-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
