"""What every layout is read into."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import msgspec

from ossicle.audio.arrays import is_array

BACKGROUND = "background"  # a class of this name is learnt, but never output


class Clip(msgspec.Struct, frozen=True, kw_only=True):
    """One labelled example: a file, or the part of it from `start_s` to `end_s`."""

    path: Path
    labels: tuple[str, ...]  # none for background, several for a multi-label clip
    group: str | None = None  # clips of one recording, place or speaker
    fold: str | None = None
    split: Literal["train", "test"] | None = None
    start_s: float | None = None
    end_s: float | None = None
    tags: tuple[tuple[str, str], ...] = ()  # such as ("device", "a"), to break results down by
    room_s: tuple[float, float] | None = None  # how far a mark's context may reach
    presumed: bool = False  # background only because nobody marked it


def classes_compete(clips: Sequence[Clip]) -> bool:
    """Whether a clip is one of several classes. If not, each class has a threshold of its own."""
    kinds = {clip.labels for clip in clips if clip.labels}
    return len(kinds) > 1 and all(len(labels) == 1 for labels in kinds)


class Dataset(msgspec.Struct, frozen=True, kw_only=True):
    """Labelled clips, in an order that does not depend on the file system."""

    root: Path  # the folder or table that the user named
    layout: str  # in words, such as "class folders"
    classes: tuple[str, ...]  # sorted; never holds BACKGROUND
    clips: tuple[Clip, ...]
    annotated: bool = False  # the clips are marks in longer recordings
    unmarked: tuple[Path, ...] = ()  # annotated recordings in which nothing was marked
    unmarked_test: tuple[Path, ...] = ()  # the same, but marked as test: never to be trained on
    unlabelled: tuple[Clip, ...] = ()  # marks with no label: neither a class nor background
    notes: tuple[str, ...] = ()  # what the user should know about how it was read

    @property
    def holds_arrays(self) -> bool:
        """Whether most clips are .npy log-mels, and not audio."""
        return 2 * sum(is_array(clip.path) for clip in self.clips) > len(self.clips)
