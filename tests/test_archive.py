import contextlib
import csv
import io
import json
import os
import random
import time
from pathlib import Path

import pytest
import soundfile
from helpers import RATE, on_a_full_disk, save
from planting import start, tone_model, tones
from typer.testing import CliRunner

import ossicle
from ossicle.cli.app import app
from ossicle.data.groups import recording_name
from ossicle.data.layouts import read_dataset
from ossicle.errors import OutputError, SettingsError
from ossicle.workflows import spread

PLANTED = {
    "north/a.wav": [("low", 1, 2), ("high", 8, 9)],
    "north/quiet.wav": [],
    "south/a.wav": [("middle", 4, 5)],
}
HOSTILE = ("=1+1", "../up\tand\nout", "[red]\x1b[2J")
posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals, limits or file names")


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tone_model("model.onnx")
    for name, planted in PLANTED.items():
        save(Path("site", name), tones(12, planted))


def detect(paths="site", model="model.onnx", **options):
    return list(ossicle.detect_files(paths, model, **options))


def run(*words):
    return CliRunner().invoke(app, [*words, "-m", "model.onnx"], catch_exceptions=False)


def rows(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def copies(count):
    for number in range(count):
        os.link(f"site/{list(PLANTED)[number % 3]}", f"site/{number:03}.wav")


def marks(data):
    clips = read_dataset(Path(data)).clips
    return sorted((c.path.resolve(), c.start_s, c.end_s, *c.labels) for c in clips)


def events(results):
    found = (event for done in results for event in done.events)
    return sorted((Path(e.path).resolve(), e.start, e.end, e.label) for e in found)


@pytest.mark.parametrize(("command", "name"), [("detect", "events"), ("predict", "predictions")])
def test_a_closing_slash_asks_for_a_folder(command, name):
    assert run(command, "site", "-o", "new/").exit_code == 0
    assert len(rows(f"new/{name}.csv")) == len(rows(f"new/{name}.status.csv")) == 3


def test_a_file_in_the_way_of_the_output_is_named():
    Path("new").write_text("mine")
    with pytest.raises(OutputError, match=r"^new: is a file"):
        run("detect", "site", "-o", "new/")
    with pytest.raises(OutputError, match="new: is a file"):
        run("detect", "site", "--clips", "new")
    assert Path("new").read_text() == "mine"


def test_predict_goes_on_past_bad_files_and_says_so_in_its_status():
    Path("site/broken.wav").write_text("not sound")
    Path("empty").mkdir()
    result = run("predict", "site", "gone.wav", "empty", "site/south/a.wav", "--format", "jsonl")
    assert result.exit_code == 1
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert [Path(line["path"]).as_posix() for line in lines] == [f"site/{n}" for n in PLANTED]
    assert [line["label"] for line in lines][1:] == [None, "middle"]
    assert sum(lines[2]["scores"].values()) == pytest.approx(1)
    assert [line.split(": ")[1] for line in result.stderr.splitlines()] == [
        "empty",
        str(Path("site/broken.wav")),
        "gone.wav",
    ]


def test_predict_formats():
    result = run("predict", "site/north/quiet.wav", "--format", "csv")
    assert result.exit_code == 0
    (row,) = csv.DictReader(io.StringIO(result.stdout))
    assert (list(row), row["label"]) == (["path", "label", "score"], "")
    assert "(unknown)" in run("predict", "site").stdout
    assert "(unknown)" not in run("predict", "site", "--threshold", "0").stdout


def test_the_status_table_tells_no_events_from_not_read():
    Path("site/broken.wav").write_text("not sound")
    assert run("detect", "site", "-o", "out.csv").exit_code == 1
    status = [(row["status"], row["seconds"], row["rows"]) for row in rows("out.status.csv")]
    assert status == [("failed", "0.0", "0"), *(("ok", "12.0", count) for count in "201")]


@pytest.mark.parametrize(
    ("output", "form"), [("out.csv", None), ("out/events.tsv", "dcase"), ("out.txt", "raven")]
)
def test_a_table_of_events_is_training_data(output, form):
    found = events(detect(output=output, format=form))
    assert len(found) == 3
    assert marks(output) == found


@pytest.mark.parametrize("form", ["audacity", "raven"])
def test_files_for_each_recording_mirror_the_input_and_are_training_data(form):
    found = events(detect(output="out", format=form))
    written = sorted(path.relative_to("out") for path in Path("out").rglob("*.txt"))
    assert [path.as_posix().split(".")[0] + ".wav" for path in written] == list(PLANTED)
    for path in written:
        ("out" / path).rename("site" / path)
    assert marks("site") == found
    assert [path.name for path in read_dataset(Path("site")).unmarked] == ["quiet.wav"]


def test_raven_times_run_on_across_files():
    table = list(
        csv.DictReader(
            run("detect", "site", "--format", "raven").stdout.splitlines(), delimiter="\t"
        )
    )
    assert [row["Selection"] for row in table] == ["1", "2", "3"]
    assert float(table[2]["Begin Time (s)"]) == pytest.approx(
        24 + float(table[2]["File Offset (s)"])
    )


def test_recordings_of_one_stem_keep_apart():
    save(Path("site/south/A.flac"), tones(5))
    detect("site/south", output="out", format="audacity")
    assert {path.name for path in Path("out").glob("*.txt")} == {"a.wav.txt", "A.flac.txt"}


def test_clips_hold_their_events_and_are_training_data():
    results = detect(clips="clips")
    clips = read_dataset(Path("clips")).clips
    assert sorted((*clip.labels, clip.path.parent.name) for clip in clips) == [
        ("high", "north"),
        ("low", "north"),
        ("middle", "south"),
    ]
    assert {recording_name(clip.path.stem) for clip in clips} == {"a"}
    whole = soundfile.read("site/north/a.wav")[0]
    for event in results[0].events:
        (path,) = Path("clips", event.label).rglob("*.wav")
        cut = whole[round((event.start - 0.25) * RATE) : round((event.end + 0.25) * RATE)]
        assert soundfile.read(path)[0] == pytest.approx(cut, abs=1e-3)
    with pytest.raises(OutputError, match="--overwrite"):
        detect(clips="clips")
    with pytest.raises(OutputError, match="inside the input"):
        detect(clips="site/clips")


@posix
def test_names_stay_text():
    tone_model("model.onnx", names=HOSTILE)
    Path("site").rename("=site\n")
    found = events(detect("=site\n", output="out.csv", clips="clips"))
    assert {row["path"][:2] for row in rows("out.csv")} == {"'="}
    assert {row["label"] for row in rows("out.csv")} == {"'=1+1", *HOSTILE[1:]}
    assert marks("out.csv") == found
    assert len(list(Path("clips").glob("[!.]*/*/*.wav"))) == 3
    Path("clips/50%25 a%20b").mkdir()
    os.link("=site\n/south/a.wav", "clips/50%25 a%20b/a.wav")
    assert set(read_dataset(Path("clips")).classes) == {*HOSTILE, "50%25 a%20b"}
    table = run("detect", "=site\n").stdout
    assert len(table.splitlines()) == 4
    assert "\x1b" not in table
    for form, cells in [("audacity", [3]), ("raven", [11, 11])]:
        lines = run("detect", "=site\n/south", "--format", form).stdout.splitlines()
        assert [len(line.split("\t")) for line in lines] == cells


@pytest.mark.parametrize("options", [{"output": "out.csv"}, {"output": "out", "format": "raven"}])
def test_earlier_output_needs_overwrite_and_resume_needs_the_same_job(options):
    detect(**options)
    before = contents()
    with pytest.raises(OutputError, match="--overwrite"):
        detect(**options)
    with pytest.raises(OutputError, match="other settings"):
        detect(**options, resume=True, threshold=0.9)
    with pytest.raises(OutputError, match=r"left the input|other settings"):
        detect("site/north", **options, resume=True)
    assert detect(**options, resume=True) == []
    assert len(detect(**options, overwrite=True)) == 3
    assert {p: c for p, c in contents().items() if p.suffix != ".ossicle"}.items() <= before.items()
    save(Path("site/south/a.wav"), tones(3))
    with pytest.raises(OutputError, match="changed"):
        detect(**options, resume=True)


def test_overwriting_replaces_a_recordings_marks_only_when_it_gets_there():
    options = {"output": "out", "format": "audacity"}
    detect(**options)
    Path("out/south/a.txt").write_text("corrected")
    with contextlib.closing(
        ossicle.detect_files("site", "model.onnx", **options, overwrite=True)
    ) as results:
        next(results)
    assert Path("out/south/a.txt").read_text() == "corrected"
    assert len(detect(**options, resume=True)) == 2
    assert "middle" in Path("out/south/a.txt").read_text()


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (("site", "out"), ("site/south/a.wav", "out/south/a.txt")),
        (("site/south/a.wav", "out/south/a.txt"), ("site", "out")),
        (("site", "out"), ("site/south", "out/south")),
    ],
)
def test_overwrite_knows_a_file_that_another_form_of_the_command_wrote(first, second):
    detect(first[0], output=first[1], format="audacity")
    Path("out/south/a.txt").write_text("corrected")
    with pytest.raises(OutputError, match="perhaps corrections"):
        detect(second[0], output=second[1], format="audacity")
    detect(second[0], output=second[1], format="audacity", overwrite=True)
    assert "middle" in Path("out/south/a.txt").read_text()


