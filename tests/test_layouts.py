import shutil
import unicodedata
from collections import Counter

import pytest

from ossicle.data import assemble, tables
from ossicle.data.layouts import read_dataset
from ossicle.data.splits import leaks, make_folds
from ossicle.errors import DataError


def make(root, *names, **texts):
    """No audio is decoded, so an empty file stands for a recording."""
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    for name, text in texts.items():
        (root / f"{name}.csv").write_bytes(text.encode())
    return root


def listed(root, *fields):
    return [
        (clip.path.relative_to(root).as_posix(), *clip.labels, *(getattr(clip, f) for f in fields))
        for clip in read_dataset(root).clips
    ]


def test_class_folders_among_litter(tmp_path):
    make(tmp_path, "dog/a.wav", "dog/park/b.WAV", "cat/c.npy", "Background/d.flac", "loose.wav")
    make(tmp_path, ".DS_Store", "dog/._a.wav", "__MACOSX/dog/._a.wav", "cat/Thumbs.db", "doc/x.pdf")
    (tmp_path / "dog/a.txt").write_bytes("Enregistré à 6 h\n".encode("cp1252"))
    (tmp_path / "notes.txt").write_text("12\tdogs seen\n")
    dataset = read_dataset(tmp_path)
    assert (dataset.classes, dataset.annotated) == (("cat", "dog"), False)
    assert listed(tmp_path) == [
        ("Background/d.flac",),
        ("cat/c.npy", "cat"),
        ("dog/a.wav", "dog"),
        ("dog/park/b.WAV", "dog"),
    ]
    assert "'doc'" in dataset.notes[0]
    assert "'loose.wav'" in dataset.notes[1]


def test_a_link_loop_is_no_class(tmp_path):
    make(tmp_path, "dog/a.wav")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert listed(tmp_path) == [("dog/a.wav", "dog")]


def test_train_and_test_above_the_classes(tmp_path):
    composed, decomposed = (unicodedata.normalize(form, "bébé") for form in ("NFC", "NFD"))
    make(tmp_path, f"Train/{composed}/a.wav", f"test/{decomposed}/b.wav", "val/cat/c.wav")
    assert [(clip.labels, clip.split) for clip in read_dataset(tmp_path).clips] == [
        ((composed,), "train"),
        ((composed,), "test"),
        (("cat",), "train"),
    ]


def test_validation_is_the_test_where_there_is_no_other(tmp_path):
    make(tmp_path, "train/dog/a.wav", "valid/dog/b.wav")
    assert [clip.split for clip in read_dataset(tmp_path).clips] == ["train", "test"]


def test_train_can_be_a_class(tmp_path):
    make(tmp_path, "train/paris/a.wav", "bus/paris/b.wav")
    assert read_dataset(tmp_path).classes == ("bus", "train")


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["train/Dog/a.wav", "test/dog/b.wav"], "'Dog' and 'dog' differ only in letter case"),
        (["dog/a.wav", "cat/.DS_Store"], "cat: this class has no recordings"),
        (["a.wav", "b.wav"], "have no labels"),
        (["train/a.wav", "test/b.wav"], "have no labels"),
        (["a.wav", "mine.csv"], "name the table \\('mine.csv'\\)"),
        (["notes.txt"], "holds no recordings"),
    ],
)
def test_unusable_folders(tmp_path, names, cause):
    with pytest.raises(DataError, match=cause):
        read_dataset(make(tmp_path, *names))


def test_neither_folder_nor_table(tmp_path):
    with pytest.raises(DataError, match="no such folder"):
        read_dataset(tmp_path / "gone")
    with pytest.raises(DataError, match="save the table as CSV"):
        read_dataset(make(tmp_path, "labels.xlsx") / "labels.xlsx")


