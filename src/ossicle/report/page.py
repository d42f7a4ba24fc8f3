"""`report.html`: one file, with no script and nothing to fetch."""

import time
from collections.abc import Mapping
from pathlib import Path, PurePath

import jinja2
import msgspec
import numpy as np

from ossicle.audio.blocks import Block
from ossicle.audio.frontend import log_mel
from ossicle.data.assemble import counted
from ossicle.report import plots
from ossicle.report.advice import advise
from ossicle.report.mistakes import Hear, make_cards
from ossicle.report.suspects import suspects
from ossicle.runtime.graph import Graph
from ossicle.runtime.scores import clip_logits
from ossicle.scoring.metrics import Estimate
from ossicle.scoring.results import Evaluation
from ossicle.training.run import Run

SHOWN = 20  # mistakes with a player
_LISTED = 100  # in all


def render(
    result: Evaluation,
    graph: Graph,
    hear: Hear,
    *,
    data: Path,
    unseen: bool = True,
    noise: Mapping[float, Estimate] | None = None,
) -> bytes:
    """The page for a `Run`, or for any evaluation of `graph`. Paths are shown from `data` on.

    `unseen` says that the model is known not to have learnt from the clips.
    """
    run = result if isinstance(result, Run) else None
    info, wrong = run.model if run else graph.info, suspects(result)
    root = data if data.is_dir() else data.parent

    def short(path: str) -> str:
        whole = PurePath(path)
        inside = whole.is_relative_to(root)
        return "/".join(whole.relative_to(root).parts if inside else whole.parts[-2:])

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ossicle.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"short": short, "counted": counted, "percent": _percent}
    sections = msgspec.to_builtins(run.settings) if run else {"frontend": info.frontend}
    page = environment.get_template("report.html").render(
        name=root.resolve().name,
        result=result,
        run=run,
        unseen=unseen,
        info=info,
        hour_s=_seconds_for_an_hour(graph),
        advice=advise(result, wrong, run.recordings if run else {}),
        matrix=plots.matrix(result),
        classes=sorted(result.per_class.items(), key=lambda item: item[1].f1),
        mistakes=len(wrong),
        cards=make_cards(wrong[:SHOWN], hear),
        listed=wrong[SHOWN:_LISTED],
        charts=[
            *plots.noise_chart(noise or {}),
            *plots.learning_charts(run.curves if run else (), len(result.classes)),
            *plots.reliability_chart(result),
        ],
        settings={
            section: {key: msgspec.json.encode(value).decode() for key, value in values.items()}
            for section, values in msgspec.to_builtins(
                sections | {"calibration": info.calibration}
            ).items()
        },
    )
    return page.encode(errors="replace")


def _percent(share: float | None, digits: int = 0) -> str:
    return "–" if share is None else f"{share:.{digits}%}"


def _seconds_for_an_hour(graph: Graph) -> float:
    """From samples to a verdict on one span, at best of three; without decoding."""
    info, frontend = graph.info, graph.info.frontend
    seconds = info.span_steps * info.step_s - frontend.step_s
    samples = np.zeros(max(1, int(seconds * frontend.sample_rate_hz)), np.float32)
    features = np.zeros((info.span_steps * info.stride_frames, frontend.bands), np.float32)
    times = []
    for _ in range(3):
        started = time.perf_counter()
        block = Block(samples, frontend.sample_rate_hz)
        clip_logits(graph, [features] if frontend.arrays else log_mel([block], frontend))
        times.append(time.perf_counter() - started)
    return 3600 * min(times) / max(seconds, frontend.step_s)