def test_deleted_results_are_made_again_without_a_flag():
    detect(output="out.csv")
    Path("out.csv").unlink()
    detect(output="out.csv")
    assert len(rows("out.csv")) == 3


def test_nothing_of_the_users_is_replaced():
    Path("site/south/a.txt").write_text("1\t2\tmine\n")
    before = contents()
    for output in ("site/south/a.wav", "model.onnx", "site/south/a.txt"):
        with pytest.raises(OutputError):
            detect(output=output, overwrite=True)
    with pytest.raises(OutputError, match="not written by Ossicle"):
        detect(output="site", format="audacity", overwrite=True)
    with pytest.raises(SettingsError, match="one recording"):
        detect(output="all.txt", format="audacity")
    assert contents() == before


@pytest.mark.parametrize("edit", [lambda t: t.replace("low", "owl"), lambda t: t + "a,1,2,owl,\n"])
def test_resume_leaves_corrections_alone(edit):
    detect(output="out.csv")
    Path("out.csv").write_text(edited := edit(Path("out.csv").read_text()))
    with pytest.raises(OutputError, match="edited"):
        detect(output="out.csv", resume=True)
    assert Path("out.csv").read_text() == edited


def test_resume_retries_failures_and_takes_new_files():
    Path("site/late.wav").write_text("still being copied")
    detect(output="out.csv")
    save(Path("site/late.wav"), tones(5, [("low", 1, 2)]))
    save(Path("site/new.wav"), tones(5))
    assert [Path(done.path).stem for done in detect(output="out.csv", resume=True)] == [
        "late",
        "new",
    ]
    assert len(rows("out.csv")) == 4
    assert [row["status"] for row in rows("out.status.csv")] == ["ok"] * 5


