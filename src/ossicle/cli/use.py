"""`predict`, `detect` and `listen`."""

import contextlib
import enum
import signal
import sys
import threading
from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import ossicle
from ossicle.cli import options
from ossicle.cli.console import emit, progress_display, say

if TYPE_CHECKING:
    from ossicle.runtime.analysis import Analysed


class Rows(enum.StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSONL = "jsonl"


class Marks(enum.StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSONL = "jsonl"
    AUDACITY = "audacity"
    RAVEN = "raven"
    DCASE = "dcase"


_FORMAT = "Default: table; with -o, csv or what its extension says."

Paths = Annotated[
    list[Path],
    # A file that cannot be read is reported in its turn, and does not stop the others.
    typer.Argument(metavar="PATH", readable=False, help="Recordings, or folders to search."),
]
Threshold = Annotated[
    float | None,
    typer.Option(metavar="P", help="The confidence, 0 to 1, for a label. Default: the model's."),
]
Channel = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Hear only this channel, counted from 1.")
]
Classes = Annotated[
    list[str] | None,
    typer.Option("--class", "--classes", metavar="NAME", help="Keep this class. May be repeated."),
]


def predict(
    paths: Paths,
    model: options.Model = None,
    threshold: Threshold = None,
    channel: Channel = None,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="PATH", help="A file for the results.")
    ] = None,
    form: Annotated[Rows | None, typer.Option("--format", help=_FORMAT)] = None,
    resume: options.Resume = False,
    overwrite: options.Overwrite = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Name the sound in each file."""
    with progress_display() as progress:
        results = ossicle.predict_files(
            paths,
            model,
            threshold=threshold,
            channel=channel,
            output=output or emit,
            format=form and form.value,
            resume=resume,
            overwrite=overwrite,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
        )
        _follow(results, output, events=False)


def detect(
    paths: Paths,
    model: options.Model = None,
    threshold: Threshold = None,
    classes: Classes = None,
    channel: Channel = None,
    output: Annotated[
        str | None,  # a Path would drop the slash that asks for a new folder
        typer.Option(
            "--output",
            "-o",
            metavar="PATH",
            help="A file; for audacity or raven, a .txt or a folder.",
        ),
    ] = None,
    form: Annotated[Marks | None, typer.Option("--format", help=_FORMAT)] = None,
    clips: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save each event's sound in this folder.")
    ] = None,
    utc_offset: Annotated[
        str | None, typer.Option(metavar="+HH:MM", help="The zone of the times in file names.")
    ] = None,
    resume: options.Resume = False,
    overwrite: options.Overwrite = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Find the events in long recordings."""
    with progress_display() as progress:
        results = ossicle.detect_files(
            paths,
            model,
            threshold=threshold,
            classes=classes,
            channel=channel,
            utc_offset=utc_offset,
            clips=clips,
            output=output or emit,
            format=form and form.value,
            resume=resume,
            overwrite=overwrite,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
        )
        _follow(results, output, events=True)


def listen(
    source: Annotated[
        str | None,
        typer.Argument(help="A microphone's name or number, a stream's URL, or - for a pipe."),
    ] = None,
    model: options.Model = None,
    threshold: Threshold = None,
    classes: Classes = None,
    channel: Channel = None,
    rate: Annotated[
        int | None,
        typer.Option(
            "--rate",
            "--sample-rate",
            min=1,
            metavar="HZ",
            help="Of raw 16-bit PCM, or the microphone.",
        ),
    ] = None,
    channels: Annotated[
        int, typer.Option(min=1, metavar="N", help="Of raw PCM, or the microphone.")
    ] = 1,
    form: Annotated[Rows, typer.Option("--format", help="How to print the lines.")] = Rows.TABLE,
    jobs: options.Jobs = None,
) -> None:
    """Report events as they happen. Without SOURCE, listen to the default microphone."""
    from msgspec.structs import asdict

    from ossicle.runtime.formats import lines

    stop = threading.Event()

    def finish(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # a second one ends it at once
        stop.set()

    classifier = ossicle.load(model)
    columns: tuple[str, ...]
    columns = ("kind", "path", "start", "end", "label", "score", "status", "message", "clock")
    if form is Rows.TABLE:
        columns = ("clock", "kind", "start", "end", "label", "score", "message")
    widest = {"clock": ["0" * 29], "kind": ["status"], "label": classifier.classes}
    rows = lines(form, columns, widest)
    with progress_display(bars=False) as progress:
        notices = classifier.listen(
            source,
            rate,
            channels=channels,
            threshold=threshold,
            classes=classes,
            channel=channel,
            stop=stop,
            progress=progress,
        )
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, finish)
        emit(rows.header)
        with contextlib.closing(notices):
            for notice in notices:
                emit(rows.line(asdict(notice)))


def _follow(results: Generator[Analysed], output: str | None, *, events: bool) -> None:
    files = failed = found = 0
    seconds = 0.0
    with contextlib.closing(results):
        for done in results:
            for warning in done.warnings:
                say(f"warning: {warning}")
            if done.error:
                say(f"error: {done.error}")
            files, failed = files + (not done.error), failed + bool(done.error)
            found, seconds = found + len(done.events), seconds + done.seconds
    if output or (events and files and sys.stderr.isatty()):
        say(
            f"Files: {files:,} analysed ({seconds / 60:,.1f} min), {failed:,} failed."
            + f" Events: {found:,}." * events
            + f" Results: {output}" * bool(output)
        )
    raise typer.Exit(int(bool(failed)))
