"""The numbers behind the page's charts and its confusion matrix. The template draws them."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ossicle.scoring.metrics import Estimate, reliability
from ossicle.scoring.results import Evaluation
from ossicle.training.job import Curve

Points = Sequence[tuple[float, float]]
_MOST_CLASSES = 60


class Chart(NamedTuple):
    """Every position is a share of its axis, from 0 to 1."""

    title: str
    caption: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    x_title: str
    lines: Sequence[Points]
    dots: Sequence[tuple[float, float, float, str]] = ()  # x, y, radius, tooltip
    diagonal: bool = False


class Matrix(NamedTuple):
    classes: list[str]
    rows: list[list[tuple[int, float]]]  # a count, and its share of the true class


def matrix(result: Evaluation) -> Matrix | None:
    """Of very many classes, those involved in most mistakes."""
    if not result.confusion:
        return None
    counts = np.array(result.confusion)
    mistakes = counts.sum(0) + counts.sum(1) - 2 * counts.diagonal()
    kept = sorted(np.argsort(-mistakes, stable=True)[:_MOST_CLASSES])
    totals = counts.sum(1).clip(1)
    rows = [[(int(counts[i, j]), counts[i, j] / totals[i]) for j in kept] for i in kept]
    return Matrix([result.classes[i] for i in kept], rows)


def learning_charts(curves: Sequence[Curve], classes: int) -> list[Chart]:
    """The loss, and the accuracy on held-out clips, with a line for each network."""
    losses = [curve.loss for curve in curves if curve.loss]
    accuracies = [curve.accuracy for curve in curves if curve.accuracy and classes > 1]
    if not losses:
        return []
    steps, x_ticks = _axis(max(line[-1][0] for line in losses), "{:,.0f}".format, least_step=1)
    highest, y_ticks = _axis(max(y for line in losses for _, y in line), "{:g}".format)
    caption = "A line for each network. It is measured on augmented clips, so it stays above zero."
    lines = [[(x / steps, y / highest) for x, y in line] for line in losses]
    charts = [Chart("Training loss", caption, x_ticks, y_ticks, "step", lines)]
    if accuracies:
        caption = "Still rising at the end? Then more steps may help. No step is chosen by it."
        lines = [[(x / steps, y) for x, y in line] for line in accuracies]
        dots = [(x, y, 2.0, f"{y:.0%}") for line in lines for x, y in line]
        charts.append(Chart("Held-out accuracy", caption, x_ticks, _PERCENT, "step", lines, dots))
    return charts


def reliability_chart(result: Evaluation) -> list[Chart]:
    """With one class, background clips are what it can be wrong about."""
    clips = [each for each in result.outcomes if each.truth or len(result.classes) == 1]
    if not clips:
        return []
    bins = reliability([max(c.scores) for c in clips], [c.top in c.truth for c in clips])
    dots = [
        (
            each.confidence,
            each.accuracy,
            2.5 + 7 * math.sqrt(each.clips / len(clips)),
            f"{each.clips:,} scored about {each.confidence:.0%}; {each.accuracy:.0%} were right",
        )
        for each in bins
    ]
    gap = sum(each.clips * abs(each.accuracy - each.confidence) for each in bins) / len(clips)
    caption = (
        "On the diagonal, a score of 80% is right 80% of the time. Larger dots hold more clips. "
        f"The mean gap is {100 * gap:.1f} points."
    )
    title = "Reliability: the share that is right"
    return [Chart(title, caption, _PERCENT, _PERCENT, "score", [], dots, diagonal=True)]


def noise_chart(noise: Mapping[float, Estimate]) -> list[Chart]:
    if not noise:
        return []
    places = [(index + 0.5) / len(noise) for index in range(len(noise))]
    x_ticks = [
        (x, f"{snr_db:g}".replace("-", "−")) for x, snr_db in zip(places, noise, strict=True)
    ]
    levels = list(zip(places, noise.values(), strict=True))
    lines = [[(x, each.value) for x, each in levels]]
    lines += [[(x, each.low), (x, each.high)] for x, each in levels]
    dots = [(x, each.value, 3.0, f"{each.value:.1%}") for x, each in levels]
    caption = "The same clips, mixed with the noise that was given. Bars are 95% intervals."
    title, x_title = "Accuracy in noise", "signal-to-noise ratio, dB"
    return [Chart(title, caption, x_ticks, _PERCENT, x_title, lines, dots)]


def _axis(
    highest: float, spell: Callable[[float], str], least_step: float = 0.01
) -> tuple[float, list[tuple[float, str]]]:
    """An end at or above `highest`, and round ticks from zero to it."""
    rough = max(highest / 5, least_step)
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    count = max(1, math.ceil(highest / step))
    return count * step, [(index / count, spell(index * step)) for index in range(count + 1)]


_PERCENT = [(index / 4, f"{index / 4:.0%}") for index in range(5)]
