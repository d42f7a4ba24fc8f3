"""`evaluate`: measure a saved model on labelled clips that it did not learn from."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from ossicle import parallel
from ossicle.data.assemble import counted, some
from ossicle.data.cache import cache_folder, trim
from ossicle.data.dataset import Clip
from ossicle.data.groups import shares_recording
from ossicle.data.layouts import read_dataset
from ossicle.errors import DataError, OutputError, require_extra
from ossicle.files import to_json, write_all
from ossicle.progress import Note, Progress, Step, silent
from ossicle.runtime.classifier import Classifier, load
from ossicle.runtime.clips import folder_label
from ossicle.runtime.modelfile import MODEL_NAME
from ossicle.runtime.runfolder import METRICS, RECORD, REPORT, Record, read_record
from ossicle.runtime.scores import clip_logits
from ossicle.scoring.results import Evaluation, judge, summarise
from ossicle.workflows.corpus import Corpus
from ossicle.workflows.events import score_events
from ossicle.workflows.noise import Noise, NoisyEvaluation, accuracy_in_noise


def evaluate(
    data: str | os.PathLike[str],
    model: Classifier | str | os.PathLike[str] | None = None,
    *,
    output: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    noise: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Score the clips of `data`: only its test clips, if it marks any.

    The folder `output` gets the report and the figures. With recordings of `noise`, the result is
    a `NoisyEvaluation`.
    """
    folder = None if output is None else _free_folder(Path(output), overwrite)
    background = None if noise is None else Noise(Path(noise))
    classifier = model if isinstance(model, Classifier) else load(model)
    info, dataset = classifier.info, read_dataset(Path(data))
    for note in dataset.notes:
        progress(Note(note))
    dataset = replace(dataset, clips=_in_model_terms(dataset.clips, info.classes))
    if foreign := sorted({x for clip in dataset.clips for x in clip.labels} - set(info.classes)):
        raise DataError(
            f"{data}: the model does not know {some(foreign)}; it knows {some(info.classes)}. "
            'Rename these classes, or name them "background" to count false alarms.'
        )
    corpus = Corpus(dataset, info.frontend, jobs=jobs, progress=progress)
    if corpus.bands != info.frontend.bands:
        raise DataError(
            f"{data}: its arrays have {corpus.bands} bands, and the model learnt from "
            f"{info.frontend.bands}. Make them like the training features."
        )
    corpus.warn_of_low_rates(info.frontend, progress)
    offered = [clip for clip in corpus.clips if clip.split == "test"] or list(corpus.clips)
    clips = unheard(offered, corpus, classifier, progress)
    rows = []
    with parallel.threads(jobs) as pool:
        stretches = corpus.stretches(clips, info.frontend, at_least_s=info.span_steps * info.step_s)
        for row in pool.map(lambda each: clip_logits(classifier.graph, each.blocks()), stretches):
            rows.append(row)
            progress(Step("Scoring", len(rows), len(clips)))
    method = "clips marked as test" if offered[0].split == "test" else "the clips given"
    if not any(clip.labels for clip in clips):
        method = "there is only background"
    if not clips:
        method = "the model learnt from all these clips; `ossicle crossval` measures such data"
    outcomes = judge(clips, np.array(rows), info) if clips else []
    result = summarise(outcomes, info, method=method)
    result = replace(result, left_out=len(offered) - len(clips), failures=corpus.failures)
    if dataset.annotated and clips:
        paths = {clip.path for clip in clips}
        result = replace(result, events=score_events(classifier.graph, corpus, paths, jobs=jobs))
    if background:
        noisy = accuracy_in_noise(classifier.graph, clips, background, jobs=jobs, progress=progress)
        result = NoisyEvaluation.of(result, noisy)
    if folder:
        from ossicle.workflows.report import evaluation_report

        unseen = _record(classifier) is not None
        page = evaluation_report(result, corpus, classifier.graph, unseen=unseen)
        write_all({folder / REPORT: page, folder / METRICS: to_json(result)})
    trim(cache_folder())
    return result


def unheard(
    clips: Sequence[Clip], corpus: Corpus, classifier: Classifier, progress: Progress
) -> list[Clip]:
    """Leave out the clips that the model learnt from, and others from the same recordings."""
    path, record = classifier.graph.name, _record(classifier)
    if record is None:
        text = f"{path}: lies outside its run folder, so clips that it learnt from may be counted."
        progress(Note(text, warning=True))
        return list(clips)
    learnt, names = set(record.trained_on), set(record.trained_names)
    heard = {
        clip.group
        for clip in corpus.clips
        if corpus.known_by(clip) & learnt
        or (clip.split != "test" and shares_recording(clip.path.stem, names))
    }
    kept = [clip for clip in clips if clip.group not in heard]
    if left_out := len(clips) - len(kept):
        progress(Note(f"Left out {counted(left_out, 'clip')} from recordings that it learnt from."))
    return kept


def _record(classifier: Classifier) -> Record | None:
    path = classifier.graph.name
    return read_record(path.parent) if path.name == MODEL_NAME else None


def _free_folder(folder: Path, overwrite: bool) -> Path:
    """Refuse before the work begins whatever would stop the report from being written."""
    require_extra("train", "The report")
    if folder.is_file() or folder.suffix.lower() == ".html":
        raise OutputError(f"{folder}: names a file. Give a folder, which will get {REPORT}.")
    if (folder / RECORD).exists():
        raise OutputError(f"{folder}: holds a run, with a report of its own. Use another folder.")
    for name, sign in ((REPORT, b": Ossicle report</title>"), (METRICS, b'"labelled_accuracy"')):
        if not (path := folder / name).exists():
            continue
        if not path.is_file() or sign not in path.read_bytes():
            raise OutputError(f"{path}: was not written by Ossicle. Use another folder.")
        if not overwrite:
            raise OutputError(f"{path}: exists already. Use another folder, or --overwrite.")
    return folder


def _in_model_terms(clips: Sequence[Clip], classes: Sequence[str]) -> tuple[Clip, ...]:
    """`Dog_bark` in the data is the model's `dog bark`, unless the model tells them apart."""

    def plain(name: str) -> str:
        return folder_label(name).casefold().replace("_", " ")

    spelt = {plain(name): name for name in classes}
    return tuple(
        replace(c, labels=tuple(x if x in classes else spelt.get(plain(x), x) for x in c.labels))
        for c in clips
    )
