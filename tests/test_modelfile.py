"""Models that must be refused, and one that must always open."""

import contextlib
import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ossicle
from ossicle.errors import ModelError, OssicleError
from ossicle.runtime.runfolder import read_record


@pytest.fixture(scope="module")
def content(sounds, tiny_run):
    return (sounds.model / "model.onnx").read_bytes()


def with_metadata(content, changes):
    model = onnx.load_from_string(content)
    metadata = {entry.key: entry.value for entry in model.metadata_props} | changes
    onnx.helper.set_model_props(model, {key: text for key, text in metadata.items() if text})
    return model.SerializeToString()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda content: content[: len(content) // 2], "cut short"),
        (lambda content: b"", "cut short"),
        (lambda content: with_metadata(content, {"ossicle.format": ""}), "not Ossicle's"),
        (lambda content: with_metadata(content, {"ossicle.format": "2"}), "Upgrade"),
        (lambda content: with_metadata(content, {"ossicle.model": "{"}), "metadata"),
    ],
)
def test_other_files_are_refused(content, tmp_path, spoil, message):
    (tmp_path / "model.onnx").write_bytes(spoil(content))
    with pytest.raises(ModelError, match=message):
        ossicle.load(tmp_path)


def test_loading_reads_no_other_file(content, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(onnx.load_from_string(content), "model.onnx", save_as_external_data=True)
    assert len(list(tmp_path.iterdir())) == 2
    with pytest.raises(ModelError):
        ossicle.load("model.onnx")


@given(data=st.data())
def test_any_metadata_gives_an_answer_or_our_own_error(content, tmp_path_factory, data):
    [text] = [e.value for e in onnx.load_from_string(content).metadata_props if "model" in e.key]
    info = json.loads(text)
    section = data.draw(st.sampled_from([info, info["frontend"], info["calibration"]]))
    numbers = st.integers(-2, 10**12) | st.integers(0, 600) | st.floats() | st.booleans()
    values = numbers | st.none() | st.text(max_size=3) | st.lists(numbers | st.text(), max_size=3)
    section[data.draw(st.sampled_from(sorted(section)))] = data.draw(values)
    path = tmp_path_factory.getbasetemp() / "fuzzed.onnx"
    path.write_bytes(with_metadata(content, {"ossicle.model": json.dumps(info)}))
    with contextlib.suppress(OssicleError):
        assert 0 <= ossicle.load(path).predict(np.zeros(8000), 16_000).score <= 1


def test_a_run_folder_of_format_1_opens_whole(sounds, tmp_path):
    folder, t = Path(__file__).parent / "format-1", np.arange(24_000) / 16_000
    beeps = 0.2 * np.sin(2 * np.pi * 1000 * t) * (t * 3 % 1 < 0.6)
    said = ossicle.load(folder).predict(beeps + 0.01 * np.sin(2 * np.pi * 3000 * t**2), 16_000)
    then = {"alarm": 0.5324, "chirp": 0.0008, "engine": 0.1644, "knock": 0.3023}
    assert (said.label, said.scores) == (None, pytest.approx(then, abs=0.002))
    assert len(read_record(folder).trained_on) == 80
    ossicle.explain(sounds.new / "alarm.wav", folder, tmp_path / "a.png", view="gradcam")
    assert (tmp_path / "a.png").exists()


def test_the_bundled_model_knows_its_clips_and_credits_them(real_data):
    model = ossicle.load()
    assert model.predict(min((real_data / "esc10/009 - Rooster").iterdir())).label == "rooster"
    assert model.predict(np.zeros(16_000), 16_000).label is None
    assert "Piczak" in model.info.credits
    assert ossicle.evaluate(real_data / "esc10").left_out == 400


def test_the_default_model_is_small():
    about = ossicle.info(preset="default", classes=10)
    assert about.weight_bytes <= 128_000
    assert about.file_bytes < 160_000
    assert about.macs_per_second <= 8e6
