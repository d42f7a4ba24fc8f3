import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import soundfile
import torch
from msgspec.structs import replace
from PIL import Image
from typer.testing import CliRunner

import ossicle
from ossicle.cli.app import app
from ossicle.errors import AudioError, ModelError, OutputError, SettingsError
from ossicle.nn import views
from ossicle.nn.network import SoundNetwork
from ossicle.presets import load_settings
from ossicle.report.shading import band_ticks, shade
from ossicle.runtime.explain import explain, gather, has_evidence
from ossicle.runtime.graph import Graph
from ossicle.training.fit import untrained


@pytest.fixture(scope="module")
def model(sounds, tiny_run):
    return ossicle.load(sounds.model)


@pytest.fixture
def clip(sounds):
    return sorted(sounds.new.iterdir())[0]


def in_quiet(clip, before_s, after_s):
    samples, rate = soundfile.read(clip, dtype="float32")
    padded = np.pad(samples, (before_s * rate, after_s * rate))
    return padded + np.random.default_rng(0).normal(0, 1e-4, len(padded)), rate


def network_of(preset):
    torch.manual_seed(0)
    settings = load_settings(preset, {"width": 0.25})
    return SoundNetwork(settings, outputs=3).eval(), torch.randn(160, settings.frontend.bands)


@pytest.mark.parametrize("padding_s", [0, 9])
def test_shares_and_the_heads_bias_sum_to_the_logit(model, sounds, tiny_run, clip, padding_s):
    network = SoundNetwork(tiny_run.settings, outputs=len(model.classes) + 1).eval()
    network.load_state_dict(safetensors.torch.load_file(sounds.model / "weights.safetensors"))
    biases = network.head(torch.zeros(1, network.body.size))[0].tolist()
    samples, rate = in_quiet(clip, padding_s, padding_s)
    scores = model.predict(samples, rate).scores
    for label, bias in zip(model.classes, biases, strict=False):
        shown = model.explain(samples, rate, label=label)
        assert shown.values.sum() + bias == pytest.approx(shown.logit, abs=0.01)
        assert shown.bias == pytest.approx(bias, abs=0.01)
        assert shown.score == pytest.approx(scores[label])


def test_a_multi_label_model_is_explained_by_its_best_window(model, sounds, clip):
    graph = Graph((sounds.model / "model.onnx").read_bytes(), name=Path("copy"))
    graph.info = replace(graph.info, multi_label=True)
    short = model.explain(clip)
    frames = np.concatenate(list(model.frames(*in_quiet(clip, 9, 9))))
    assert explain(graph, frames, short.label).bias == pytest.approx(short.bias, abs=1e-3)


@pytest.mark.parametrize("view", ["evidence", "gradcam", "mask"])
def test_every_view_points_at_the_sound(model, clip, tmp_path, view):
    soundfile.write(tmp_path / "long.wav", *in_quiet(clip, 12, 5))
    label = model.predict(clip).label
    shown = ossicle.explain(tmp_path / "long.wav", model, label=label, view=view, start_s=3)
    peak_s = shown.start_s + shown.values.sum(0).argmax() * shown.step_s
    assert 11.7 < peak_s < 12.3 + soundfile.info(clip).duration


