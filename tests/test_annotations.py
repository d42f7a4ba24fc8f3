import contextlib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ossicle.data.layouts import read_dataset
from ossicle.data.tables import parse_seconds
from ossicle.errors import DataError

RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)"
MARKS = [("a.wav", 1.25, 2.9, "dog bark"), ("a.wav", 7.5, 8.0, "007")]


def make(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())
    return root


def marks(path):
    dataset = read_dataset(path)
    assert dataset.annotated
    return [(c.path.name, c.start_s, c.end_s, *c.labels) for c in dataset.clips]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "1.250000\t2.900000\tdog bark\n\\\t300.0\t-1.0\n7.500000\t8.000000\t007\n"),
        ("A.TXT", "\ufeffPond\r\nstart\tend\tlabel\r\n7,5\t8\t007\r\n\t\t\r\n1,25\t2,9\tdog bark"),
        ("a_labels.txt", '1,25;2,9;"dog bark"\n7,5;8;007\n'),
        ("Labels 1.txt", "1.25 2.9 dog\xa0bark\n7.5 8.0 007\n"),
        (
            "a.Table.1.selections.txt",
            f"{RAVEN}\tAnnotation\n1\tWaveform 1\t1\t1.25\t2.9\t0\t\n"
            "1\tSpectrogram 1\t1\t1.25\t2.9\t0\tdog bark\n2\tWaveform 1\t1\t7.5\t8\t0\t007\n",
        ),
        (
            "a.Table.2.selections.txt",
            "Call type\tEnd Time (s)\tPeak Freq (Hz)\tBegin Time (s)\tNotes\tBegin Path\n"
            "dog bark\t2,9\t80\t1,25\tloud\tD:\\old\\a.wav\n007\t8\t80\t7,5\t\tD:\\old\\a.wav\n",
        ),
        (
            "a.BirdNET.selection.table.txt",
            "Begin Time (s)\tEnd Time (s)\tSpecies Code\tCommon Name\n"
            "1.25\t2.9\tdb\tdog bark\n7.5\t8\tjb\t007\n",
        ),
        ("labels.csv", "path,start,end,label,score\na.wav,1.25,2.9,dog bark,.9\na.wav,7.5,8,007,1"),
        ("labels.csv", "file;label;Start (s);duration\na.wav;dog bark;1,25;1,65\na.wav;007;7,5;,5"),
        (
            "labels.tsv",
            "filename\tonset\toffset\tevent_label\na.wav\t1.25\t2.9\tdog bark\na.wav\t7.5\t8\t007",
        ),
    ],
)
def test_every_form_gives_the_same_marks(tmp_path, name, text):
    make(tmp_path, {"a.wav": "", name: text})
    assert marks(tmp_path) == MARKS
    assert marks(tmp_path / name) == MARKS


def test_which_recordings_count(tmp_path):
    recordings = ["frogs/a", "frogs/b", "frogs/c", "other/a", "background/d", "other/e"]
    make(tmp_path, {f"{name}.wav": "" for name in recordings})
    texts = {
        "frogs/a.txt": "1\t2\ttoad\n3\t4\tBackground\n5\t6\t\n",
        "frogs/b.txt": "",
        "other/a.txt": "1\t2\ttoad\n1\t2\towl\n",
        "other/e.Table.1.selections.txt": RAVEN,
        "other/renamed.txt": "1\t2\ttoad\n",
        "notes.txt": "Recorded in May",
    }
    dataset = read_dataset(make(tmp_path, texts))
    assert dataset.classes == ("owl", "toad")
    assert [clip.labels for clip in dataset.clips] == [("toad",), (), ("owl", "toad")]
    assert len({clip.group for clip in dataset.clips}) == 2
    assert [path.stem for path in dataset.unmarked] == ["d", "b", "e"]
    assert [clip.start_s for clip in dataset.unlabelled] == [5]
    assert "'renamed.txt'" in dataset.notes[0]
    assert "no annotation file: 'frogs/c.wav'." in dataset.notes[1]


def test_test_recordings_stay_out_of_training(tmp_path):
    make(tmp_path, {f"{name}.wav": "" for name in ("train/a", "test/b", "test/c")})
    make(tmp_path, {"train/a.txt": "1\t2\tx", "test/b.txt": "1\t2\tx", "test/c.txt": ""})
    dataset = read_dataset(tmp_path)
    assert [clip.split for clip in dataset.clips] == ["test", "train"]
    assert (dataset.unmarked, dataset.unmarked_test) == ((), (tmp_path / "test/c.wav",))


def test_points_and_marks_without_text(tmp_path):
    make(tmp_path, {"a.wav": "", "a.txt": "-0.1\t1\n7.5\t7.5\t\n"})
    assert marks(tmp_path) == [("a.wav", 0, 1, "event"), ("a.wav", 7, 8, "event")]
    make(tmp_path, {"a.txt": "0.200000\tdoor\n"})
    assert marks(tmp_path) == [("a.wav", 0, 1, "door")]


