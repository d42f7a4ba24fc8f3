"""The run folder: its files, and replacing them without harm to an earlier run."""

import contextlib
import shutil
from collections.abc import Mapping
from pathlib import Path

import msgspec

from ossicle.config import Settings
from ossicle.errors import OutputError
from ossicle.files import write
from ossicle.runtime.modelfile import MODEL_NAME

WEIGHTS, METRICS, REPORT, RECORD = "weights.safetensors", "metrics.json", "report.html", "run.json"
REVIEW = "review.csv"
_OURS = (MODEL_NAME, WEIGHTS, METRICS, REPORT, REVIEW, RECORD)
_SCRATCH = ".ossicle-unfinished"


class Record(msgspec.Struct, frozen=True, kw_only=True):
    """`run.json`: what was trained, on what."""

    ossicle_format: int
    fingerprint: str  # of the settings, the seed and the data
    preset: str
    seed: int
    settings: Settings
    files: tuple[str, ...]  # those that the run wrote, which are all that --overwrite replaces
    trained_on: tuple[str, ...]  # digests of each training file's bytes and decoded audio
    trained_names: tuple[str, ...]  # and of its name, by which cuts from it are known


def read_record(folder: Path) -> Record | None:
    with contextlib.suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode((folder / RECORD).read_bytes(), type=Record)
    return None


class RunFolder:
    """Work goes on in a hidden folder inside, and results are moved out of it at the very end."""

    def __init__(self, path: Path, *, data: Path | None, resume: bool, overwrite: bool) -> None:
        """Refuses at once whatever can be refused before the data is read."""
        self.path, self.resume, self.overwrite = path, resume, overwrite
        self.scratch = path.absolute() / _SCRATCH
        self._earlier, self._new = read_record(path), not path.exists()
        if path.exists() and not path.is_dir():
            raise OutputError(f"{path}: is a file. Give a folder for the run.")
        if data and data.is_dir() and path.resolve().is_relative_to(data.resolve()):
            raise OutputError(f"{path}: lies inside the data, {data}. Give a folder outside it.")
        written = {*(self._earlier.files if self._earlier else ()), *self._being_moved()}
        for name in _OURS:
            if (path / name).exists() and name not in written:
                raise OutputError(f"{path / name}: was not written by Ossicle. Use another folder.")
        if self._earlier and not (resume or overwrite):
            raise OutputError(f"{path}: holds an earlier run. Use another folder, or --overwrite.")

    def begin(self, fingerprint: str) -> bool:
        """Prepare to run, keeping unfinished work on the same plan. False if it is all done."""
        plan = self.scratch / "plan"
        unfinished = plan.read_text(encoding="ascii") if plan.exists() else None
        if unfinished == fingerprint:
            return True
        if self.resume and not unfinished and self._earlier:
            unfinished = self._earlier.fingerprint
            if unfinished == fingerprint:
                if all((self.path / name).exists() for name in self._earlier.files):
                    return False
                unfinished = None
        if unfinished and not self.overwrite:
            raise OutputError(
                f"{self.path}: holds a run with other data, settings or seed, so this one cannot "
                "go on from it. Repeat that command with --resume, or start anew with --overwrite."
            )
        self.discard()
        write(plan, fingerprint)
        return True

    def finish(self, files: Mapping[str, bytes], record: Record) -> None:
        """Nothing is touched until all is written, and no model ever lies by another's files."""
        staged = {RECORD: msgspec.json.format(msgspec.json.encode(record)), **files}
        for name, content in staged.items():
            write(self.scratch / name, content)
        write(self.scratch / "moving", b"")
        for name in _OURS:
            (self.path / name).unlink(missing_ok=True)
        for name in sorted(staged, key=lambda name: name == MODEL_NAME):
            (self.scratch / name).replace(self.path / name)
        self.discard()

    def discard(self) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)
        if self._new:
            with contextlib.suppress(OSError):
                self.path.rmdir()  # only if that left it empty

    def _being_moved(self) -> tuple[str, ...]:
        return _OURS if (self.scratch / "moving").exists() else ()
