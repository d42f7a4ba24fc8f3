"""The report of a run or an evaluation, with each mistake traced to the graph that made it."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path

from ossicle.data.dataset import Clip
from ossicle.data.marks import widened
from ossicle.report.mistakes import Hear, Scored
from ossicle.report.page import render
from ossicle.runtime.graph import Graph
from ossicle.runtime.modelfile import MODEL_NAME
from ossicle.scoring.metrics import Estimate
from ossicle.scoring.results import Evaluation, Outcome
from ossicle.training.job import Fitted
from ossicle.training.run import Run
from ossicle.workflows.corpus import Corpus
from ossicle.workflows.noise import NoisyEvaluation


def run_report(
    run: Run, corpus: Corpus, held_out: Sequence[Sequence[Clip]], fitted: Sequence[Fitted]
) -> bytes:
    """The final model has learnt the folds' clips, so each is explained by its own fold's graph."""
    graph = functools.cache(lambda index: Graph(fitted[index].graph, name=Path(MODEL_NAME)))
    hear = _hearing(held_out, graph, corpus, run.settings.recipe.span_s)
    return render(run, graph(len(fitted) - 1), hear, data=corpus.dataset.root)


def evaluation_report(result: Evaluation, corpus: Corpus, graph: Graph, *, unseen: bool) -> bytes:
    levels = result.noise if isinstance(result, NoisyEvaluation) else ()
    noise = {
        level.snr_db: Estimate(level.accuracy, *level.interval)
        for level in levels
        if level.accuracy is not None and level.interval
    }
    span_s = graph.info.span_steps * graph.info.step_s
    hear = _hearing([corpus.clips], lambda _: graph, corpus, span_s)
    return render(result, graph, hear, data=corpus.dataset.root, unseen=unseen, noise=noise)


def _hearing(
    held_out: Sequence[Sequence[Clip]], graph: Callable[[int], Graph], corpus: Corpus, span_s: float
) -> Hear:
    homes = {
        (str(clip.path), clip.start_s, clip.end_s): (index, clip)
        for index, clips in enumerate(held_out)
        for clip in clips
    }

    def hear(outcome: Outcome) -> Scored:
        index, clip = homes[outcome.path, outcome.start_s, outcome.end_s]
        (stretch,) = corpus.stretches([clip], graph(index).info.frontend, at_least_s=span_s)
        return Scored(graph(index), stretch, widened(clip, span_s).start_s or 0)

    return hear
