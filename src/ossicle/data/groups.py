"""Which clips come from one recording, and so must never lie on both sides of a split."""

import hashlib
import re
from collections.abc import Container, Hashable, Sequence

from msgspec.structs import replace

from ossicle.data.assemble import counted
from ossicle.data.dataset import Clip
from ossicle.data.locate import fold

# A bare number is no suffix: dog_001 and 20240501_053000 name whole recordings.
_SEGMENT_SUFFIX = re.compile(
    r"""(?: (?:[ ._(-]+|(?<=\d))
            (?:seg|segment|part|pt|chunk|slice|split|piece|cut|crop|excerpt|win|window)
            [ ._-]?\d+(?:[ _-]?of[ _-]?\d+)?\)?                     # pond_seg3, pond (part 2 of 5)
          | [ ._-]+\d+(?:\.\d+)?(?:m?s_|(?:m?s)?(?:-|_?to_?))\d+(?:\.\d+)?m?s  # rec_12.0s-15.0s
          | [ _-]+\d+\.\d+[_-]\d+\.\d+s?                              # rec_12.0-15.0
        )$""",
    re.VERBOSE,
)
_BIRDNET_PREFIX = re.compile(r"^[01]\.\d{3}_\d+_")  # a segment's confidence and rank


def recording_name(stem: str) -> str | None:
    """The recording that a file of this name was cut from; None if the name tells of no cut."""
    whole = fold(stem)
    name = _BIRDNET_PREFIX.sub("", whole)
    while (shorter := _SEGMENT_SUFFIX.sub("", name)) != name:
        name = shorter
    return name if name and name != whole else None


def name_digest(stem: str, *, cut: bool | None = None) -> str:
    """Identifies the recording that a file's name tells of, and whether it is a `cut` from it."""
    source = recording_name(stem)
    text = f"{bool(source) if cut is None else cut} {source or fold(stem)}"
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:24]


def shares_recording(stem: str, digests: Container[str]) -> bool:
    """Whether a name is of a cut from, or the source of, a file whose `name_digest` is given."""
    kinds = (True, False) if recording_name(stem) else (True,)
    return any(name_digest(stem, cut=cut) in digests for cut in kinds)


def group_clips(clips: Sequence[Clip], digests: Sequence[str]) -> tuple[tuple[Clip, ...], str]:
    """Fill in every clip's `group`, and describe the grouping in one line.

    `digests[i]` identifies the decoded audio of `clips[i]`. Identical audio is one recording even
    where the given groups differ. Names count only for clips that have no group.
    """
    parents = list(range(len(clips)))

    def find(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    def join(keys: Sequence[Hashable | None]) -> int:
        """Unite the clips that share a key, and count the unions that are new."""
        first: dict[Hashable, int] = {}
        unions = 0
        for index, key in zip(range(len(clips)), keys, strict=True):
            if key is not None:
                low, high = sorted((find(first.setdefault(key, index)), find(index)))
                parents[high] = low
                unions += low != high
        return unions

    join([fold(clip.group) if clip.group else None for clip in clips])
    by_name = join(_name_keys(clips))
    by_audio = join(digests)

    names: dict[int, str] = {}
    for index, clip in enumerate(clips):
        if clip.group:
            names.setdefault(find(index), clip.group)
    grouped = tuple(
        replace(clip, group=names.setdefault(find(index), clip.path.as_posix()))
        for index, clip in enumerate(clips)
    )
    given = sum(bool(clip.group) for clip in clips)
    return grouped, _describe(len(clips), len(names), given, by_name, by_audio)


def _name_keys(clips: Sequence[Clip]) -> list[Hashable | None]:
    cut_from = [None if clip.group else recording_name(clip.path.stem) for clip in clips]
    sources = set(cut_from)
    keys: list[Hashable | None] = []
    for clip, source in zip(clips, cut_from, strict=True):
        stem = fold(clip.path.stem)
        if clip.group:
            keys.append(None)
        elif source or stem in sources:
            keys.append(source or stem)
        else:  # a.wav and a.mp3 are one recording, but dog/1.wav and cat/1.wav are two
            keys.append((clip.path.parent, stem))
    return keys


def _describe(clips: int, groups: int, given: int, by_name: int, by_audio: int) -> str:
    how = []
    if given:
        how.append("as the data gives them" if given == clips else f"given for {given:,} of them")
    if by_name:
        how.append(f"{by_name:,} joined to others by their names, as parts of one recording")
    if by_audio:
        how.append(f"{by_audio:,} joined to others by identical audio")
    summary = f"{counted(clips, 'clip')} in {counted(groups, 'group')}"
    return f"{summary}: {'; '.join(how) or 'each file counts as a recording of its own'}"
