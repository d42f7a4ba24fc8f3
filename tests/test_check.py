import json
import shutil

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

import ossicle
from ossicle.cli.app import app
from ossicle.data.layouts import read_dataset
from ossicle.errors import SettingsError
from ossicle.presets import load_settings
from ossicle.progress import Note
from ossicle.workflows.plan import Plan


def record(folder, name, *, seconds=0.5, rate=16_000, level=0.1, count=5):
    (folder / name).mkdir(exist_ok=True)
    for index in range(count):
        random = np.random.default_rng([index, *name.encode()])
        samples = random.normal(0, level, round(seconds * (1 + index / 20) * rate)).clip(-1, 1)
        soundfile.write(folder / name / f"{name}{index}.wav", samples, rate)


@pytest.fixture
def data(tmp_path):
    for name in ("cat", "dog", "owl"):
        record(tmp_path, name)
    return tmp_path


def found(folder):
    return {finding.kind: finding for finding in ossicle.check_data(folder).findings}


def test_sound_data_is_counted_and_passes(data):
    result = ossicle.check_data(data)
    assert result.findings == ()
    cat = result.classes["cat"]
    assert (result.clips, cat.clips, cat.recordings, cat.rates_hz) == (15, 5, 5, (16_000,))
    assert (cat.seconds, cat.shortest_s, cat.longest_s) == pytest.approx((2.75, 0.5, 0.6))


def test_bad_files_are_named(data):
    (data / "cat" / "broken.wav").write_bytes(b"no sound")
    for name in ("cat", "dog"):
        soundfile.write(data / name / "silent.wav", np.zeros(8000), 16_000)
    record(data, "owl", level=2, count=1)
    findings = found(data)
    assert {kind: (each.serious, each.paths) for kind, each in findings.items()} == {
        "unreadable": (True, (str(data / "cat" / "broken.wav"),)),
        "silent": (True, (str(data / "cat" / "silent.wav"), str(data / "dog" / "silent.wav"))),
        "clipped": (False, (str(data / "owl" / "owl0.wav"),)),
    }


def test_silent_background_of_another_length_is_no_fault(data):
    record(data, "background", level=0, seconds=3)
    assert found(data) == {}


def test_copies_are_found_in_any_lossless_format(data):
    shutil.copy(data / "cat" / "cat0.wav", data / "cat" / "again.wav")
    soundfile.write(
        data / "owl" / "x.flac", *soundfile.read(data / "dog" / "dog1.wav", dtype="int16")
    )
    findings = found(data)
    assert not findings["duplicate"].serious
    assert findings["conflict"].serious
    assert findings["conflict"].paths == (
        str(data / "dog" / "dog1.wav"),
        str(data / "owl" / "x.flac"),
    )


@pytest.mark.parametrize(
    ("kind", "change"),
    [("sample_rate", {"rate": 8000}), ("length", {"seconds": 2}), ("length", {"seconds": 0.1})],
)
def test_a_class_that_gives_itself_away_is_serious(data, kind, change):
    record(data, "dog", **change)
    (finding,) = found(data).values()
    assert (finding.kind, finding.serious) == (kind, True)
    assert "'dog'" in finding.text


def test_differences_within_every_class_are_no_fault(data):
    for name in ("cat", "dog", "owl"):
        record(data, name, rate=8000, seconds=2, count=2)
    assert found(data) == {}


def test_clips_cut_from_one_recording_count_as_one(data):
    for index, path in enumerate(sorted((data / "owl").iterdir())):
        path.rename(path.with_name(f"night_{index}.00s-{index + 1}.00s.wav"))
    assert ossicle.check_data(data).classes["owl"].recordings == 1
    assert "'owl'" in found(data)["few"].text


@pytest.mark.parametrize(
    ("column", "sides", "named"), [("split", ("train", "test"), 1), ("fold", "12", 2)]
)
def test_a_given_split_that_divides_a_group_is_serious(data, column, sides, named):
    paths = sorted(data.glob("*/*.wav"))

    def check(second_group):
        groups = ["pump", second_group, *range(13)]
        rows = [f"{p},{p.parent.name},{groups[i]},{sides[i % 2]}\n" for i, p in enumerate(paths)]
        (data / "labels.csv").write_text(f"path,label,group,{column}\n" + "".join(rows))
        return found(data).get("leak")

    assert check("fan") is None
    leak = check("pump")
    assert (leak.serious, leak.paths) == (True, tuple(map(str, paths[:named])))
    assert "'pump'" in leak.text


def test_arrays_are_neither_silent_nor_of_a_rate(tmp_path):
    for index in range(10):
        (tmp_path / "ab"[index % 2]).mkdir(exist_ok=True)
        frames = np.random.default_rng(index).normal(size=(40, 100))
        np.save(tmp_path / "ab"[index % 2] / f"{index}.npy", frames)
    result = ossicle.check_data(tmp_path)
    assert (result.findings, result.classes["a"].median_s) == ((), 2)


def test_training_warns_of_the_serious_findings_alone(data):
    record(data, "dog", rate=8000)
    record(data, "owl", level=2, count=1)
    notes = []
    Plan(
        read_dataset(data),
        load_settings(),
        background=None,
        keep_model=True,
        jobs=1,
        progress=notes.append,
    )
    findings = found(data)
    assert Note(findings["sample_rate"].text, warning=True) in notes
    assert Note(findings["clipped"].text, warning=True) not in notes


def test_the_command_fails_only_for_unreadable_files(data):
    done = CliRunner().invoke(app, ["data", "check", str(data)])
    assert (done.exit_code, done.stdout.splitlines()[-1]) == (0, "Nothing is amiss.")
    (data / "cat" / "broken.wav").write_bytes(b"no sound")
    done = CliRunner().invoke(app, ["data", "check", str(data), "--format", "json"])
    assert done.exit_code == 1
    assert "broken.wav" in json.loads(done.stdout)["failures"][0]


def test_fetch_lists_the_sets_for_a_wrong_name(tmp_path):
    done = CliRunner().invoke(app, ["data", "fetch", "nothing", "-o", str(tmp_path)])
    assert isinstance(done.exception, SettingsError)
    assert "esc50" in str(done.exception)
