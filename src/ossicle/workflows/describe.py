"""`info`: what a saved model, or a preset not yet trained, is and costs."""

import os
from collections.abc import Mapping

import msgspec

from ossicle.config import Frontend
from ossicle.errors import SettingsError, require_extra
from ossicle.presets import load_settings
from ossicle.runtime.classifier import load


class Description(msgspec.Struct, frozen=True, kw_only=True):
    classes: tuple[str, ...]
    parameters: int
    weight_bytes: int
    macs_per_second: int  # of audio: convolutions and dense layers, counted on a clip of 5 s
    file_bytes: int
    low_hz: float | None  # None for a model of .npy log-mels
    high_hz: float | None
    span_s: float  # what `predict` pools at once
    window_s: float  # what `detect` slides
    multi_label: bool
    thresholds: tuple[float, ...]
    credits: str
    frontend: Frontend


def info(
    model: str | os.PathLike[str] | None = None,
    *,
    preset: str | None = None,
    classes: int | None = None,
    settings: Mapping[str, object] | None = None,
) -> Description:
    """Describe `model`; or, given `preset`, the model that it would make for so many `classes`."""
    if preset is None and classes is None and not settings:
        graph = load(model).graph
        about, file_bytes = graph.info, graph.name.stat().st_size
    else:
        count = 10 if classes is None else classes
        if model is not None or not 1 <= count <= 10_000:
            raise SettingsError("Give either a model, or a preset and from 1 to 10,000 classes.")
        chosen = load_settings(preset or "default", settings)
        require_extra("train", "Describing a preset")
        from ossicle.training.fit import untrained

        content, about = untrained(chosen, count)
        file_bytes = len(content)
    return Description(
        classes=about.classes,
        parameters=about.parameters,
        weight_bytes=about.weight_bytes,
        macs_per_second=about.macs_per_second,
        file_bytes=file_bytes,
        low_hz=None if about.frontend.arrays else about.frontend.low_hz,
        high_hz=None if about.frontend.arrays else about.frontend.top_hz,
        span_s=round(about.span_steps * about.step_s, 3),
        window_s=round(about.window_steps * about.step_s, 3),
        multi_label=about.multi_label,
        thresholds=about.calibration.thresholds,
        credits=about.credits,
        frontend=about.frontend,
    )
