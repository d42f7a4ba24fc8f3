"""Records as lines of text. Whatever a user named a file or a class, it stays text."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

Record = Mapping[str, object]

UNKNOWN = "(unknown)"

_FORMULA = re.compile(r"^(?=[=+\-@\t\r])")


def printable(text: object) -> str:
    """On one line, with control characters and undecodable bytes spelt out."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def encode(text: str) -> bytes:
    """UTF-8; a file name that is not keeps its own bytes, so that it still names the file."""
    return text.encode(errors="surrogateescape")


def protected(text: str) -> str:
    """`text` as a cell that no spreadsheet takes for a formula."""
    return _FORMULA.sub("'", text)


def delimited(cells: Iterable[object], separator: str = ",") -> str:
    """One row of CSV."""
    line = io.StringIO()
    # With both CR and LF in its terminator, the writer quotes a cell that holds either.
    csv.writer(line, delimiter=separator, lineterminator="\r\n").writerow(
        protected(cell) if isinstance(cell, str) else cell for cell in map(_flat, cells)
    )
    return line.getvalue()[:-2] + "\n"


class Lines:
    """JSON Lines, and the base of the formats that give each record a line."""

    header = ""

    def line(self, record: Record) -> str:
        return json.dumps(record, default=_flat) + "\n"


class Csv(Lines):
    def __init__(self, columns: Sequence[str]) -> None:
        self.columns = columns
        self.header = delimited(columns)

    def line(self, record: Record) -> str:
        return delimited(record[name] for name in self.columns)


class Table(Lines):
    """Aligned columns. Rows are printed as they come, so `widest` gives the cells to allow for."""

    def __init__(self, columns: Sequence[str], widest: Mapping[str, Iterable[str]]) -> None:
        self.widths = {
            name: max(width(printable(cell)) for cell in (name, *widest.get(name, ())))
            for name in columns
        }
        self.header = self.line({name: name for name in columns})

    def line(self, record: Record) -> str:
        cells = []
        for name, widest in self.widths.items():
            value = _flat(record[name])
            if value is None:
                value = UNKNOWN if name == "label" and "kind" not in record else ""
            text = f"{value:.2f}" if isinstance(value, float) else printable(value)
            padding = " " * (widest - width(text))
            cells.append(padding + text if name in ("start", "end", "score") else text + padding)
        return "  ".join(cells).rstrip() + "\n"


def lines(form: str, columns: Sequence[str], widest: Mapping[str, Iterable[str]]) -> Lines:
    """The format named "table", "csv" or "jsonl". JSON holds more than `columns`: all fields."""
    if form == "table":
        times = ["00000.00"]
        return Table(columns, {"start": times, "end": times, **widest})
    return Csv(columns) if form == "csv" else Lines()


def _flat(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat(timespec="milliseconds")
    return ";".join(value) if isinstance(value, tuple) else value


def width(text: str) -> int:
    """The cells that `text` takes in a terminal."""
    if text.isascii():
        return len(text)
    spacing = (c for c in text if not unicodedata.combining(c))
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in spacing)
