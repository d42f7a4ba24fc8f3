"""The unmarked time that training left out, for a person to listen to."""

from collections.abc import Sequence
from typing import NamedTuple

from ossicle.data.dataset import Clip
from ossicle.runtime import formats
from ossicle.training.job import Suspect


class Row(NamedTuple):
    """In the form that `detect` writes, so that corrected rows can join a table of marks."""

    path: str
    start: float | None
    end: float | None
    label: str
    score: float


def review_rows(
    suspects: Sequence[Suspect], clips: Sequence[Clip], classes: Sequence[str]
) -> list[Row]:
    """Likeliest first. Pieces that touch, and resemble the same class, share a row."""
    rows: list[Row] = []
    for suspect in sorted(suspects, key=lambda suspect: suspect.example):
        clip, label = clips[suspect.example], classes[suspect.target]
        path, start, score = str(clip.path.absolute()), clip.start_s, round(suspect.score, 3)
        if rows and (rows[-1].path, rows[-1].end, rows[-1].label) == (path, start, label):
            before = rows.pop()
            start, score = before.start, max(before.score, score)
        rows.append(Row(path, start, clip.end_s, label, score))
    return sorted(rows, key=lambda row: -row.score)


def review_table(rows: Sequence[Row]) -> bytes:
    return formats.encode("".join(map(formats.delimited, [Row._fields, *rows])))
