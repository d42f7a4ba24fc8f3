"""Clocks, the alternating contest, and the tables of `speed.py`."""

import itertools
import platform
import re
import resource
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from ossicle.parallel import core_count

Work = Callable[[], object]


class Figure(NamedTuple):
    """A line of the table: a value for each round, and the bound that their median should keep."""

    work: str
    values: Sequence[float]
    detail: str = ""
    unit: str = "×"
    at_least: float | None = None
    at_most: float | None = None
    column: str = ""  # puts it into the table of formats

    def text(self) -> str:
        spread = f" ({min(self.values):.3g}–{max(self.values):.3g})" * (len(self.values) > 1)
        return f"{statistics.median(self.values):.3g}{self.unit}{spread}"

    def verdict(self) -> tuple[str, str]:
        value = statistics.median(self.values)
        if self.at_least is not None:
            return f"≥ {self.at_least:g}{self.unit}", "yes" if value >= self.at_least else "**no**"
        if self.at_most is not None:
            return f"≤ {self.at_most:g}{self.unit}", "yes" if value <= self.at_most else "**no**"
        return "", ""


def cpu_seconds() -> float:
    """Of this process, and of all its children that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def run(*words: object, **options: Any) -> subprocess.CompletedProcess[str]:
    command = list(map(str, words))
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    if done.returncode:
        raise SystemExit(f"{' '.join(command)[:300]} failed:\n{done.stderr}")
    return done


def contest(
    work: str,
    sides: dict[str, Work],
    rounds: int,
    clock: Callable[[], float] = cpu_seconds,
    **more: Any,
) -> Figure:
    """The first side's time over the second's. They take turns to go first."""
    times: dict[str, list[float]] = {name: [] for name in sides}
    for number in range(rounds):
        for name in list(sides)[:: -1 if number % 2 else 1]:
            started = clock()
            sides[name]()
            times[name].append(clock() - started)
    detail = ", ".join(f"{name} {statistics.median(times[name]):.3g} s" for name in sides)
    return Figure(work, [a / b for a, b in zip(*times.values(), strict=True)], detail, **more)


def tables(figures: Sequence[Figure]) -> str:
    rows = [(f.work, f.text(), *f.verdict(), f.detail) for f in figures if not f.column]
    text = _table(("Work", "Median (range)", "Target", "Met", "Detail"), rows)
    cells = [figure for figure in figures if figure.column]
    grid = [
        (work, *(cell.text() for cell in row))
        for work, row in itertools.groupby(cells, lambda cell: cell.work)
    ]
    columns = dict.fromkeys(cell.column for cell in cells)
    text += _table(("`Classifier.detect`, against the peer", *columns), grid)
    return text + '"Against" means the other\'s time divided by ours.\n'


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows)]
    return "".join(lines) + "\n" if rows else ""


def hardware() -> str:
    facts = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", facts.read_text()) if facts.exists() else None
    libraries = ", ".join(f"{n} {version(n)}" for n in ("numpy", "onnxruntime", "ai-edge-litert"))
    return (
        f"{named[1] if named else platform.processor()}, {core_count(None)} cores, "
        f"{platform.system()} {platform.machine()}; "
        f"Python {platform.python_version()}, {libraries}."
    )
