"""The result of `study`."""

import msgspec

from ossicle.studies import Design


class Row(msgspec.Struct, frozen=True, kw_only=True):
    """Figures are None where the study does not measure them. Shares run from 0 to 1."""

    name: str
    preset: str
    value: float | None = None  # of the swept setting, or the SNR in dB; None for a reference
    accuracy: float | None = None
    interval: tuple[float, float] | None = None  # 95%
    clips: int | None = None
    method: str = ""  # how it was measured, in words
    parameters: int | None = None
    macs_per_second: int | None = None
    latency_ms: float | None = None
    paper: dict[str, float] = {}  # as the paper prints them: accuracies are percentages
    # (epoch or step, value), each the mean over folds
    accuracy_curve: tuple[tuple[float, float], ...] = ()
    loss_curve: tuple[tuple[float, float], ...] = ()
    curve_unit: str = "epoch"
    error: str = ""  # why its training failed
    failures: tuple[str, ...] = ()  # one line for each file that could not be read


class Call(msgspec.Struct, frozen=True, kw_only=True):
    """`study.json`: what a folder's results answer."""

    name: str
    data: str
    settings: dict[str, str]
    seed: int
    noise: str | None


class Study(msgspec.Struct, frozen=True, kw_only=True):
    call: Call
    design: Design
    rows: tuple[Row, ...]
    finished: bool
