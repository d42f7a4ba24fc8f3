"""Folders of recordings: one folder for each class, or annotation files beside the recordings."""

import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from ossicle.audio.find import is_litter
from ossicle.data.annotations import is_annotation, is_blank, read_annotation
from ossicle.data.assemble import (
    TRAIN_NAMES,
    Split,
    assemble,
    counted,
    some,
    splits_by_name,
)
from ossicle.data.dataset import BACKGROUND, Clip, Dataset
from ossicle.data.labels import with_recordings
from ossicle.data.locate import fold
from ossicle.errors import DataError
from ossicle.runtime.clips import folder_label

# What Raven, BirdNET and people put between a recording's name and ".txt".
_ANNOTATION_SUFFIX = re.compile(
    r"(\.table\.\d+)?\.selections$|\.birdnet\.selection\.table$|[ ._-]+(labels?|annotations?)$"
)


def subfolders(folder: Path) -> list[Path]:
    try:
        found = sorted(path for path in folder.iterdir() if path.is_dir())
    except OSError as error:
        raise DataError(f"{folder}: cannot be read ({error.strerror}). Check it.") from error
    return [path for path in found if not is_litter(path.name)]


def read_class_folders(root: Path, audio: Sequence[Path], files: Sequence[Path]) -> Dataset:
    """`audio` and `files` are the recordings, and all the files, under `root`."""
    places = {path: path.relative_to(root).parts for path in audio}
    splits = _split_folders(list(places.values()))
    clips, loose = [], []
    for path, parts in places.items():
        split = splits.get(parts[0])
        inner = parts[1:] if split else parts
        if len(inner) < 2 or (splits and not split and fold(parts[0]) != BACKGROUND):
            loose.append("/".join(parts))
        else:
            clips.append(Clip(path=path, labels=(folder_label(inner[0]),), split=split))
    if not clips:
        tables = [path.name for path in files if path.suffix.lower() in (".csv", ".tsv")]
        raise DataError(
            f"{root}: its recordings have no labels. Put them in a folder for each class, save "
            "Audacity or Raven annotations under each recording's name, or "
            + (f"name the table ({some(tables)})." if tables else "list them in labels.csv.")
        )
    notes = _folders_without_audio([root / name for name in splits] or [root], clips, files)
    if loose:
        notes.append(f"Left out {counted(len(loose), 'file')} in no class folder: {some(loose)}.")
    layout = f"class folders in {', '.join(sorted(splits))}" if splits else "class folders"
    return assemble(root, layout, clips, notes)


def _split_folders(places: Sequence[tuple[str, ...]], *, depth: int = 2) -> dict[str, Split]:
    """The top folders that are splits. "train" may also be a class, beside "bus" and "tram"."""
    tops = {parts[0] for parts in places if len(parts) > 1 and fold(parts[0]) != BACKGROUND}
    splits = splits_by_name(tops)
    deep_enough = any(len(parts) > depth and parts[0] in splits for parts in places)
    paired = len(splits) > 1 and any(name.casefold() in TRAIN_NAMES for name in splits)
    return splits if paired or (deep_enough and len(splits) == len(tops)) else {}


def _folders_without_audio(
    parents: Sequence[Path], clips: Sequence[Clip], files: Sequence[Path]
) -> list[str]:
    """Refuse an empty class. A folder of other things, such as notes, only gets a note."""
    classes = {fold(clip.labels[0]) for clip in clips}
    others = []
    for folder in (folder for parent in parents for folder in subfolders(parent)):
        if fold(folder_label(folder.name)) in classes or folder.is_symlink():
            continue
        if not any(path.is_relative_to(folder) for path in files):
            raise DataError(f"{folder}: this class has no recordings. Add some, or remove it.")
        others.append(folder.name)
    return [f"These folders hold no recordings, and are no classes: {some(others)}."] * bool(others)


def read_annotated(
    root: Path, audio: Sequence[Path], files: Sequence[Path]
) -> tuple[Dataset | None, list[str]]:
    """The recordings that have annotations among `files`, if any do, and notes on the rest."""
    by_name = {(path.parent, fold(path.stem)): path for path in reversed(audio)}
    by_name |= {(path.parent, fold(path.name)): path for path in audio}
    by_real_path = functools.cache(lambda: {os.path.realpath(path): path for path in audio})
    marks: list[Clip] = []
    covered: dict[Path, None] = {}
    orphans = []
    for path in (path for path in files if path.suffix.lower() == ".txt"):
        stem = fold(path.stem)
        recording = by_name.get((path.parent, stem)) or by_name.get(
            (path.parent, _ANNOTATION_SUFFIX.sub("", stem))
        )
        if is_annotation(path):
            # Audacity proposes the track's name, "Labels 1.txt", not the recording's.
            if len(audio) == 1 and (path == root or stem.startswith("label")):
                recording = audio[0]
            found = read_annotation(path, recording)
            if found is None:
                orphans.append(path.name)
                continue
            # A Raven table may spell a recording's path another way than the folder's listing.
            named = {clip.path for clip in found}
            same = {x: by_real_path().get(os.path.realpath(x), x) for x in named - {recording}}
            found = [replace(clip, path=same.get(clip.path, clip.path)) for clip in found]
            marks += found
            covered |= dict.fromkeys(clip.path for clip in found)
        elif not is_blank(path):
            continue
        if recording:
            covered[recording] = None
    notes = [f"No recording has the name of these annotations: {some(orphans)}."] * bool(orphans)
    if not marks and (not covered or len(covered) < len(audio)):
        return None, notes
    return _annotated(root, audio, marks, covered, notes), notes


def _annotated(
    root: Path,
    audio: Sequence[Path],
    marks: Sequence[Clip],
    covered: dict[Path, None],
    notes: list[str],
) -> Dataset:
    folder = root if root.is_dir() else root.parent
    places = {path: path.relative_to(folder).parts for path in audio}
    splits = _split_folders(list(places.values()), depth=1)
    split_of = {path: splits.get(parts[0]) for path, parts in places.items()}
    listed = {
        path: split_of[path]
        for path, parts in places.items()
        if path in covered or BACKGROUND in map(fold, parts[:-1])
    }
    left_out = ["/".join(parts) for path, parts in places.items() if path not in listed]
    if left_out and root.is_dir():
        what = counted(len(left_out), "recording")
        notes = [*notes, f"Left out {what} with no annotation file: {some(left_out)}."]
    clips = sorted(
        (replace(clip, split=split_of.get(clip.path)) for clip in marks),
        key=lambda clip: (clip.path, clip.start_s, clip.end_s),
    )
    return with_recordings(assemble(root, "annotated recordings", clips, notes), listed)
