"""A table of paths and labels, such as `labels.csv` or what `detect` wrote."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from ossicle.data.assemble import Split, assemble, mark, some, splits_by_name
from ossicle.data.dataset import Clip, Dataset
from ossicle.data.locate import locate
from ossicle.data.tables import Table, key
from ossicle.errors import DataError

# Each column's own key, then the others that it goes by.
PATH = ("path", "file", "filename", "filepath", "audio", "audiofile", "audiopath", "fname")
LABEL = ("label", "labels", "class", "classname", "category", "species", "annotation", "eventlabel")
_UNITS = ("", "s", "sec", "secs", "seconds", "time", "times", "timesec", "timeseconds")
START = tuple(word + unit for word in ("start", "begin", "onset") for unit in _UNITS)
END = tuple(word + unit for word in ("end", "stop", "offset") for unit in _UNITS)
_OTHER_UNITS = re.compile(r"(start|begin|onset)(time)?(ms|msec|milliseconds|min|samples?|frames?)")


def is_labels_header(keys: set[str]) -> bool:
    return not keys.isdisjoint(PATH) and not keys.isdisjoint(LABEL)


def find_listed(table: Table, names: Iterable[str], folders: Sequence[Path]) -> dict[str, Path]:
    """The path of each file that the table names, whether it exists or not, so long as one does."""
    listed = [name for name in names if name]
    if not listed:
        raise DataError(f"{table.path}: lists no files. Add a row for each clip under the header.")
    paths = locate(listed, folders)
    if paths is None:
        raise DataError(
            f"{table.path}: none of the files that it lists exists, such as {listed[0][:200]!r}. "
            f"Paths are taken from {folders[0]}: put the audio there, or correct them."
        )
    return paths


def folders_near(table: Path) -> list[Path]:
    """Where a table's paths may start. `detect` writes them as it was given them."""
    return [table.parent, table.parent / "audio", Path(), table.absolute().parent.parent]


def read_labels(root: Path, table: Table) -> Dataset:
    names, labels = table.column(*PATH), table.column(*LABEL)
    paths = find_listed(table, names, folders_near(table.path))
    starts, ends = _spans(table)
    annotated = any(start is not None for start in starts)
    groups, folds, splits = table.column("group", "groupid"), table.column("fold"), _splits(table)
    clips = []
    unmarked: dict[Path, Split | None] = {}
    for row, (line, _) in enumerate(table.rows):
        where = f"{table.path}, line {line}"
        if not names[row]:
            raise DataError(f"{where}: names no file. Fill in its path, or delete the row.")
        path, label = paths[names[row]], labels[row]
        if not label and key(names[row]) in ("total", "sum"):
            continue
        if starts[row] is not None or ends[row] is not None:
            clip = mark(path, label, starts[row], ends[row], where=where)
        elif annotated and not label:  # DCASE's way to list a recording with no events
            unmarked[path] = splits[row]
            continue
        else:
            clip = Clip(path=path, labels=(label,) if label else ())
        group, fold = groups[row] or None, folds[row] or None
        clips.append(replace(clip, group=group, fold=fold, split=splits[row]))
    dataset = assemble(root, "table of marks" if annotated else "labels table", clips)
    if not dataset.clips:
        raise DataError(f"{table.path}: no row has a label. Fill in the label column.")
    return with_recordings(dataset, unmarked) if annotated else dataset


def with_recordings(dataset: Dataset, listed: dict[Path, Split | None]) -> Dataset:
    """Group marks by their recording, and keep those of `listed` that have none as unmarked."""
    given = {clip.path: clip.group for clip in dataset.clips if clip.group}
    marked = {clip.path for clip in dataset.clips + dataset.unlabelled}
    bare = {path: split for path, split in listed.items() if path not in marked}
    return replace(
        dataset,
        annotated=True,
        clips=tuple(
            replace(clip, group=clip.group or given.get(clip.path) or clip.path.as_posix())
            for clip in dataset.clips
        ),
        unmarked=tuple(path for path, split in bare.items() if split != "test"),
        unmarked_test=tuple(path for path, split in bare.items() if split == "test"),
    )


def _spans(table: Table) -> tuple[list[float | None], list[float | None]]:
    if table.find(*START) is None:
        if odd := [title for title in table.header if _OTHER_UNITS.fullmatch(key(title))]:
            raise DataError(
                f"{table.path}: the column {some(odd)} is not in seconds. "
                "Give the times in seconds, in columns named 'start' and 'end'."
            )
    elif table.find(*END) is None:
        durations = table.column("duration", "durations")
        starts, lengths = table.times(table.column(*START), durations)
        pairs = zip(starts, lengths, strict=True)
        return starts, [None if a is None or b is None else a + b for a, b in pairs]
    starts, ends = table.times(table.column(*START), table.column(*END))
    return starts, ends


def _splits(table: Table) -> list[Split | None]:
    names = table.column("split", "subset")
    known = splits_by_name(set(names))
    for (line, _), name in zip(table.rows, names, strict=True):
        if name and name not in known:
            raise DataError(
                f"{table.path}, line {line}: {name[:40]!r} is not a split. Write 'train' or 'test'."
            )
    return [known.get(name) for name in names]