@pytest.mark.parametrize(
    "text",
    [
        "path,label\nsite/a.wav,NA\nsite/é.wav,007\n",
        "\ufeffPath;Label\r\nsite\\a.wav;NA\r\n;\r\n\r\nsite\\é.wav;007",
        'My "clips\n\nCLASS\tFile name\tnote\nNA\tsite/a.wav\n007\tsite/é.wav\tok\n',
        'sep=,\r"path", "label",\r "site/a.wav", NA ,\rpath,label,\r./site/é.wav,"007" \r',
        "path,label\nSITE/A.WAV,NA\n# checked\nsite/e\u0301.wav,007\nsite/a.wav,NA\nTotal,\n",
        "path,label\nC:\\Users\\me\\site\\a.wav,NA\nC:\\Users\\me\\site\\é.wav,007\n",
    ],
)
def test_a_table_however_it_is_saved(tmp_path, text):
    make(tmp_path, "site/a.wav", "site/é.wav", labels=text)
    assert listed(tmp_path) == [("site/a.wav", "NA"), ("site/é.wav", "007")]


def test_table_columns_and_repeated_rows(tmp_path):
    text = (
        "path,label,group,fold,split\na.wav,dog,g,1,Train\nb.wav,background,,2,TEST\n"
        "a.wav,cat,,,\ngone.wav,None,,,\nc.wav,,,,\n"
    )
    make(tmp_path, "a.wav", "b.wav", "c.wav", labels=text)
    assert listed(tmp_path, "group", "fold", "split") == [
        ("a.wav", "cat", "dog", "g", "1", "train"),
        ("b.wav", None, "2", "test"),
        ("gone.wav", "None", None, None, None),
    ]
    assert read_dataset(tmp_path).notes == ("Left out 1 clip with no label: 'c.wav'.",)


def test_spreadsheet_protection_is_undone_and_nothing_more(tmp_path):
    make(tmp_path, "-a.wav", labels="path,label\n'-a.wav,'=1+1\nb.wav,'tis\nc.wav,'\tx\n")
    assert listed(tmp_path) == [("-a.wav", "=1+1"), ("b.wav", "'tis"), ("c.wav", "\tx")]


def test_a_missing_file_is_not_taken_for_its_namesake(tmp_path):
    text = "path,label\n/old/one/a.wav,dog\n/old/two/a.wav,cat\n"
    clips = read_dataset(make(tmp_path, "a.wav", labels=text)).clips
    assert [clip.path.exists() for clip in clips] == [True, False]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a.wav,dog\n", "no header"),
        ("path,label\n", "lists no files"),
        ("path,label\nb.wav,dog\n", "none of the files"),
        ("path,label\na.wav,\n", "no row has a label"),
        ("path,label\na.wav,dog\n,cat\n", "line 3: names no file"),
        ("path,label\na.wav,dog,big\n", "line 2: has 3 cells"),
        ('path,label\na.wav,"dog\nb.wav,cat\n', "line 2: is not valid CSV"),
        ("path,class,species\na.wav,bird,wren\n", "could each be the label"),
        ("path,label,split\na.wav,dog,1\n", "'1' is not a split"),
        ("path,label,split\na.wav,dog,train\na.wav,cat,test\n", "in split 'train' and in"),
        ("path,label,start,end\na.wav,dog,2,1\n", "before its start"),
        ("path,label,start,end\na.wav,dog,nan,1\n", "'nan' is not a time"),
        ("path,label,start\na.wav,dog,2\n", "no end time"),
        ("path,label,start_ms,end_ms\na.wav,dog,2,900\n", "not in seconds"),
        ("path;label;start;end\na.wav;dog;0.5;1,234\n", "decimals or thousands"),
    ],
)
def test_unusable_tables(tmp_path, text, cause):
    with pytest.raises(DataError, match=cause):
        read_dataset(make(tmp_path, "a.wav", labels=text))


def test_another_encoding_is_refused_not_misread(tmp_path):
    (tmp_path / "labels.csv").write_bytes("path,label\na.wav,bébé\n".encode("cp1252"))
    with pytest.raises(DataError, match="CSV UTF-8"):
        read_dataset(tmp_path)


