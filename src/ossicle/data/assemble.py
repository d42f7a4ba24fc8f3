"""The rules that hold in every layout: how labels are spelt, what a split is, what a mark is."""

import unicodedata
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from ossicle.data.dataset import BACKGROUND, Clip, Dataset
from ossicle.errors import DataError

MAX_CLASSES = 2_000
POINT_S = 1.0  # the length that a point label is given
UNNAMED = "event"  # the class of marks where none has a label

Split = Literal["train", "test"]
TRAIN_NAMES = frozenset({"train", "training"})
TEST_NAMES = frozenset({"test", "testing", "eval", "evaluate", "evaluation"})
VALIDATION_NAMES = frozenset({"val", "valid", "validation", "dev"})
SPLIT_NAMES = TRAIN_NAMES | TEST_NAMES | VALIDATION_NAMES


def splits_by_name(names: Collection[str]) -> dict[str, Split]:
    """Nothing is tuned on validation clips, so they are for training, unless there is no test."""
    has_test = any(name.casefold() in TEST_NAMES for name in names)
    tested = TEST_NAMES if has_test else VALIDATION_NAMES
    return {
        name: "test" if name.casefold() in tested else "train"
        for name in names
        if name.casefold() in SPLIT_NAMES
    }


def some(names: Iterable[object]) -> str:
    """The first few of `names`, quoted so that they fit in one line."""
    listed = [repr(str(name)) for name in names]
    return ", ".join(listed[:3]) + (f" and {len(listed) - 3:,} more" if len(listed) > 3 else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def mark(path: Path, label: str, start: float | None, end: float | None, *, where: str) -> Clip:
    """A stretch of a recording. `where` is the file and line to blame."""
    if start is None or end is None:
        raise DataError(f"{where}: has no {'start' if start is None else 'end'} time. Fill it in.")
    if end < start:
        raise DataError(
            f"{where}: ends at {end:g} s, before its start at {start:g} s. Correct the times."
        )
    return Clip(path=path, labels=(label,) if label else (), start_s=start, end_s=end)


def assemble(root: Path, layout: str, clips: Iterable[Clip], notes: Sequence[str] = ()) -> Dataset:
    """A data set from clips with labels as the user wrote them.

    Clips of the same file and times become one, with all their labels. A clip with no label at
    all is left out: only the label `background` says that nothing is there.
    """
    merged = _merge(root, clips)
    notes = list(notes)
    annotated = any(clip.start_s is not None for clip in merged)
    if annotated and not any(clip.labels for clip in merged):
        merged = [replace(clip, labels=(UNNAMED,)) for clip in merged]
        notes.append(f"No mark has a label, so all are one class, {UNNAMED!r}.")
    if points := sum(clip.start_s is not None and clip.start_s == clip.end_s for clip in merged):
        merged = [_widened(clip) for clip in merged]
        notes.append(f"Took {POINT_S:g} s of sound around {counted(points, 'point label')}.")
    unlabelled = [clip for clip in merged if not clip.labels]
    if unlabelled:
        what = counted(len(unlabelled), "mark" if annotated else "clip")
        files = some(dict.fromkeys(clip.path.name for clip in unlabelled))
        notes.append(f"Left out {what} with no label: {files}.")
    spelling = _spellings(root, {label for clip in merged for label in clip.labels})
    kept = tuple(
        replace(clip, labels=tuple(sorted({spelling[x] for x in clip.labels} - {BACKGROUND})))
        for clip in merged
        if clip.labels
    )
    return Dataset(
        root=root,
        layout=layout,
        classes=tuple(sorted(set(spelling.values()) - {BACKGROUND})),
        clips=kept,
        annotated=annotated,
        unlabelled=tuple(unlabelled) if annotated else (),
        notes=tuple(notes),
    )


def _merge(root: Path, clips: Iterable[Clip]) -> list[Clip]:
    merged: dict[tuple[Path, float | None, float | None], Clip] = {}
    for clip in clips:
        place = (clip.path, clip.start_s, clip.end_s)
        first = merged.setdefault(place, clip)
        if first is clip:
            continue
        agreed = {}
        for field in ("group", "fold", "split"):
            one, other = getattr(first, field), getattr(clip, field)
            if one and other and one != other:
                raise DataError(
                    f"{root}: {clip.path.name!r} is in {field} {one!r} and in {field} {other!r}. "
                    "Keep one."
                )
            agreed[field] = one or other
        merged[place] = replace(first, labels=tuple({*first.labels, *clip.labels}), **agreed)
        _check_class_count(root, len(merged[place].labels))
    return list(merged.values())


def _widened(clip: Clip) -> Clip:
    if clip.start_s is None or clip.start_s != clip.end_s:
        return clip
    start = max(0.0, clip.start_s - POINT_S / 2)
    return replace(clip, start_s=start, end_s=start + POINT_S)


def _check_class_count(root: Path, count: int) -> None:
    if count > MAX_CLASSES:
        raise DataError(
            f"{root}: has {count:,} different labels, over the limit of {MAX_CLASSES:,} classes. "
            "Check that the labels name classes, or merge some."
        )


def _spellings(root: Path, labels: Collection[str]) -> dict[str, str]:
    """The class that each written label stands for."""
    _check_class_count(root, len(labels))
    spelling: dict[str, str] = {}
    seen: dict[str, str] = {}
    for label in sorted(labels):
        # A folder's name may hold bytes that are no text, and could then not be saved in a model.
        name = unicodedata.normalize("NFC", label.encode(errors="replace").decode())
        name = name.replace("\xa0", " ").strip(" \0")
        if name.casefold() == BACKGROUND:
            name = BACKGROUND
        if (other := seen.setdefault(" ".join(name.casefold().split()), name)) != name:
            raise DataError(
                f"{root}: the labels {other!r} and {name!r} differ only in letter case or spacing. "
                "Spell them alike if they are one class, or rename one."
            )
        spelling[label] = name
    return spelling
