"""`export`: the waveform graph gives what `predict` gives, in ONNX Runtime and in JavaScript."""

import functools
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import soundfile
import soxr
import torch
from helpers import beep, cli
from msgspec.structs import replace

import ossicle
from ossicle.audio.frontend import spectrogram
from ossicle.errors import ModelError, OutputError
from ossicle.nn.network import SoundNetwork
from ossicle.presets import load_settings
from ossicle.runtime.modelfile import Calibration
from ossicle.training.fit import _export
from ossicle.training.onnxfile import stamp

WEB = Path(__file__).parent / "web"
SMALL = {"width": 0.125, "bands": 21, "span_s": 0.5}
# The preset, changes to it, classes, outputs, and whether it is multi-label.
KINDS = {
    "default": ("default", {}, 3, 4, False),
    "multi-label": ("default", {}, 3, 4, True),
    "multi-label with no background": ("default", {}, 3, 3, True),
    "one class": ("default", {}, 1, 2, False),
    "odd FFT size": ("default", {"fft_samples": 375, "mute_above_hz": 4000}, 3, 4, False),
    "no background, whole steps": ("ssrp-t", {}, 3, 3, False),
    "pyramid with pre-emphasis": ("fps-l1", {"grids": [1, 2]}, 3, 3, False),
}


def clip(samples, rate):
    """Noise under a tone that comes and goes, on a drifting offset."""
    rng = np.random.default_rng(samples)
    tone = beep(rng, rng.uniform(200, 3000), samples / rate, rate)
    gate = np.sin(np.arange(samples) / rate * rng.uniform(2, 9)) > 0
    offset = np.linspace(*rng.normal(0, 0.02, 2), samples)
    return (tone * gate + rng.normal(offset, 10 ** rng.uniform(-3, -1))).astype(np.float32)


@functools.cache
def random_model(kind):
    preset, changes, classes, outputs, multi_label = KINDS[kind]
    settings = load_settings(preset, SMALL | changes)
    frontend = settings.frontend
    torch.manual_seed(0)
    network, rate = SoundNetwork(settings, outputs=outputs), frontend.sample_rate_hz
    heard = [spectrogram(clip(2 * rate + n, rate), rate, frontend)[:32] for n in range(8)]
    for module in network.modules():
        module.momentum = 1  # real statistics keep the input alive through every layer
    network(torch.from_numpy(np.stack(heard)))
    content, _, info = _export(
        network.eval(), settings, tuple("abc"[:classes]), multi_label=multi_label
    )
    return onnx.load_from_string(content), info


