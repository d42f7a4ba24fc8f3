"""`study`: a table or a sweep from the papers, which goes on from wherever it stopped."""

import contextlib
from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ossicle.errors import OutputError, SettingsError, TrainingError, require_extra
from ossicle.files import TEMPORARY_PREFIX, staging
from ossicle.presets import load_settings
from ossicle.progress import Note, Progress, Step, silent
from ossicle.report.study_tables import as_csv, as_markdown
from ossicle.runtime.runfolder import RunFolder
from ossicle.studies import Design, load_design
from ossicle.studies.results import Call, Row, Study
from ossicle.workflows.noise import Noise
from ossicle.workflows.train import PathLike, check_seed
from ossicle.workflows.trials import Bench, Trial

CALL, CSV, MARKDOWN, PLOT = "study.json", "results.csv", "results.md", "plot.png"


def study(
    name: str,
    data: PathLike,
    output: PathLike,
    *,
    settings: Mapping[str, object] | None = None,
    seed: int = 0,
    noise: PathLike | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Study:
    """Run the study `name` on `data`, and write its tables and plot into `output`.

    `settings` change every run. A run that diverges becomes a row with an `error`. The study
    "noise" needs `noise`, a file or a folder.
    """
    design, folder = load_design(name), Path(output)
    require_extra("train", "A study")
    trials = _trials(design, settings or {}, folder / "runs")
    if (design.measure == "noise") != (noise is not None):
        raise SettingsError("The study 'noise', and no other, takes --noise: a file or a folder.")
    check_seed(seed)
    sounds = None if noise is None else Noise(Path(noise))
    call = Call(
        name=name,
        data=str(Path(data).resolve()),
        settings={key: str(value) for key, value in (settings or {}).items()},
        seed=seed,
        noise=None if noise is None else str(Path(noise).resolve()),
    )
    _check_folder(folder, call, overwrite=overwrite)
    for left in folder.glob(f"{TEMPORARY_PREFIX}*"):  # by a kill
        left.unlink()
    bench = Bench(Path(data), seed, overwrite, jobs, scheduler, _without_repeats(progress))
    rows: list[Row] = []
    for number, trial in enumerate(trials, start=1):
        value = "" if trial.row.value is None else f", {design.sweep} = {trial.row.value:g}"
        progress(Note(f"{number} of {len(trials)}: {trial.row.name}{value}"))
        try:
            if sounds:
                rows += bench.in_noise(trial, sounds)
            else:
                rows.append((bench.cost if design.measure == "cost" else bench.accuracy)(trial))
        except TrainingError as error:
            progress(Note(str(error), warning=True))
            rows.append(replace(trial.row, error=str(error)))
        result = Study(call=call, design=design, rows=tuple(rows), finished=number == len(trials))
        _save(result, folder)
    return result


def _trials(design: Design, changes: Mapping[str, object], runs: Path) -> list[Trial]:
    """All of them, checked, so that no wrong setting waits hours to be found."""
    trials = []
    for series in design.series:
        for value in design.values if design.sweep and not series.fixed else [None]:
            own = series.settings | ({} if value is None else {design.sweep: value})
            if clash := own.keys() & {key.rpartition(".")[2] for key in changes}:
                raise SettingsError(f"This study sets {min(clash)!r} itself. Leave it out.")
            load_settings(series.preset, {**changes, **own})
            row = Row(
                name=series.name, preset=series.preset, value=value, paper=series.quoted(value)
            )
            name = "-".join([series.preset, *(f"{key}-{own[key]}" for key in own)])
            trials.append(Trial(row, {**changes, **own}, runs / name))
    return trials


def _check_folder(folder: Path, call: Call, *, overwrite: bool) -> None:
    RunFolder(folder, data=Path(call.data), resume=True, overwrite=False)  # refuses a bad place
    earlier = None
    with contextlib.suppress(OSError, msgspec.DecodeError):
        earlier = msgspec.json.decode((folder / CALL).read_bytes(), type=Call)
    for name in (CALL, CSV, MARKDOWN, PLOT):
        if earlier is None and (folder / name).exists():
            raise OutputError(f"{folder / name}: was not written by Ossicle. Use another folder.")
    if earlier not in (None, call) and not overwrite:
        raise OutputError(
            f"{folder}: holds a study with another name, data, settings or seed (see {CALL}). "
            "Use another folder, or --overwrite."
        )


def _save(result: Study, folder: Path) -> None:
    contents: dict[Path, bytes | str] = {
        folder / CALL: msgspec.json.format(msgspec.json.encode(result.call)),
        folder / CSV: as_csv(result),
        folder / MARKDOWN: as_markdown(result),
    }
    if result.finished:
        from ossicle.report.study_plot import as_png

        contents[folder / PLOT] = as_png(result)
    with staging(contents):
        (folder / PLOT).unlink(missing_ok=True)  # an earlier one would not match the tables


def _without_repeats(progress: Progress) -> Progress:
    """Every run reads the same data, and would say the same about it."""
    said: set[Note] = set()

    def report(update: Step | Note) -> None:
        if update not in said:
            progress(update)
        if isinstance(update, Note):
            said.add(update)

    return report
