"""`data check`: read a data set as `train` would, and say what is in it and what is amiss."""

import os
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ossicle.data.assemble import counted
from ossicle.data.cache import cache_folder, trim
from ossicle.data.check import ClassSummary, Finding, findings, leak_findings, summarise_classes
from ossicle.data.layouts import read_dataset
from ossicle.presets import load_settings
from ossicle.progress import Note, Progress, silent
from ossicle.workflows.corpus import Corpus


class DataCheck(msgspec.Struct, frozen=True, kw_only=True):
    layout: str
    grouping: str
    clips: int  # those that can be read
    classes: dict[str, ClassSummary]
    findings: tuple[Finding, ...]  # the serious first
    failures: tuple[str, ...]  # one line for each file that could not be read


def check_data(
    data: str | os.PathLike[str], *, jobs: int | None = None, progress: Progress = silent
) -> DataCheck:
    """The features that it computes are cached, so a `train` that follows starts sooner."""
    dataset = read_dataset(Path(data))
    for note in dataset.notes:
        progress(Note(note))
    frontend = replace(load_settings().frontend, arrays=dataset.holds_arrays)
    corpus = Corpus(dataset, frontend, jobs=jobs, progress=progress)
    trim(cache_folder())
    found = [*leak_findings(corpus.clips), *findings(corpus.marks, corpus.facts)]
    if corpus.failures:
        lost = {clip.path for clip in dataset.clips} - {clip.path for clip in corpus.marks}
        text = f"{counted(len(corpus.failures), 'input')} cannot be read, and would be left out."
        found.insert(0, Finding("unreadable", True, text, tuple(sorted(map(str, lost)))))
    return DataCheck(
        layout=dataset.layout,
        grouping=corpus.grouping,
        clips=len(corpus.marks),
        classes=summarise_classes(corpus.marks, corpus.facts),
        findings=tuple(found),
        failures=corpus.failures,
    )
