"""`predict` and `detect` over any number of files, on all cores or on a cluster."""

import contextlib
import hashlib
import itertools
import os
from collections.abc import Callable, Collection, Generator, Iterable, Sequence
from pathlib import Path

from msgspec.structs import asdict

from ossicle.errors import OutputError, SettingsError
from ossicle.progress import Note, Progress, silent
from ossicle.runtime import clock, scores
from ossicle.runtime.analysis import Analysed, Analysis, Input
from ossicle.runtime.classifier import Classifier, load
from ossicle.runtime.clips import clipped_recordings
from ossicle.runtime.events import chosen_classes
from ossicle.runtime.sheets import Sheet, open_sheet
from ossicle.workflows.inputs import absolute, find_inputs
from ossicle.workflows.ledger import Ledger
from ossicle.workflows.spread import workers

Place = str | os.PathLike[str]
Output = Place | Callable[[str], object] | None  # a file or folder, or what to call with the text
Keep = Callable[[Analysed, Input | None], None]


def predict_files(
    paths: Place | Iterable[Place],
    model: Place | Classifier | None = None,
    *,
    threshold: float | None = None,
    channel: int | None = None,
    output: Output = None,
    format: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Generator[Analysed]:
    """Classify files, and all the recordings in folders. The work is done as you iterate.

    Results come in the order of the input, and go to `output` as they do. A file that cannot be
    read gives one with an `error`. With `resume`, files already in `output` are passed over.
    """
    analysis = Analysis(model=_open(model), detect=False, threshold=threshold, channel=channel)
    return _run(paths, analysis, output, format, resume, overwrite, jobs, scheduler, progress)


def detect_files(
    paths: Place | Iterable[Place],
    model: Place | Classifier | None = None,
    *,
    threshold: float | None = None,
    classes: Collection[str] | None = None,
    channel: int | None = None,
    utc_offset: str | None = None,
    clips: Place | None = None,
    output: Output = None,
    format: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Generator[Analysed]:
    """As `predict_files`, but with each file's events. Their sound is saved below `clips`."""
    classifier = _open(model)
    chosen = chosen_classes(classifier.info, classes)
    if utc_offset is not None:
        clock.parse_offset(utc_offset)
    if clips is not None and classifier.info.frontend.arrays:
        raise SettingsError("This model reads .npy features, which hold no sound for --clips.")
    analysis = Analysis(
        model=classifier,
        detect=True,
        threshold=threshold,
        channel=channel,
        classes=chosen if classes else (),
        utc_offset=utc_offset,
        clips=None if clips is None else Path(absolute(Path(clips))),
    )
    return _run(paths, analysis, output, format, resume, overwrite, jobs, scheduler, progress)


def _open(model: Place | Classifier | None) -> Classifier:
    return model if isinstance(model, Classifier) else load(model)


def _run(
    paths: Place | Iterable[Place],
    analysis: Analysis,
    output: Output,
    form: str | None,
    resume: bool,
    overwrite: bool,
    jobs: int | None,
    scheduler: str | None,
    progress: Progress,
) -> Generator[Analysed]:
    scores.thresholds(analysis.model.info, analysis.threshold)
    given = [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))
    files, failures = find_inputs(given)
    target = None if output is None or callable(output) else Path(output)
    if resume and target is None:
        raise SettingsError("--resume goes on with a file of results. Name it with -o.")
    form = form or (_format_of(target, analysis) if target else "table")
    sheet = open_sheet(form, analysis, files)
    mirrored = bool(target and sheet.each_recording and target.suffix.lower() != ".txt")
    if form == "audacity" and output is not None and len(files) > 1 and not mirrored:
        raise SettingsError("An Audacity track is for one recording. Give a folder with -o.")
    if analysis.clips:
        _check_clips(analysis.clips, given, () if resume or overwrite else files)
    with workers(len(files), jobs, scheduler) as spread:
        keep = _printer(sheet, output) if callable(output) else None
        if target:
            if not mirrored and (target.is_dir() or str(output).endswith(("/", os.sep))):
                target /= ("events" if analysis.detect else "predictions") + sheet.suffix
            ledger = Ledger(target, sheet, mirrored=mirrored)
            plan = _fingerprint(analysis, form, sheet, files if mirrored or analysis.clips else ())
            left = ledger.begin(files, plan, resume=resume, overwrite=overwrite)
            if len(left) < len(files):
                progress(Note(f"{len(files) - len(left):,} of {len(files):,} files are done."))
            files, keep = left, ledger.add
        with contextlib.closing(spread(analysis, files, progress)) as results:
            for done, file in itertools.chain(zip(failures, itertools.repeat(None)), results):
                if keep:
                    keep(done, file)
                yield done


def _format_of(path: Path, analysis: Analysis) -> str:
    suffix = path.suffix.lower()
    if suffix == ".tsv" and analysis.detect:
        return "dcase"
    return "jsonl" if suffix in (".jsonl", ".ndjson", ".json") else "csv"


def _printer(sheet: Sheet, emit: Callable[[str], object]) -> Keep:
    rows, seconds, header = 0, 0.0, sheet.header

    def keep(done: Analysed, _: Input | None) -> None:
        nonlocal rows, seconds, header
        if not done.error:
            emit(header + sheet.text(done, rows_before=rows, seconds_before=seconds))
            rows, seconds, header = rows + len(done.events), seconds + done.seconds, ""

    return keep


def _check_clips(folder: Path, given: Sequence[Path], new: Sequence[Input]) -> None:
    if folder.is_file():
        raise OutputError(f"{folder}: is a file. Give a folder for the clips.")
    for path in given:
        if folder.resolve().is_relative_to(os.path.realpath(path)):
            raise OutputError(f"{folder}: lies inside the input, {path}. Put the clips outside it.")
    earlier = clipped_recordings(folder) if new else set()
    for file in new:
        if file.name in earlier:
            raise OutputError(
                f"{folder}: holds clips of {file.path}, perhaps sorted by hand. "
                "Use another folder, or --overwrite."
            )


def _fingerprint(analysis: Analysis, form: str, sheet: Sheet, named: Sequence[Input]) -> str:
    """All that must stay the same for a run to go on, with the folder that `named` mirror."""
    roots = {Path(absolute(file.path)).parents[len(file.name.parts) - 1] for file in named}
    settings = asdict(analysis) | {"model": None}
    text = ascii((settings, form, sheet.header.split(), sorted(roots)))
    return hashlib.sha256(analysis.model.graph.content + text.encode()).hexdigest()