def test_resume_mends_a_row_that_was_cut_short():
    detect(output="out.csv")
    whole = Path("out.csv").read_bytes()
    Path("out.csv").write_bytes(whole[:-9])
    assert len(detect(output="out.csv", resume=True)) == 1
    assert Path("out.csv").read_bytes() == whole


def wait_for(process, ready):
    while not ready():
        assert process.poll() is None, process.communicate()
        time.sleep(0.005)


def has_lines(path, count):
    return lambda: Path(path).exists() and Path(path).read_bytes().count(b"\n") > count


@pytest.mark.parametrize("form", ["csv", "audacity"])
def test_a_killed_run_neither_repeats_nor_loses_a_file(form):
    copies(240)
    name = "out.csv" if form == "csv" else "out"
    detect(output=f"whole/{name}", format=form)
    status = "killed/out.status.csv" if form == "csv" else "killed/out/status.csv"
    words = ("detect", "site", "-m", "model.onnx", "-o", f"killed/{name}", "--format", form)
    for lines in sorted(random.Random(0).sample(range(1, 120), 2)):
        with start(*words, "--resume") as process:
            wait_for(process, has_lines(status, lines))
            process.kill()
    assert 0 < len(detect(output=f"killed/{name}", format=form, resume=True)) < 243
    for path, content in contents("whole").items():
        assert Path("killed", *path.parts[1:]).read_bytes() == content or path.name[0] == "."


def test_a_full_disk_gets_one_line_and_the_run_can_go_on():
    copies(30)
    detect(output="whole.csv")
    before, words = contents(), ("detect", "site", "-m", "model.onnx", "-o")
    assert "Free some space" in on_a_full_disk(64, *words, "whole.csv", "--overwrite")
    assert contents() == before
    assert "--resume" in on_a_full_disk(3000, *words, "out.csv")
    assert 0 < len(detect(output="out.csv", resume=True)) < 33
    assert Path("out.csv").read_bytes() == Path("whole.csv").read_bytes()


def test_a_reader_that_stops_early_gets_no_complaint():
    copies(600)
    with start("predict", "site", "-m", "model.onnx", "--format", "jsonl") as process:
        assert process.stdout.readline().startswith(b'{"path"')
        process.stdout.close()
        assert process.stderr.read() == b""


def test_processes_give_the_results_of_threads(monkeypatch):
    copies(40)
    Path("site/broken.wav").write_text("not sound")
    expected = detect()
    monkeypatch.setattr(spread.parallel, "core_count", lambda jobs: 2)
    monkeypatch.setattr(spread, "_FILES_A_PROCESS", 1)
    monkeypatch.delattr(spread, "_on_threads")
    assert detect() == expected


def test_a_cluster_that_loses_a_worker_gives_the_local_results(cluster):
    copies(600)
    Path("site/broken.wav").write_text("not sound")
    detect(output="local.csv")
    results = ossicle.detect_files(
        "site", "model.onnx", output="far.csv", scheduler=cluster.address
    )
    for number, _ in enumerate(results):
        if number == 5:
            assert all(cluster.client.processing().values())
            cluster.doomed.kill()
    assert Path("far.csv").read_bytes() == Path("local.csv").read_bytes()
    assert Path("far.status.csv").read_bytes() == Path("local.status.csv").read_bytes()
