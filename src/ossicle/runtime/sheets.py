"""A file's results as text: rows of a table, or marks for Audacity, Raven or sed_eval."""

import re
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import asdict

from ossicle.errors import SettingsError
from ossicle.runtime import clock, formats
from ossicle.runtime.analysis import Analysed, Analysis, Input

ROW_FORMATS = ("table", "csv", "jsonl")
MARK_FORMATS = ("audacity", "raven", "dcase")

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


class Sheet:
    """One output format."""

    header = ""
    suffix = ""
    each_recording = False  # whether its programs expect a file for each recording

    def text(self, done: Analysed, *, rows_before: int = 0, seconds_before: float = 0.0) -> str:
        """The lines for one recording, which follows so many rows and seconds of others."""
        raise NotImplementedError


class _Rows(Sheet):
    def __init__(self, form: str, analysis: Analysis, files: Sequence[Input]) -> None:
        info = analysis.model.info
        self._columns = ["path", "label", "score"] + ["labels"] * info.multi_label
        if analysis.detect:
            stamped = any(clock.has_stamp(file.place) for file in files)
            self._columns = ["path", "start", "end", "label", "score"] + ["clock"] * stamped
        widest = {"path": [file.path for file in files], "label": [formats.UNKNOWN, *info.classes]}
        self._lines = formats.lines(form, self._columns, widest)
        self.header, self.suffix = self._lines.header, ".txt" if form == "table" else f".{form}"

    def text(self, done: Analysed, *, rows_before: int = 0, seconds_before: float = 0.0) -> str:
        if done.prediction:
            return self._lines.line(asdict(done.prediction))
        records = ({name: getattr(event, name) for name in self._columns} for event in done.events)
        return "".join(map(self._lines.line, records))


class _Audacity(Sheet):
    suffix = ".txt"
    each_recording = True

    def text(self, done: Analysed, *, rows_before: int = 0, seconds_before: float = 0.0) -> str:
        # The label stands alone, with no score, so that the track can be trained from.
        return "".join(f"{e.start:.6f}\t{e.end:.6f}\t{_plain(e.label)}\n" for e in done.events)


class _Raven(Sheet):
    header = (
        "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\t"
        "Begin Path\tFile Offset (s)\tAnnotation\tScore\n"
    )
    suffix = ".Table.1.selections.txt"
    each_recording = True

    def __init__(self, analysis: Analysis) -> None:
        self._frontend, self._channel = analysis.model.info.frontend, analysis.channel or 1

    def text(self, done: Analysed, *, rows_before: int = 0, seconds_before: float = 0.0) -> str:
        high_hz = min(self._frontend.top_hz, done.rate_hz / 2 or self._frontend.top_hz)
        low_hz = self._frontend.low_hz if self._frontend.low_hz < high_hz else 0
        path = _plain(str(Path(done.path).absolute()))
        return "".join(
            f"{number}\tSpectrogram 1\t{self._channel}\t{seconds_before + event.start:.6f}\t"
            f"{seconds_before + event.end:.6f}\t{low_hz:.1f}\t{high_hz:.1f}\t{path}\t"
            f"{event.start:.6f}\t{formats.protected(_plain(event.label))}\t{event.score}\n"
            for number, event in enumerate(done.events, rows_before + 1)
        )


class _Dcase(Sheet):
    header = "filename\tonset\toffset\tevent_label\n"
    suffix = ".tsv"

    def text(self, done: Analysed, *, rows_before: int = 0, seconds_before: float = 0.0) -> str:
        rows: list[tuple[object, ...]]
        rows = [(done.path, event.start, event.end, event.label) for event in done.events]
        return "".join(formats.delimited(row, "\t") for row in rows or [(done.path,)])


def open_sheet(form: str, analysis: Analysis, files: Sequence[Input]) -> Sheet:
    known = ROW_FORMATS + MARK_FORMATS * analysis.detect
    if form not in known:
        raise SettingsError(f"There is no format {form!r}. Use one of {', '.join(known)}.")
    if form in ROW_FORMATS:
        return _Rows(form, analysis, files)
    return {"audacity": _Audacity(), "raven": _Raven(analysis), "dcase": _Dcase()}[form]


def _plain(text: str) -> str:
    """Neither Audacity nor Raven has a way to quote a tab or a line break."""
    return _CONTROL.sub(" ", text)
