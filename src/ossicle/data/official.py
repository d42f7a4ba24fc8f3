"""Published data sets as downloaded, with their official folds and splits."""

import re
from pathlib import Path

from msgspec.structs import replace

from ossicle.data.assemble import Split, assemble, counted
from ossicle.data.dataset import Clip, Dataset
from ossicle.data.labels import find_listed
from ossicle.data.tables import Table, read_text
from ossicle.errors import DataError

TABLES = (
    "meta/esc50.csv",
    "esc50.csv",
    "metadata/UrbanSound8K.csv",
    "UrbanSound8K.csv",
    "meta.csv",
)

_ESC50 = {"filename", "fold", "category", "srcfile"}
_URBANSOUND = {"slicefilename", "fsid", "fold", "class"}
_SCENES = {"filename", "scenelabel", "identifier", "sourcelabel"}
_ESC_FOLDER = re.compile(r"\d{3} - (.+)")
_ESC_FILE = re.compile(r"([1-5])-(\d+)-[A-Z]+")


def is_official_header(keys: set[str]) -> bool:
    return keys >= _ESC50 or keys >= _URBANSOUND or keys >= _SCENES


def read_official(root: Path, table: Table) -> Dataset:
    if table.has(*_SCENES):
        return _scenes(root, table)
    folds = table.column("fold")
    if table.has(*_ESC50):
        layout, names = "ESC-50", table.column("filename")
        labels, groups = table.column("category"), table.column("srcfile")
    else:  # Its start and end locate a clip in the Freesound original, not in the file.
        layout = "UrbanSound8K"
        names = [f"fold{f}/{n}" for f, n in zip(folds, table.column("slicefilename"), strict=True)]
        labels, groups = table.column("class"), table.column("fsid")
    here = table.path.parent
    above = here.parent if here.name not in ("", "..") else here / ".."
    paths = find_listed(table, names, [above / "audio", here / "audio", here / "audio/audio", here])
    clips = (
        Clip(path=paths[name], labels=(label,), group=group or None, fold=fold or None)
        for name, label, group, fold in zip(names, labels, groups, folds, strict=True)
        if name and label
    )
    return assemble(root, layout, clips)


def _scenes(root: Path, table: Table) -> Dataset:
    names = table.column("filename")
    paths = find_listed(table, names, [table.path.parent])
    splits = _scene_splits(table.path.parent / "evaluation_setup")
    columns = map(table.column, ("scenelabel", "identifier", "sourcelabel"))
    clips = [
        Clip(
            path=paths[name],
            labels=(label,),
            group=place or None,
            split=splits.get(name),
            tags=(("device", device), ("city", place.partition("-")[0])),
        )
        for name, label, place, device in zip(names, *columns, strict=True)
        if name and label and (name in splits or not splits)
    ]
    if not clips:
        raise DataError(f"{table.path}: shares no clip with evaluation_setup. Fetch the set again.")
    notes = []
    if not splits:
        notes.append("There is no evaluation_setup folder, so the official split is not used.")
    elif unused := len(names) - len(clips):
        notes.append(f"Left out {counted(unused, 'clip')} that the official split does not use.")
    return assemble(root, "TUT/TAU acoustic scenes", clips, notes)


def _scene_splits(folder: Path) -> dict[str, Split]:
    """2018's lists are .txt with no header; later ones are .csv, whose header matches no file."""
    splits: dict[str, Split] = {}
    lists: dict[str, Split] = {"train": "train", "test": "test", "evaluate": "test"}
    for name, split in lists.items():
        for path in (folder / f"fold1_{name}.txt", folder / f"fold1_{name}.csv"):
            if path.is_file():
                files = re.findall(r"^[^\s,;]+", read_text(path), re.MULTILINE)
                splits |= dict.fromkeys(files, split)
    if len(set(splits.values())) == 1:
        raise DataError(f"{folder}: lacks the training or the test list. Fetch the set again.")
    return splits


def as_esc(dataset: Dataset) -> Dataset:
    """Class folders named as ESC-10's are, with the folds and recordings that the names give."""
    clips = []
    for clip in dataset.clips:
        folder = _ESC_FOLDER.fullmatch(clip.labels[0]) if clip.labels else None
        file = _ESC_FILE.fullmatch(clip.path.stem)
        if folder and file:
            clips.append(replace(clip, labels=(folder[1],), fold=file[1], group=file[2]))
        elif clip.labels:
            return dataset
    if not clips:
        return dataset
    classes = sorted({clip.labels[0] for clip in clips})
    return replace(
        dataset,
        layout="ESC-10" if len(classes) <= 10 else "ESC-50",
        classes=tuple(classes),
        clips=(*clips, *(clip for clip in dataset.clips if not clip.labels)),
    )
