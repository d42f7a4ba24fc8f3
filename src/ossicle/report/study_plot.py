"""A study as a picture."""

import io
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ossicle.runtime.formats import printable
from ossicle.studies.results import Row, Study

_ACCURACY = "Accuracy (%), with its 95% interval"


def as_png(study: Study) -> bytes:
    design = study.design
    panels = 3 if design.curves or design.measure == "cost" else 1
    figure = Figure(figsize=(15 if panels > 1 else 9, 4.8), layout="constrained")
    changes = ", ".join(f"{key}={value}" for key, value in study.call.settings.items())
    title = design.title + f"\nChanged from the presets: {printable(changes)}" * bool(changes)
    figure.suptitle(title, wrap=True, parse_math=False)
    axes = figure.subplots(1, panels, squeeze=False, sharey=design.measure == "cost")[0]
    rows = [row for row in study.rows if row.interval]
    if design.measure == "cost":
        _costs(axes, study.rows)
    elif design.axis:
        _sweep(axes[0], rows, design.axis)
    else:
        _table(axes[0], rows)
    if design.curves:
        _curves(axes[1], axes[2], rows)
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
        each.grid(alpha=0.25)
        each.set_axisbelow(True)
    if any(each.get_legend_handles_labels()[1] for each in axes):
        figure.legend(loc="outside right center", fontsize="small", frameon=False)
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=130)
    return content.getvalue()


def _percent(rows: Sequence[Row]) -> tuple[np.ndarray, np.ndarray]:
    """The accuracies, and (2, rows) distances to the ends of their intervals."""
    middle = 100 * np.array([row.accuracy for row in rows], float)
    ends = 100 * np.array([row.interval for row in rows], float).reshape(-1, 2)
    return middle, np.abs(ends.T - middle)


def _table(axes: Axes, rows: Sequence[Row]) -> None:
    middle, spread = _percent(rows)
    axes.errorbar(middle, range(len(rows)), xerr=spread, fmt="o", capsize=3, label="Ours")
    sources = dict.fromkeys(source for row in rows for source in row.paper)
    for source, marker in zip(sources, "x+1", strict=False):
        figures = [row.paper.get(source, np.nan) for row in rows]
        axes.plot(figures, range(len(rows)), marker, color="0.3", label=f"Paper: {source}")
    axes.set_yticks(range(len(rows)), [row.name for row in rows])
    axes.invert_yaxis()
    axes.set_xlabel(_ACCURACY)


def _sweep(axes: Axes, rows: Sequence[Row], label: str) -> None:
    """Values are evenly spaced, in the order run. A row with no value is a level line."""
    values = list(dict.fromkeys(row.value for row in rows if row.value is not None))
    names = list(dict.fromkeys(row.name for row in rows))
    for index, name in enumerate(names):
        colour, aside = f"C{index}", 0.04 * (index - (len(names) - 1) / 2)
        swept = [row for row in rows if row.name == name and row.value is not None]
        places = [values.index(row.value or 0) + aside for row in swept]
        if swept:
            middle, spread = _percent(swept)
            axes.errorbar(places, middle, spread, fmt="o-", color=colour, lw=1.2, label=name)
        for place, row in zip(places, swept, strict=True):
            for source, figure in row.paper.items():
                shown = axes.get_legend_handles_labels()[1]
                text = f"{name}, paper: {source}"
                axes.plot(place, figure, "x", color=colour, label="_" * (text in shown) + text)
        for level in _percent([row for row in rows if row.name == name and row.value is None])[0]:
            axes.axhline(level, color=colour, ls="--", label=name + ", no noise" * bool(swept))
    axes.set_xticks(range(len(values)), [f"{value:g}" for value in values])
    axes.set(xlabel=label, ylabel=_ACCURACY)


def _curves(accuracy: Axes, loss: Axes, rows: Sequence[Row]) -> None:
    for row in rows:
        accuracy.plot(*(np.reshape(row.accuracy_curve, (-1, 2)) * [1, 100]).T, label=row.name)
        loss.plot(*np.reshape(row.loss_curve, (-1, 2)).T)
        accuracy.set(xlabel=row.curve_unit.capitalize(), ylabel="Held-out accuracy (%)")
        loss.set(xlabel=row.curve_unit.capitalize(), ylabel="Training loss")


def _costs(axes: Sequence[Axes], rows: Sequence[Row]) -> None:
    panels = {
        "Thousands of parameters": [(row.parameters or 0) / 1e3 for row in rows],
        "MMAC for a second of audio": [(row.macs_per_second or 0) / 1e6 for row in rows],
        "Latency (ms)": [row.latency_ms or 0 for row in rows],
    }
    for each, (label, values) in zip(axes, panels.items(), strict=True):
        each.bar_label(each.barh([row.name for row in rows], values), fmt="%.1f", padding=2)
        each.margins(x=0.15)
        each.set_xlabel(label)
    axes[0].invert_yaxis()