def exported(model, folder):
    done = ossicle.export(model, output=folder / "frogs.onnx", waveform=True)
    onnx.checker.check_model(done.path, full_check=True)
    session = onnxruntime.InferenceSession(done.path)
    return lambda samples: session.run(None, {"samples": samples})


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_model_at_any_length(kind, tmp_path):
    graph, info = random_model(kind)
    rate, hop = info.frontend.sample_rate_hz, info.frontend.hop_samples
    span = info.span_steps * info.stride_frames * hop
    lengths = [1, 15, 16, hop - 1, hop, span - 1, span, span + hop, 3 * span // 2, 9 * span + 77]
    clips, verdicts = [clip(length, rate) for length in lengths], set()
    for number, threshold in enumerate([0, 0.1, 0.2, 0.35, 0.5, 1]):
        thresholds = tuple(threshold ** (1 + i / 4) for i in range(len(info.classes)))
        calibration = Calibration(temperature=0.4, background_offset=0.7, thresholds=thresholds)
        path = tmp_path / f"{number}.onnx"
        path.write_bytes(stamp(graph, replace(info, calibration=calibration)))
        model, run = ossicle.load(path), exported(path, tmp_path / str(number))
        for samples in clips[number % 2 :: 2]:
            expected = model.predict(samples, rate)
            scores, named, classes, sample_rate = run(samples)
            assert scores == pytest.approx([expected.scores[name] for name in classes], abs=1e-4)
            assert (set(classes[named]), sample_rate) == (set(expected.labels), rate)
            verdicts.add(expected.label is None)
    assert verdicts == {True, False}


@pytest.fixture(scope="module")
def real_clips(real_data, tiny_run, sounds):
    """Samples at the model's rate, and what `predict` makes of them."""
    model = ossicle.load(sounds.model)
    rate = model.info.frontend.sample_rate_hz
    files = [*sorted(real_data.glob("esc10/*/*.ogg"))[::20], *sorted(sounds.new.iterdir())]
    decoded = (soundfile.read(file, dtype="float32", always_2d=True) for file in files)
    clips = [soxr.resample(samples.mean(1), source_hz, rate) for samples, source_hz in decoded]
    clips += [np.concatenate(clips[-9:]), clips[-1] / 10 + 0.05, np.zeros(rate, np.float32)]
    return rate, [(samples, model.predict(samples, rate)) for samples in clips]


def test_real_clips_in_onnx_runtime(real_clips, sounds, tmp_path):
    run = exported(sounds.model, tmp_path)
    for samples, expected in real_clips[1]:
        scores, named, classes, _ = run(samples)
        assert dict(zip(classes, scores, strict=True)) == pytest.approx(expected.scores, abs=1e-3)
        assert tuple(classes[named]) == expected.labels


@pytest.mark.skipif(not (WEB / "node_modules").exists(), reason="needs `npm install` in tests/web")
def test_the_manuals_javascript_on_real_clips(real_clips, sounds, tmp_path):
    rate, clips = real_clips
    manual = (Path(__file__).parents[1] / "docs" / "deploy.md").read_text(encoding="utf-8")
    (tmp_path / "example.js").write_text(re.search(r"```js\n(.*?)```", manual, re.DOTALL)[1])
    for name in ("package.json", "score.js"):
        shutil.copy(WEB / name, tmp_path)
    (tmp_path / "node_modules").symlink_to(WEB / "node_modules")
    ossicle.export(sounds.model, output=tmp_path / "frogs.onnx", waveform=True)
    for number, (samples, _) in enumerate(clips):
        samples.tofile(tmp_path / str(number))
    words = ["node", "score.js", *map(str, range(len(clips)))]
    result = json.loads(subprocess.check_output(words, cwd=tmp_path))
    assert result["sampleRate"] == rate
    for rows, (_, expected) in zip(result["clips"], clips, strict=True):
        scores = {row["label"]: row["score"] for row in rows}
        assert scores == pytest.approx(expected.scores, abs=1e-3)
        assert tuple(row["label"] for row in rows if row["named"]) == expected.labels


def test_plain_export_is_the_model_file(tiny_run, sounds, tmp_path):
    done = cli("export", "--model", sounds.model, "-o", tmp_path / "new" / "frogs.onnx")
    assert (done.returncode, done.stdout) == (0, "")
    assert (tmp_path / "new/frogs.onnx").read_bytes() == (sounds.model / "model.onnx").read_bytes()


def test_a_waveform_graph_needs_no_torch(tiny_run, sounds, tmp_path):
    script = (
        "import sys, ossicle; sys.modules['torch'] = None;"
        "ossicle.export(sys.argv[1], output=sys.argv[2], waveform=True)"
    )
    subprocess.run([sys.executable, "-c", script, sounds.model, tmp_path / "w.onnx"], check=True)
    assert [port.name for port in onnx.load(tmp_path / "w.onnx").graph.input] == ["samples"]


def test_overwrite_replaces_only_an_export(tiny_run, sounds, tmp_path):
    run = shutil.copytree(sounds.model, tmp_path / "run")
    earlier = ossicle.export(run, output=tmp_path / "a.onnx").path
    foreign = onnx.load(earlier)
    del foreign.metadata_props[:]
    onnx.save(foreign, tmp_path / "b.onnx")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    for model, output, overwrite, cause in [
        (run, earlier, False, "--overwrite"),
        (earlier, earlier, True, "would be lost"),
        (earlier, run / "model.onnx", True, "would be lost"),
        (run, run / "run.json", True, "not a model that Ossicle wrote"),
        (run, tmp_path / "b.onnx", True, "not a model that Ossicle wrote"),
        (run, run, True, "not a file"),
    ]:
        with pytest.raises(OutputError, match=cause):
            ossicle.export(model, output=output, waveform=True, overwrite=overwrite)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before
    for waveform in (True, False):
        ossicle.export(run, output=earlier, waveform=waveform, overwrite=True)
        assert (earlier.read_bytes() != before[earlier]) == waveform


def test_a_model_of_saved_features_has_no_waveform_graph(tmp_path):
    graph, info = random_model("default")
    path = tmp_path / "model.onnx"
    path.write_bytes(stamp(graph, replace(info, frontend=replace(info.frontend, arrays=True))))
    with pytest.raises(ModelError, match="without --waveform"):
        ossicle.export(path, output=tmp_path / "w.onnx", waveform=True)
    assert list(tmp_path.iterdir()) == [path]
