"""Results on disk, a recording at a time, so that a stopped run can go on where it was.

A hidden journal gets a line for each recording before its results are written. Whatever the moment
of a kill, comparing the two tells which recordings are complete, and whether a person has edited
the results since. The status table is made from the journal.
"""

import contextlib
import os
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from ossicle.audio.find import EXTENSIONS
from ossicle.errors import OutputError
from ossicle.files import staging, unwritable
from ossicle.runtime.analysis import Analysed, Input
from ossicle.runtime.formats import delimited, encode
from ossicle.runtime.sheets import Sheet
from ossicle.workflows.inputs import absolute
from ossicle.workflows.journal import (
    Entry,
    Head,
    journal_of,
    lines,
    not_ours,
    own_files,
    read_journal,
)

_STATUS_COLUMNS = ("path", "status", "seconds", "rows", "message")
_GO_ON = "go on with --resume"


class Ledger:
    """Writes into the file `output` or, if `mirrored`, a file for each recording below it."""

    def __init__(self, output: Path, sheet: Sheet, *, mirrored: bool) -> None:
        self._output, self._sheet, self._mirrored = output, sheet, mirrored
        if mirrored:
            self.status = output / "status.csv"
        else:
            self.status = output.with_name(f"{output.name.removesuffix('.csv')}.status.csv")
        self._journal = journal_of(output, mirrored=mirrored)
        header = encode(sheet.header)
        self._size, self._checksum = len(header), zlib.crc32(header)
        self._rows, self._seconds = 0, 0.0

    def begin(
        self, files: Sequence[Input], fingerprint: str, *, resume: bool, overwrite: bool
    ) -> list[Input]:
        """Refuse to harm anything, or else prepare to write. Returns the files still to do."""
        with self._writing():
            head, entries = read_journal(self._journal)
            resumed = head is not None and resume and head.fingerprint == fingerprint
            if head and resume and not (resumed or overwrite):
                raise OutputError(
                    f"{self._output}: was made with another model, input folder or other settings. "
                    "Repeat that command with --resume, or start afresh with --overwrite."
                )
            kept = self._complete(entries, files) if resumed else []
            done = {entry.key for entry in kept}
            files = [file for file in files if absolute(file.path) not in done]
            names = list(map(self._file_of, files)) if self._mirrored else []
            doomed = {name for name in names if (self._output / name).exists()}
            self._check(doomed, first=head is None)
            if not overwrite:
                self._spare(doomed - set(head.replacing if head and resumed else ()), resumed)
            if kept:
                self._size, self._checksum = kept[-1].size, kept[-1].checksum
                self._rows = sum(entry.rows for entry in kept)
                self._seconds = sum(entry.seconds for entry in kept)
            head = Head(fingerprint, sorted(own_files(head, entries)), sorted(doomed))
            contents = {self._journal: lines(head, *kept)}
            if not (self._mirrored or kept):
                contents[self._output] = encode(self._sheet.header)
            contents[self.status] = encode(delimited(_STATUS_COLUMNS) + "".join(map(_status, kept)))
            with staging(contents):  # so that a disk that is full already costs no earlier results
                if not self._mirrored and self._output.exists():
                    os.truncate(self._output, self._size if kept else 0)
        return files

    def add(self, done: Analysed, file: Input | None) -> None:
        """Keep one result. A folder that could not be searched has no `file`."""
        sheet, own_file, content = self._sheet, "", b""
        if file and not done.error and self._mirrored:
            own_file, content = self._file_of(file), encode(sheet.header + sheet.text(done))
        elif not done.error:
            content = encode(sheet.text(done, rows_before=self._rows, seconds_before=self._seconds))
        entry = Entry(
            key=absolute(done.path),
            version=_version(done.path),
            path=done.path,
            status="failed" if done.error else "warning" if done.warnings else "ok",
            seconds=done.seconds,
            rows=1 if done.prediction else len(done.events),
            message=done.error or " ".join(done.warnings),
            file=own_file,
            size=self._size + len(content),
            checksum=zlib.crc32(content, self._checksum),
        )
        own = {self._output / own_file: content} if own_file else {}
        with self._writing():
            with staging(own, _GO_ON):
                for path in own:  # or, after a kill, an earlier run's would pass for this one's
                    path.unlink(missing_ok=True)
                _append(self._journal, lines(entry))
            if content and not own:
                _append(self._output, content)
            _append(self.status, encode(_status(entry)))
        self._size, self._checksum = entry.size, entry.checksum
        self._rows, self._seconds = self._rows + entry.rows, self._seconds + entry.seconds

    def _file_of(self, file: Input) -> str:
        return file.name.as_posix() + self._sheet.suffix

    def _check(self, doomed: set[str], *, first: bool) -> None:
        """Refuse to replace what Ossicle did not write. No run has been here before the `first`."""
        output = self._output
        if output.exists() and not (output.is_dir() if self._mirrored else output.is_file()):
            raise OutputError(f"{output}: is not a {'folder' if self._mirrored else 'plain file'}.")
        if above := next((path for path in output.parents if path.is_file()), None):
            raise OutputError(f"{above}: is a file, and not a folder. Write somewhere else.")
        targets = [output / name for name in sorted(doomed)] + [self.status] * first
        if not self._mirrored and output.suffix.lower() in EXTENSIONS | {".onnx"}:
            raise OutputError(f"{output}: is the name of a recording or a model. Choose another.")
        if output.is_file() and output.stat().st_size:
            targets.append(output)
        if foreign := not_ours(targets):
            raise OutputError(
                f"{foreign[0]}: exists, and was not written by Ossicle, so not even --overwrite "
                "replaces it. Move it, or write somewhere else."
            )

    def _spare(self, doomed: set[str], resumed: bool) -> None:
        """Refuse to replace earlier results."""
        main = self.status if self._mirrored else self._output
        if doomed or (not resumed and main.exists() and main.stat().st_size):
            raise OutputError(
                f"{self._output}: holds earlier results, and perhaps corrections. "
                "Write somewhere else, go on with --resume, or replace them with --overwrite."
            )

    def _complete(self, entries: Sequence[Entry], files: Sequence[Input]) -> list[Entry]:
        """The entries whose results are all there."""
        entries = [entry for entry in entries if entry.status != "failed"]
        given = {absolute(file.path) for file in files}
        for entry in entries:
            if entry.key not in given or entry.version != _version(entry.key):
                raise OutputError(
                    f"{entry.path}: is in {self._output}, and has since changed or left the input. "
                    "Write somewhere else, or start afresh with --overwrite in place of --resume."
                )
        if self._mirrored:
            return [entry for entry in entries if (self._output / entry.file).exists()]
        size = self._output.stat().st_size if self._output.exists() else 0
        kept = [entry for entry in entries if entry.size <= size]
        planned = entries[-1].size if entries else self._size
        # Only the last recording can be cut short. A file that is gone is simply made again.
        edited = size > planned or (size > 0 and len(kept) < len(entries) - 1)
        if edited or (kept and _checksum(self._output, kept[-1].size) != kept[-1].checksum):
            raise OutputError(
                f"{self._output}: was edited after it was written, so it cannot be added to. "
                "Rename it to keep your changes, and run again."
            )
        return kept

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise unwritable(self._output, error, _GO_ON) from error


def _status(entry: Entry) -> str:
    return delimited((entry.path, entry.status, round(entry.seconds, 3), entry.rows, entry.message))


def _version(path: str) -> tuple[int, int]:
    with contextlib.suppress(OSError):
        status = Path(path).stat()
        return status.st_size, int(status.st_mtime)
    return 0, 0


def _checksum(path: Path, size: int) -> int:
    checksum = 0
    with path.open("rb") as file:
        while size and (part := file.read(min(size, 1 << 20))):
            checksum, size = zlib.crc32(part, checksum), size - len(part)
    return checksum


def _append(path: Path, content: bytes) -> None:
    """All of `content` or, on a full disk, none of it."""
    size = path.stat().st_size
    try:
        with path.open("ab") as file:
            file.write(content)
    except BaseException:
        os.truncate(path, size)
        raise