def test_a_raven_table_over_several_files(tmp_path):
    table = (
        "Begin Time (s)\tEnd Time (s)\tBegin Path\tFile Offset (s)\tAnnotation\n"
        '4.0\t5.5\tsite/a.wav\t4.0\t"chip" call\n72.0\t73.0\tsite/b.wav\t12.0\trooster\n'
    )
    make(tmp_path, {"site/a.wav": "", "site/b.wav": "", "night.txt": table})
    assert marks(tmp_path) == [("a.wav", 4, 5.5, '"chip" call'), ("b.wav", 12, 13, "rooster")]
    make(tmp_path, {"night.txt": table.replace("File Offset", "Delta Time")})
    with pytest.raises(DataError, match="File Offset"):
        read_dataset(tmp_path)


def test_absolute_raven_paths_name_the_listed_recordings(tmp_path, monkeypatch):
    table = f"Begin Time (s)\tEnd Time (s)\tBegin Path\n1\t2\t{tmp_path / 'test/a.wav'}\n"
    monkeypatch.chdir(make(tmp_path, {"test/a.wav": "", "train/b.wav": "", "night.txt": table}))
    assert [(c.path, c.split) for c in read_dataset(Path()).clips] == [(Path("test/a.wav"), "test")]


def test_detections_saved_elsewhere(tmp_path, monkeypatch):
    table = "filename\tonset\toffset\tevent_label\nnight/a.wav\t1\t2\tdog\nnight/b.wav\n"
    monkeypatch.chdir(make(tmp_path, {"night/a.wav": "", "night/b.wav": "", "x/y/e.tsv": table}))
    dataset = read_dataset(Path("x/y/e.tsv"))
    assert [clip.path for clip in dataset.clips] == [Path("night/a.wav")]
    assert dataset.unmarked == (Path("night/b.wav"),)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1\t2\tdog\nabc\t4\tcat\n", "line 2: 'abc"),
        ("1\tx\tdog\n3\t4\tcat\n", "line 1: "),
        ("n/a\t2\tdog\n3\t4\tcat\n", "line 1: 'n/a"),
        ("3\t2\tdog\n", "line 1: ends at 2 s"),
        (f"{RAVEN}\tSex\tCall\n1\tW\t1\t1\t2\t0\tm\tsong\n", "'Sex', 'Call' could each"),
    ],
)
def test_unusable_annotations(tmp_path, text, cause):
    with pytest.raises(DataError, match=cause):
        read_dataset(make(tmp_path, {"a.wav": "", "a.txt": text}))


def test_times():
    spellings = ["1234.5", "1234,5", "1,234.5", "1.234,5", "1 234,5", "20:34.5", "1.2345E+03"]
    assert {parse_seconds(cell) for cell in [*spellings, "0:20:34,5", "1234.5 s"]} == {1234.5}
    assert {parse_seconds(cell) for cell in ["", "inf", "1e999", "-1", "1_0", "1.2.3"]} == {None}


HEADERS = st.sampled_from(
    [
        "",
        "path\tlabel\tgroup\tsplit",
        "path\tstart\tend\tlabel",
        "Begin Time (s)\tEnd Time (s)\tBegin Path\tFile Offset (s)\tAnnotation",
        "filename\tfold\tcategory\tsrc_file",
        "filename\tscene_label\tidentifier\tsource_label",
    ]
)
AWKWARD = ["a.wav", "1", "2,5", "-1", "", '"', "..", "/", "C:", "\0", "x" * 300, "test", "٣", "²"]
CELLS = st.sampled_from(AWKWARD) | st.text(max_size=5)


@settings(max_examples=200)
@given(
    name=st.sampled_from(["labels.csv", "a.txt"]),
    header=HEADERS,
    rows=st.lists(st.lists(CELLS, max_size=5).map("\t".join), max_size=4),
    sound_row=st.sampled_from(["", "a.wav\t1\t2\ttest", "1\t2\ta.wav\t1\tdog", "1\t2\tdog"]),
    separator=st.sampled_from("\t,;"),
    tail=st.just(b"") | st.binary(max_size=4),
)
def test_only_our_own_errors_escape(
    tmp_path_factory, name, header, rows, sound_row, separator, tail
):
    folder = make(tmp_path_factory.getbasetemp() / f"fuzz-{name}", {"a.wav": ""})
    text = "\n".join([header, sound_row, *rows]).replace("\t", separator)
    (folder / name).write_bytes(text.encode() + tail)
    with contextlib.suppress(DataError):
        for clip in read_dataset(folder).clips:
            assert clip.start_s is None or 0 <= clip.start_s < clip.end_s


def test_a_table_says_which_marks_beside_its_recordings_it_replaces(tmp_path):
    files = {"a.wav": "", "a.txt": "1\t2\tdog\n", "b.wav": "", "b.txt": "Windy, by the pond"}
    make(tmp_path, files | {"review.csv": "path,start,end,label\na.wav,4,5,dog\nb.wav,1,2,dog\n"})
    assert marks(tmp_path / "review.csv") == [("a.wav", 4, 5, "dog"), ("b.wav", 1, 2, "dog")]
    assert read_dataset(tmp_path / "review.csv").notes == (
        "Only the marks in review.csv are used, and not those in 'a.txt'.",
    )
