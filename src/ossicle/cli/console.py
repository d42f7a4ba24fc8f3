"""What goes to the terminal. Users' text is never taken for markup or for control codes."""

import contextlib
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence

from ossicle.progress import Note, Progress, Step
from ossicle.runtime.formats import encode, printable, width


def say(text: str) -> None:
    """One line on standard error."""
    print(printable(text), file=sys.stderr, flush=True)


def emit(text: str) -> None:
    """Rows as they come: UTF-8 into a pipe or a file; to a terminal, with no control codes."""
    if sys.stdout.isatty():
        print(re.sub(r"[^\t\n]+", lambda match: printable(match[0]), text), end="")
    else:
        sys.stdout.buffer.write(encode(text))
    sys.stdout.flush()


def command_line(*words: object) -> str:
    """A command that can be pasted into this system's shell."""
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return printable(join(["ossicle", *map(str, words)]))


def print_table(rows: Iterable[Sequence[object]]) -> None:
    """Columns as wide as their widest cell, never wrapped or cut."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (c + " " * (widest - width(c)) for c, widest in zip(row, widths, strict=True))
        print("  ".join(padded).rstrip())


def print_json(result: object, *, without: Sequence[str] = ()) -> None:
    import json

    import msgspec

    fields = msgspec.to_builtins(result)
    print(json.dumps({key: fields[key] for key in fields if key not in without}, indent=2))


@contextlib.contextmanager
def progress_display(*, bars: bool = True) -> Iterator[Progress]:
    """Notes on standard error; on a terminal, also a bar with the time left."""

    def show_note(update: Step | Note) -> None:
        if isinstance(update, Note):
            say(f"warning: {update.text}" if update.warning else update.text)

    if not (bars and sys.stderr.isatty()):
        yield show_note
        return
    from rich import progress
    from rich.console import Console

    display = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )
    bar, last = display.add_task("Starting", total=None), Step("", 0, None)

    def show(update: Step | Note) -> None:
        nonlocal last
        show_note(update)
        if isinstance(update, Step):
            if update.task != last.task or update.done < last.done:
                display.reset(bar, description=printable(update.task), completed=int(update.done))
            display.update(bar, completed=update.done, total=update.total)
            last = update

    with display:
        yield show
