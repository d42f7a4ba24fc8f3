"""Downloading the published data sets that `catalogue.toml` lists."""

import contextlib
import logging
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Generator
from importlib import resources
from pathlib import Path, PureWindowsPath
from typing import IO

import msgspec

from ossicle import files
from ossicle.data.layouts import read_dataset
from ossicle.data.tables import read_text
from ossicle.errors import DataError, OutputError, SettingsError, require_extra
from ossicle.progress import Note, Progress, Step, silent

_STATE = ".ossicle-fetch"  # in the set's folder: the download under way, and what each one held


class Source(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A published data set. An archive's address is `url` followed by its name."""

    title: str
    licence: str
    size_bytes: int
    clips: int
    top: str
    url: str
    archives: dict[str, str]  # name -> checksum, empty where there is no lasting one


def catalogue() -> dict[str, Source]:
    """The sets that can be fetched, by name."""
    text = resources.files("ossicle.data").joinpath("catalogue.toml").read_bytes()
    return msgspec.toml.decode(text, type=dict[str, Source])


def fetch(name: str, folder: Path, *, progress: Progress = silent) -> Path:
    """Download, check and unpack a set into `folder / name`, and return that path.

    Only archives with a file missing are fetched, and no existing file is replaced.
    """
    sources, name = catalogue(), name.casefold().replace("-", "")
    if name not in sources:
        raise SettingsError(f"There is no data set {name!r}. Choose from: {', '.join(sources)}.")
    require_extra("train", "Fetching a data set")
    source, root = sources[name], folder / name
    size = f"{source.size_bytes / 1e9:.2g} GB"
    progress(Note(f"{source.title}, about {size}. Licence: {source.licence}"))
    try:
        for number, archive in enumerate(source.archives, start=1):
            record = root / _STATE / f"{archive}.txt"
            if record.is_file() and all((root / x).is_file() for x in _recorded(record)):
                continue
            task = f"{archive} ({number} of {len(source.archives)})"
            path = _download(source, archive, root / _STATE, _Bar(f"Fetching {task}", progress))
            progress(Note(f"Unpacking {task}"))
            files.write(record, "\n".join(_unpack(path, root, source.top)))
            path.unlink()
    except OSError as error:
        raise OutputError(
            f"{root}: cannot be written ({error.strerror or error}). "
            "Free some space or choose another place, and fetch again."
        ) from error
    found = sum(clip.path.is_file() for clip in read_dataset(root).clips)
    if found != source.clips:
        raise DataError(
            f"{root}: holds {found:,} of the {source.clips:,} clips of {source.title}. "
            "Fetch it into an empty folder."
        )
    return root


def _recorded(record: Path) -> list[str]:
    return read_text(record).split("\n")


class _Bar:
    """The part of tqdm's interface that pooch uses."""

    def __init__(self, task: str, progress: Progress) -> None:
        self.total = 0
        self._done = 0
        self._task = task
        self._progress = progress

    def update(self, amount: int) -> None:
        self._done += amount
        done = min(self._done, self.total) if self.total else self._done
        self._progress(Step(self._task, done, self.total or None))

    def reset(self) -> None:
        """Pooch resets a finished bar to fill it exactly; `update` does that already."""

    def close(self) -> None:
        self._progress(Step(self._task, self.total or self._done, self.total or self._done))


def _download(source: Source, archive: str, folder: Path, bar: _Bar) -> Path:
    import pooch

    url = source.url + archive
    folder.mkdir(parents=True, exist_ok=True)
    for partial in folder.glob("tmp*"):  # what a killed download left
        partial.unlink()
    logger = pooch.get_logger()
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        downloader = pooch.HTTPDownloader(progressbar=bar, chunk_size=1 << 18)
        checksum = source.archives[archive] or None
        return Path(pooch.retrieve(url, checksum, archive, folder, downloader=downloader))
    except OSError as error:
        if error.errno is not None:  # the disk's; the network's errors carry no number
            raise
        raise DataError(
            f"{url}: the download failed ({error}). Fetch again: finished archives are kept."
        ) from error
    except ValueError as error:
        raise DataError(
            f"{url}: the download has the wrong checksum, and was thrown away. Fetch again."
        ) from error
    finally:
        logger.setLevel(level)


def _unpack(archive: Path, root: Path, top: str) -> list[str]:
    """Write the archive's regular files under `root`, without `top`, and list them."""
    names = []
    try:
        with contextlib.closing(_members(archive)) as members:
            for name, content in members:
                # Windows' rules are the stricter: both slashes separate, and a colon is a drive.
                written = PureWindowsPath(name)
                if written.anchor or ".." in written.parts or ":" in name or "\n" in name:
                    raise tarfile.TarError(f"{name!r} would lie outside its folder")
                target = root.joinpath(*written.parts[written.parts[:1] == (top,) :])
                if not target.exists():
                    with files.replacing(target) as temporary, temporary.open("wb") as file:
                        shutil.copyfileobj(content, file)
                names.append(target.relative_to(root).as_posix())
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError) as error:
        archive.unlink()
        raise DataError(
            f"{archive.name}: cannot be unpacked ({error}), and was thrown away. Fetch again."
        ) from error
    return names


def _members(archive: Path) -> Generator[tuple[str, IO[bytes]]]:
    """Regular files only: a link could point anywhere."""
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            for entry in zipped.infolist():
                if not entry.is_dir():
                    with zipped.open(entry) as content:
                        yield entry.filename, content
    else:
        with tarfile.open(archive) as tarred:
            for member in tarred:
                if member.isfile() and (extracted := tarred.extractfile(member)):
                    yield member.name, extracted