def test_masking_what_is_named_costs_far_more_than_masking_at_random(model, sounds):
    random, drops = np.random.default_rng(0), []
    for path in sorted(sounds.test.glob("*/*.wav"))[::4]:
        shown = model.explain(*in_quiet(path, 4, 4))
        frames, named = shown.frames, np.argsort(-shown.values.sum(0))
        step = np.round(np.arange(len(frames)) / model.info.stride_frames)[:, None]
        # The same mask, moved: scattered holes would cut any sound to pieces.
        for shift in (0, *random.integers(len(named), size=9)):
            places = (named[: len(named) // 10] + shift) % len(named)
            masked = np.where(np.isin(step, places), frames[9], frames)
            drops.append(shown.logit - explain(model.graph, masked, shown.label).logit)
    named_drop, *moved = np.reshape(drops, (-1, 10)).mean(0)
    assert named_drop > 3 * abs(np.mean(moved))


def test_grad_cam_under_average_pooling_is_the_class_activation_map():
    settings = load_settings("default", {"kind": "gap", "with_mean": False, "head_norm": False})
    torch.manual_seed(0)
    network, frames = SoundNetwork(settings, outputs=3).eval(), torch.randn(160, 64)
    trunk = network.body.trunk
    maps = trunk(network.standardise(frames[None]))[0]
    for output in range(3):
        expected = torch.einsum("c,cbt->tb", network.head.first.weight[output], maps).relu()
        cam = views.grad_cam(network, frames, output)
        torch.testing.assert_close(cam[:: trunk.stride, :: 64 // trunk.bands], expected)


@pytest.mark.parametrize("preset", ["default", "ssrp-b", "ssrp-t", "ssrp-d-ms"])
def test_a_mask_covers_all_that_its_channel_depends_on(preset):
    network, frames = network_of(preset)
    frames = frames.repeat(8, 1) + torch.randn(1280, 1)
    body = network.body
    pooled = body.pools[0](body.trunk(network.standardise(frames.requires_grad_()[None])))[0]
    channel = int(pooled.sum(1).argmax())
    (gradient,) = torch.autograd.grad(pooled[channel].sum(), frames)
    mask = views.channel_mask(network, frames.detach(), channel)
    assert gradient.any()
    assert not gradient[mask == 0].any()
    assert (mask == 0).float().mean() > 0.1


@pytest.mark.parametrize("preset", ["fps-grid4", "fps-l2"])
def test_a_pyramid_has_grad_cam_but_no_mask(preset):
    network, frames = network_of(preset)
    for parameter in network.parameters():
        parameter.data.abs_()  # so that louder is always more of every class
    frames = torch.zeros(317, frames.shape[1])
    frames[260:290, 1:9] = 100
    cam = views.grad_cam(network, frames, 0)
    time, band = np.unravel_index(int(cam.argmax()), frames.shape)
    assert cam.shape == frames.shape
    assert time >= 240
    assert band < frames.shape[1] / 4
    with pytest.raises(ModelError, match="no mask"):
        views.channel_mask(network, frames, 0)


def test_a_pyramid_has_no_exact_evidence():
    content, info = untrained(load_settings("fps-grid2", {"width": 0.1}), 2)
    graph = Graph(content, name=Path("pyramid"))
    frames = np.zeros((100, info.frontend.bands), np.float32)
    assert not has_evidence(graph, frames)
    with pytest.raises(ModelError, match="gradcam"):
        explain(graph, frames)


def test_a_stretch_is_cut_alike_however_frames_arrive():
    frames = np.arange(100, dtype=np.float32)[:, None]
    for pieces in (1, 7, 100):
        cut = gather(np.array_split(frames, pieces), 0.1, 2, 5, name="x")
        assert cut[:, 0].tolist() == list(range(20, 51))
    with pytest.raises(AudioError, match="ends before"):
        gather([frames], 0.1, 11, None, name="x")
    with pytest.raises(AudioError, match="an hour"):
        gather(iter(lambda: list(frames), None), 1, 0, None, name="endless")


def test_evidence_is_drawn_where_it_lies():
    values = np.zeros((4, 10), np.float32)
    values[0, 2], values[3, 8] = 1, -1
    pixels = shade(np.zeros((80, 64), np.float32), values, 8, width=80, height=64).astype(int)
    warmth = pixels[..., 0] - pixels[..., 2]
    assert warmth[-1].argmax() == 16
    assert warmth[0].argmin() == 64


def test_frequency_ticks_lie_on_the_band_that_hears_them(model):
    times = np.arange(16_000) / 16_000
    ticks = {text: height for height, text in band_ticks(model.info.frontend, 6)}
    frames = next(model.frames(np.sin(2 * np.pi * 2000 * times), 16_000))
    assert ticks["2 kHz"] * frames.shape[1] == pytest.approx(frames[9].argmax() + 0.5, abs=0.6)


def test_the_command_draws_a_picture_and_replaces_none(model, sounds, clip, tmp_path):
    odd = shutil.copy(clip, tmp_path / "$_{x$ 蛙.wav")
    call = ["explain", str(odd), "--model", str(sounds.model), "-o", str(tmp_path / "a.png")]
    done = CliRunner().invoke(app, call)
    assert done.stdout.startswith(model.predict(clip, threshold=0).label)
    with Image.open(tmp_path / "a.png") as picture:
        pixels = np.asarray(picture.convert("RGB"), int)
    assert (pixels[..., 0] - pixels[..., 2] > 100).mean() > 0.002
    assert isinstance(CliRunner().invoke(app, call).exception, OutputError)


def test_wrong_calls_name_their_cause(model, sounds, clip, tmp_path):
    with pytest.raises(SettingsError, match="no class 'yeti'"):
        model.explain(clip, label="yeti")
    with pytest.raises(SettingsError, match=r"\.png"):
        ossicle.explain(clip, model, tmp_path / "a.wav")
    with pytest.raises(SettingsError, match="feature maps are 0 to"):
        ossicle.explain(clip, model, feature_map=9999)
    with pytest.raises(ModelError, match="run folder"):
        ossicle.explain(clip, shutil.copy(sounds.model / "model.onnx", tmp_path), view="gradcam")
