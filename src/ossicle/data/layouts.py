"""Recognising what the user gave as DATA. No audio is decoded."""

from pathlib import Path

from msgspec.structs import replace

from ossicle.audio.find import find_files, is_audio
from ossicle.data.annotations import is_annotation
from ossicle.data.assemble import some
from ossicle.data.dataset import Dataset
from ossicle.data.folders import read_annotated, read_class_folders, subfolders
from ossicle.data.labels import is_labels_header, read_labels
from ossicle.data.locate import locate
from ossicle.data.official import TABLES, as_esc, is_official_header, read_official
from ossicle.data.tables import key, parse_table, read_text
from ossicle.errors import DataError

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".tab", "")


def read_dataset(path: Path) -> Dataset:
    """Read class folders, a labels table, a published data set or annotated recordings."""
    if path.is_dir():
        return _read_folder(path)
    if not path.is_file():
        raise DataError(f"{path}: there is no such folder or table. Check the path.")
    if path.suffix.lower() not in _TEXT_SUFFIXES:
        raise DataError(
            f"{path}: is neither a folder nor a CSV table. "
            "Give the folder of recordings, or save the table as CSV."
        )
    if path.suffix.lower() == ".txt" and is_annotation(path):
        beside = sorted(file for file in path.parent.glob("[!.]*") if is_audio(file))
        dataset, _ = read_annotated(path, beside, [path])
        if dataset is None:
            raise DataError(
                f"{path}: its recording is not beside it. Give both the same name, in one folder."
            )
        return dataset
    return _read_table(path, path)


def _read_table(root: Path, path: Path) -> Dataset:
    table = parse_table(
        path, read_text(path), lambda keys: is_official_header(keys) or is_labels_header(keys)
    )
    if table is None:
        raise DataError(
            f"{path}: has no header with the columns 'path' and 'label'. Add one as its first row."
        )
    if is_official_header(set(map(key, table.header))):
        return read_official(root, table)
    dataset = read_labels(root, table)
    beside = {clip.path.with_suffix(".txt") for clip in dataset.clips if dataset.annotated}
    if unused := sorted(x.name for x in beside - {path} if x.is_file() and is_annotation(x)):
        note = f"Only the marks in {path.name} are used, and not those in {some(unused)}."
        return replace(dataset, notes=(note, *dataset.notes))
    return dataset


def _table_in(folder: Path) -> Path | None:
    for name in ("labels.csv", "labels.tsv", *TABLES):
        if found := locate([name], [folder]):
            path = found[name]
            # Anyone may keep a meta.csv beside their class folders.
            if name != "meta.csv" or (folder / "audio").is_dir():
                return path
    return None


def _read_folder(folder: Path) -> Dataset:
    if table := _table_in(folder):
        return _read_table(folder, table)
    inner = subfolders(folder)
    if len(inner) == 1 and (table := _table_in(inner[0])):  # as an archive unpacks
        return _read_table(folder, table)
    files = find_files(folder)
    audio = list(filter(is_audio, files))
    if not audio:
        raise DataError(f"{folder}: holds no recordings. Check the path.")
    annotated, notes = read_annotated(folder, audio, files)
    if annotated:
        return annotated
    dataset = as_esc(read_class_folders(folder, audio, files))
    if len(inner) == 1 and len(dataset.classes) == 1 and len(subfolders(inner[0])) > 1:
        notes.append(f"All is one class. If its folders are the classes, give {str(inner[0])!r}.")
    return replace(dataset, notes=(*notes, *dataset.notes))
