"""The picture that `explain` writes."""

import io
import warnings

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ossicle.data.assemble import counted
from ossicle.report.shading import AGAINST, FOR, band_ticks, shade
from ossicle.runtime.explain import Explanation

_INK, _MUTED = "#1c2430", "#5b6675"
_STYLE = {
    "font.size": 9,
    "text.parse_math": False,  # a name with two dollar signs is no formula
    "text.usetex": False,
    "text.color": _INK,
    "axes.edgecolor": "#c9ced6",
    "axes.labelcolor": _MUTED,
    "xtick.color": _MUTED,
    "ytick.color": _MUTED,
}


def draw(explanation: Explanation, name: str, form: str) -> bytes:
    """The clip `name` as a picture in the format `form`, such as "png"."""
    content = io.BytesIO()
    # Matplotlib warns of each letter that its font lacks.
    with rc_context(_STYLE), warnings.catch_warnings(action="ignore"):  # type: ignore[arg-type]
        _figure(explanation, name).savefig(content, format=form, dpi=140)
    return content.getvalue()


def _figure(shown: Explanation, name: str) -> Figure:
    figure = Figure(figsize=(9, 4.6))
    frame_s = shown.frontend.step_s
    begin = shown.start_s - frame_s / 2
    end = begin + len(shown.frames) * frame_s
    above = figure.add_axes((0.085, 0.30, 0.895, 0.55))
    pixels = shade(shown.frames, shown.values, shown.step_s / frame_s, width=1128, height=354)
    above.imshow(pixels, extent=(begin, end, 0, 1), aspect="auto")
    ticks = band_ticks(shown.frontend, 6)
    above.set_yticks([height for height, _ in ticks], [text for _, text in ticks])
    above.tick_params(labelbottom=False, bottom=False)

    below = figure.add_axes((0.085, 0.11, 0.895, 0.16), sharex=above)
    edges = shown.start_s + (np.arange(shown.values.shape[1] + 1) - 0.5) * shown.step_s
    every = np.arange(0, len(edges) - 1, 1 + len(edges) // 1200)
    for part, colour in ((shown.values.clip(0), FOR), (shown.values.clip(None, 0), AGAINST)):
        sums = np.add.reduceat(part.sum(0), every)
        below.stairs(sums, [*edges[every], edges[-1]], fill=True, color=colour)
    below.set(xlim=(begin, end), xlabel="seconds")
    below.spines[["top", "right"]].set_visible(False)

    if shown.bias is None:
        below.set(yticks=[], ylabel="all bands")
        about = "Grad-CAM: where the feature maps that raise this class are active."
        if shown.feature_map is not None:
            about = f"Feature map {shown.feature_map}: the receptive fields of what SSRP chose."
    else:
        below.set_ylabel("evidence")
        about = (
            f"Evidence {shown.logit - shown.bias:.2f} {'−' if shown.bias < 0 else '+'} "
            f"bias {abs(shown.bias):.2f} = logit {shown.logit:.2f}, resolved into "
            f"{counted(len(shown.values), 'frequency range')} every {shown.step_s * 1000:.0f} ms"
        )
        keys = [Patch(color=FOR, label="for"), Patch(color=AGAINST, label="against")]
        figure.legend(handles=keys, ncols=2, frameon=False, loc=(0.81, 0.86), handlelength=1)
    title = f"{_short(shown.label, 32)}, {shown.score:.0%}"
    heading = figure.text(0.085, 0.935, title, size=14, weight="bold")
    above.annotate(f"   in {_short(name, 44)}", (1, 0.2), xycoords=heading, size=10, color=_MUTED)
    figure.text(0.085, 0.878, about, color=_MUTED)
    return figure


def _short(text: str, width: int) -> str:
    printable = "".join(c if c.isprintable() else "?" for c in text)
    return printable if len(printable) <= width else f"{printable[: width - 1]}…"
