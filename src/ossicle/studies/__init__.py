"""The papers' tables and sweeps. Each is a TOML file here."""

from pathlib import Path
from typing import Literal

import msgspec

from ossicle.config import Section
from ossicle.errors import SettingsError
from ossicle.presets import nearest

_FOLDER = Path(__file__).parent


class Series(Section, frozen=True, kw_only=True):
    """One row of a table, or one line of a sweep."""

    name: str
    preset: str
    settings: dict[str, int | bool | str] = msgspec.field(default_factory=dict)
    fixed: bool = False  # run once, as a reference for the sweep
    # By data set: the paper's figure; in a sweep, its figures by the value swept.
    paper: dict[str, float | dict[int, float]] = msgspec.field(default_factory=dict)

    def quoted(self, value: int | None) -> dict[str, float]:
        """The paper's figures for one row."""
        figures = {
            source: figure.get(value or 0) if isinstance(figure, dict) else figure
            for source, figure in self.paper.items()
        }
        return {source: figure for source, figure in figures.items() if figure is not None}


class Design(Section, frozen=True, kw_only=True):
    """What a study runs."""

    title: str
    note: str  # its place in the paper, and how to read it
    measure: Literal["accuracy", "noise", "cost"] = "accuracy"
    sweep: str = ""  # the setting that takes each of `values`
    values: tuple[int, ...] = ()
    axis: str = ""  # what the values are, in words
    curves: bool = False  # also plot how training went
    series: tuple[Series, ...]


def study_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def load_design(name: str) -> Design:
    if name not in study_names():
        raise SettingsError(
            f"There is no study {name!r}. Did you mean {nearest(name, study_names())!r}? "
            f"The studies are {', '.join(study_names())}."
        )
    return msgspec.toml.decode((_FOLDER / f"{name}.toml").read_bytes(), type=Design, strict=False)
