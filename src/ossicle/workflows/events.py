"""Score `detect` against the marks of annotated recordings."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from ossicle import parallel
from ossicle.data.dataset import Clip
from ossicle.runtime.events import find_events
from ossicle.runtime.graph import Graph
from ossicle.scoring import events
from ossicle.scoring.events import EventScores, Recording, Span
from ossicle.workflows.corpus import Corpus


def score_events(
    graph: Graph, corpus: Corpus, paths: Collection[Path], *, jobs: int | None
) -> dict[str, EventScores]:
    """By segments of a second, by any overlap, and by edges within a collar."""
    marked: dict[Path, list[Span]] = defaultdict(list)
    for mark in corpus.marks:
        start = mark.start_s or 0
        marked[mark.path] += [Span(start, start + corpus.seconds(mark), x) for x in mark.labels]
    wholes = [Clip(path=path, labels=()) for path in sorted(paths)]
    with parallel.threads(jobs) as pool:
        found = pool.map(
            lambda whole: [
                Span(e.start, e.end, e.label) for e in find_events(graph, whole.blocks())
            ],
            corpus.stretches(wholes, graph.info.frontend),
        )
        recordings = [
            Recording(tuple(marked[whole.path]), tuple(spans), corpus.seconds(whole))
            for whole, spans in zip(wholes, found, strict=True)
        ]
    return {
        "segment": events.segment_scores(recordings),
        "overlap": events.overlap_scores(recordings),
        "event": events.event_scores(recordings),
    }
