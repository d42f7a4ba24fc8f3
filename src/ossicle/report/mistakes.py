"""A mistake as the page shows it: an excerpt to hear, its spectrogram, and the evidence."""

import base64
import contextlib
import io
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ossicle.audio.frontend import Frames
from ossicle.audio.spans import Span, read_spans
from ossicle.data.features import Stretch
from ossicle.errors import OssicleError
from ossicle.report.excerpts import mp3
from ossicle.report.shading import band_ticks, shade
from ossicle.report.suspects import Suspect
from ossicle.runtime.explain import evidence, has_evidence
from ossicle.runtime.graph import Graph
from ossicle.scoring.results import Outcome

_EXCERPT_S = 10
_SEARCHED_S = 300  # of a longer clip, for the excerpt with most evidence
_PLAYER_HZ = 32_000
_UNREADABLE = (OssicleError, OSError, ValueError)  # the last, from a cache entry that was cut short


class Scored(NamedTuple):
    """What a clip's score came from."""

    graph: Graph  # one that did not learn from it
    stretch: Stretch
    start_s: float  # of the stretch, in its recording


Hear = Callable[[Outcome], Scored]


class Card(msgspec.Struct):
    """What cannot be read any more stays empty."""

    suspect: Suspect
    picture: str = ""  # base64 JPEG
    sound: str = ""  # base64 MP3
    span: Span | None = None
    ticks: list[tuple[float, str]] = []
    explained: bool = False
    slowed: int = 0  # so many times, to bring ultrasound into hearing; 0 where there is no audio


def make_cards(wrong: Sequence[Suspect], hear: Hear) -> list[Card]:
    cards = [Card(suspect) for suspect in wrong]
    by_file: dict[tuple[str, int], list[Card]] = {}
    for card in cards:
        with contextlib.suppress(*_UNREADABLE):
            _illustrate(card, hear(card.suspect.outcome))
            if card.slowed:
                by_file.setdefault((card.suspect.outcome.path, card.slowed), []).append(card)
    for (path, slowed), own in by_file.items():
        spans = [card.span for card in own if card.span]
        with contextlib.suppress(*_UNREADABLE):
            for index, samples in read_spans(Path(path), spans, _PLAYER_HZ * slowed):
                own[index].sound = base64.b64encode(mp3(samples, _PLAYER_HZ)).decode()
    return cards


def _illustrate(card: Card, heard: Scored) -> None:
    info = heard.graph.info
    frontend, stride = info.frontend, info.stride_frames
    slowed = 10 if frontend.top_hz > 24_000 else 1
    frames = heard.stretch.part(0, round(_SEARCHED_S / frontend.step_s)).read()
    values = _contrast(card.suspect, heard.graph, frames)
    first, steps = 0, max(1, round(_EXCERPT_S / slowed / info.step_s)) + 1
    if values is not None:
        if values.shape[1] > steps:
            # Tapered, so that a single call lands in the middle of the excerpt.
            weight = np.abs(values).sum(0)
            first = int(np.correlate(weight, np.hanning(steps) + 1, "valid").argmax())
        values = values[:, first : first + steps]
    frames = frames[first * stride : (first + steps) * stride]
    content = io.BytesIO()
    pixels = shade(frames, values, stride, width=480, height=192)
    Image.fromarray(pixels).save(content, "JPEG", quality=82)
    start_s = heard.start_s + first * info.step_s
    card.picture = base64.b64encode(content.getvalue()).decode()
    card.span = (start_s, start_s + max(1, len(frames) - 1) * frontend.step_s)
    card.ticks, card.explained = band_ticks(frontend, 3), values is not None
    card.slowed = 0 if frontend.arrays else slowed


def _contrast(suspect: Suspect, graph: Graph, frames: Frames) -> NDArray[np.float32] | None:
    """The evidence for what the model said, less that for the label."""
    if not has_evidence(graph, frames):
        return None
    info = graph.info

    def towards(name: str | None) -> NDArray[np.float32] | float:
        if name is not None:
            return evidence(graph, frames, info.classes.index(name))
        return evidence(graph, frames, -1) if info.background and not info.multi_label else 0.0

    return np.asarray(towards(suspect.said) - towards(suspect.missed), np.float32)
