"""Tables as people and spreadsheets save them: any separator, a title, empty rows, any case."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import msgspec

from ossicle.errors import DataError

MAX_BYTES = 128_000_000
MAX_ROWS = 1_000_000
MAX_COLUMNS = 1_000
MAX_SECONDS = 10_000_000  # 115 days
TITLE_LINES = 50  # how far down a header is looked for

_PROTECTED = re.compile(r"^'(?=[=+\-@\t\r])")  # how we keep a spreadsheet from seeing a formula
_TIME = re.compile(r"\+?(?:(?:(\d{1,4}):)?(\d{1,4}):)?((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?) ?s?")
_GROUPED = re.compile(r"\d{1,3}(?:(?:,\d{3})+\.|(?:\.\d{3})+,|(?:[ '\xa0\u202f]\d{3})+[.,]?)\d*")
_COMMA_OR_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")


class Table(msgspec.Struct, frozen=True):
    """Cells as text. Each row has its line number and one cell for each column."""

    path: Path
    header: tuple[str, ...]  # as the user spelt it
    rows: list[tuple[int, list[str]]]

    def has(self, *names: str) -> bool:
        """Whether there is a column for each of these keys."""
        return set(names) <= set(map(key, self.header))

    def find(self, name: str, *aliases: str) -> int | None:
        """The column whose key is `name`, or else the only one whose key is among `aliases`."""
        keys = [key(title) for title in self.header]
        wanted = (name,) if name in keys else aliases
        found = [index for index, candidate in enumerate(keys) if candidate in wanted]
        if len(found) > 1:
            titles = " and ".join(repr(self.header[index]) for index in found[:3])
            raise DataError(
                f"{self.path}: the columns {titles} could each be the {name}. "
                f"Name exactly one of them {name!r}."
            )
        return found[0] if found else None

    def column(self, name: str, *aliases: str) -> list[str]:
        """That column's cells; empty ones if the table lacks it."""
        index = self.find(name, *aliases)
        return ["" if index is None else cells[index] for _, cells in self.rows]

    def times(self, *columns: Sequence[str]) -> list[list[float | None]]:
        """Those columns in seconds; None for an empty cell."""
        return read_times(self.path, [line for line, _ in self.rows], *columns)


def key(title: str) -> str:
    """A column's title without case, spaces or punctuation: "Begin Time (s)" is "begintimes"."""
    return re.sub(r"[\W_]+", "", title.casefold())


def read_bytes(path: Path, *, at_most: int = MAX_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(min(at_most, path.stat().st_size))
    except OSError as error:
        raise DataError(f"{path}: cannot be read ({error.strerror}). Check the file.") from error


def read_text(path: Path) -> str:
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise DataError(f"{path}: is over the limit of {MAX_BYTES // 10**6} MB. Split the table.")
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise DataError(
            f'{path}: is not UTF-8 text. Save it again as UTF-8 (in a spreadsheet, "CSV UTF-8").'
        ) from error


def split_lines(text: str) -> Iterator[str]:
    """Lines that end in LF, CRLF or CR. `str.splitlines` would also break inside a label."""
    return io.StringIO(text, newline="")


def parse_table(path: Path, text: str, is_header: Callable[[set[str]], bool]) -> Table | None:
    """The table under the first line whose keys satisfy `is_header`; None if there is no such line.

    The separator is the one that makes that line a header, so it is never a guess.
    """
    for skipped, line in enumerate(itertools.islice(split_lines(text), TITLE_LINES)):
        for separator in "\t,;|":
            if is_header({key(title) for title in line.split(separator, MAX_COLUMNS)}):
                return _table(path, text, skipped, separator)
    return None


def _table(path: Path, text: str, skipped: int, separator: str) -> Table:
    records = _records(path, text, skipped, separator)
    _, header = next(records)
    width = len(header)
    if width > MAX_COLUMNS:
        raise DataError(f"{path}: is over the limit of {MAX_COLUMNS:,} columns. Remove some.")
    rows = []
    for line, cells in records:
        is_comment = cells[:1] and cells[0].startswith("#") and not any(cells[1:])
        if not any(cells) or is_comment or cells == header:
            continue
        if any(cells[width:]):
            raise DataError(
                f"{path}, line {line}: has {len(cells)} cells under {width} columns. "
                f"Put quotes around a value that holds {separator!r}."
            )
        rows.append((line, cells[:width] + [""] * (width - len(cells))))
        check_size(path, len(rows), width)
    return Table(path, tuple(header), rows)


def check_size(path: Path, rows: int, columns: int = 1) -> None:
    if rows > MAX_ROWS or rows * columns > 20 * MAX_ROWS:
        raise DataError(
            f"{path}: is over the limit of {MAX_ROWS:,} rows or {20 * MAX_ROWS:,} cells. Split it."
        )


def _records(
    path: Path, text: str, skipped: int, separator: str
) -> Iterator[tuple[int, list[str]]]:
    lines = itertools.islice(split_lines(text), skipped, None)
    # Raven quotes nothing, so there a label such as '"chip" call' is to be taken as it stands.
    unquoted = separator == "\t" and re.search(r'(?:^|\t)"[^"\t\n]*"[^"\t\r\n]', text, re.MULTILINE)
    reader = csv.reader(
        (line.rstrip("\r\n").rstrip(" ") + "\n" for line in lines),
        delimiter=separator,
        quoting=csv.QUOTE_NONE if unquoted else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
        strict=True,
    )
    line = skipped + 1
    try:
        for cells in reader:
            yield line, [_PROTECTED.sub("", cell.strip()) for cell in cells]
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise DataError(
            f"{path}, line {line}: is not valid CSV ({error}). Look for a stray quotation mark."
        ) from error


def parse_seconds(cell: str) -> float | None:
    """Read 1.25, 1,25, 1,234.5, 2:05.5 or 1:02:05; None for anything else."""
    if len(cell) > 40:  # no time is this long, and the patterns would crawl through it
        return None
    if _GROUPED.fullmatch(cell):
        cell = re.sub(r"[ '\xa0\u202f]|[.,](?=.*[.,])", "", cell)
    match = _TIME.fullmatch(cell.replace(",", ".").lower())
    if match is None:
        return None
    hours, minutes, seconds = (float(part or 0) for part in match.groups())
    total = 3600 * hours + 60 * minutes + seconds
    return total if total <= MAX_SECONDS else None


def read_times(
    path: Path, lines: Sequence[int], *columns: Sequence[str]
) -> list[list[float | None]]:
    """Columns of times in seconds; None for an empty cell."""
    has_points = any("." in cell and "," not in cell for column in columns for cell in column)

    def seconds(line: int, cell: str) -> float | None:
        value = parse_seconds(cell)
        if cell and value is None:
            raise DataError(
                f"{path}, line {line}: {cell[:40]!r} is not a time in a recording. "
                "Give seconds from its start, such as 12.5."
            )
        if has_points and _COMMA_OR_THOUSANDS.fullmatch(cell):
            raise DataError(
                f"{path}, line {line}: the comma in {cell!r} could mark decimals or thousands. "
                "Write every time with a decimal point and no other mark."
            )
        return value

    return [list(map(seconds, lines, column, strict=True)) for column in columns]