def test_limits(tmp_path, monkeypatch):
    rows = "".join(f"a.wav,{n}\n" for n in range(assemble.MAX_CLASSES + 1))
    make(tmp_path, "a.wav", labels="path,label\n" + rows)
    with pytest.raises(DataError, match="limit of 2,000 classes"):
        read_dataset(tmp_path)
    monkeypatch.setattr(tables, "MAX_ROWS", 100)
    with pytest.raises(DataError, match="limit of 100 rows"):
        read_dataset(tmp_path)
    with (tmp_path / "labels.csv").open("wb") as file:
        file.truncate(tables.MAX_BYTES + 1)
    with pytest.raises(DataError, match="limit of 128 MB"):
        read_dataset(tmp_path)


def test_esc10(real_data):
    dataset = read_dataset(real_data / "esc10")
    assert (dataset.layout, dataset.classes[2], len(dataset.classes)) == (
        "ESC-10",
        "Clock tick",
        10,
    )
    assert (dataset.clips[0].fold, dataset.clips[0].group) == ("1", "100032")
    assert list(map(len, make_folds(dataset.clips).tests)) == [80] * 5


def published(real_data, root, clip, copies):
    """The real tables, where the archive has them, and one of the recordings."""
    for source, target in copies.items():
        shutil.copyfile(real_data / "metadata" / source, make(root, target) / target)
    dataset = read_dataset(make(root, clip))
    assert root / clip in {each.path for each in dataset.clips}
    return dataset


def test_esc50(real_data, tmp_path):
    copies = {"esc50/esc50.csv": "ESC-50-master/meta/esc50.csv"}
    dataset = published(real_data, tmp_path, "ESC-50-master/audio/1-100032-A-0.wav", copies)
    folds = make_folds(dataset.clips)
    assert (len(dataset.classes), len({clip.group for clip in dataset.clips})) == (50, 1524)
    assert list(map(len, folds.tests)) == [400] * 5
    assert "4 recordings (9 clips)" in folds.notes[0]


def test_urbansound8k(real_data, tmp_path):
    copies = {"us8k/UrbanSound8K.csv": "metadata/UrbanSound8K.csv"}
    dataset = published(real_data, tmp_path, "audio/fold5/100032-3-0-0.wav", copies)
    folds = make_folds(dataset.clips)
    assert folds.names == tuple(map(str, range(1, 11)))
    assert sum(map(len, folds.tests)) == 8732
    assert "5 recordings (152 clips)" in folds.notes[0]
    assert {clip.start_s for clip in dataset.clips} == {None}


@pytest.mark.parametrize(
    ("edition", "sources", "train", "test", "devices"),
    [
        ("tut2018", "meta.csv {}train.txt {}evaluate.txt", 6122, 2518, 1),
        ("tau2019", "meta.csv {}train.csv {}evaluate.csv", 9185, 4185, 1),
        ("tau2020", "total.csv train.csv test.csv", 13962, 2968, 9),
    ],
)
def test_scene_sets(real_data, tmp_path, edition, sources, train, test, devices):
    setup = "evaluation_setup/fold1_"
    targets = ["meta.csv", f"{setup}train{sources[-4:]}", f"{setup}evaluate{sources[-4:]}"]
    names = [f"{edition}/{name}" for name in sources.replace("{}", setup).split()]
    copies = dict(zip(names, targets, strict=True))
    dataset = published(real_data, tmp_path, "audio/airport-barcelona-0-0-a.wav", copies)
    assert Counter(clip.split for clip in dataset.clips) == {"train": train, "test": test}
    assert (len(dataset.classes), leaks(dataset.clips)) == (10, ())
    assert len({dict(clip.tags)["device"] for clip in dataset.clips}) == devices
    assert all(f"-{dict(clip.tags)['city']}-" in clip.path.name for clip in dataset.clips)
