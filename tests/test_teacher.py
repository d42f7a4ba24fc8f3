from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import ossicle
from ossicle.data.layouts import read_dataset
from ossicle.errors import ModelError
from ossicle.presets import load_settings
from ossicle.progress import silent
from ossicle.training.teacher import Teacher
from ossicle.workflows.plan import Plan
from ossicle.workflows.teach import teach

transformers = pytest.importorskip("transformers")


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    torch.manual_seed(0)
    sizes = {"encoder_attention_heads": 2, "decoder_attention_heads": 2, "decoder_layers": 1}
    config = transformers.WhisperConfig(
        d_model=16, encoder_layers=3, encoder_ffn_dim=32, decoder_ffn_dim=8, init_std=0.2, **sizes
    )
    folder = tmp_path_factory.mktemp("whisper")
    transformers.WhisperModel(config).save_pretrained(folder)
    return folder


def clips(count, seconds):
    x = np.random.default_rng(0).normal(size=(count, int(16_000 * seconds))).cumsum(axis=1)
    return (0.5 * x / np.abs(x).max(axis=1, keepdims=True)).astype(np.float32)


def distance(a, b):
    return ((a - b).norm() / b.norm()).item()


def test_thirty_seconds_match_the_librarys_own_whisper(whisper):
    x = clips(1, 30)
    features = transformers.WhisperFeatureExtractor()(x, sampling_rate=16_000, return_tensors="pt")
    encoder = transformers.WhisperModel.from_pretrained(whisper).encoder
    with torch.no_grad():
        layers = encoder(features.input_features, output_hidden_states=True).hidden_states
    heard = Teacher(whisper, layer=2)(x)
    assert distance(heard, layers[2]) < 0.03 < distance(heard, layers[1])


@pytest.mark.parametrize(("seconds", "frames"), [(0.001, 5), (1, 50), (40, 2000)])
def test_any_length_gives_a_frame_every_20_ms(whisper, seconds, frames):
    assert Teacher(whisper)(clips(2, seconds)).shape == (2, frames, 16)


def test_gain_does_not_matter_and_silence_is_heard(whisper):
    x = clips(1, 1)
    loud, faint, silent = Teacher(whisper)(np.concatenate([x, x / 1024, x * 0]))
    assert distance(faint, loud) < 0.01
    assert silent.isfinite().all()


def test_a_waveform_encoder_matches_the_librarys_own(tmp_path):
    config = transformers.Wav2Vec2Config(
        hidden_size=16, num_hidden_layers=2, num_attention_heads=2, conv_dim=[8] * 7
    )
    model = transformers.Wav2Vec2Model(config).eval()
    model.save_pretrained(tmp_path)
    x = clips(1, 1)
    values = transformers.Wav2Vec2FeatureExtractor()(x, sampling_rate=16_000, return_tensors="pt")
    with torch.no_grad():
        expected = model(values.input_values, output_hidden_states=True).hidden_states[1]
    assert distance(Teacher(tmp_path, layer=1)(x), expected) < 0.1


def test_no_network_and_no_cached_copy_is_one_line(monkeypatch, capfd):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(ModelError, match=r"^nobody/nothing: is neither a folder nor cached.*$"):
        Teacher("nobody/nothing")
    assert capfd.readouterr() == ("", "")


def test_a_wrong_folder_model_or_layer_is_named(tmp_path, whisper):
    with pytest.raises(ModelError, match="not a folder with a readable model"):
        Teacher(tmp_path)
    transformers.BertConfig().save_pretrained(tmp_path)
    with pytest.raises(ModelError, match="is a bert model"):
        Teacher(tmp_path)
    with pytest.raises(ModelError, match="has no layer 4"):
        Teacher(whisper, layer=4)


def test_a_fold_is_taught_from_its_own_training_clips_alone(whisper, sounds):
    settings = load_settings("best", {"teacher": str(whisper)})
    data = read_dataset(sounds.test)
    plan = Plan(data, settings, background=None, keep_model=False, jobs=1, progress=silent)
    with ThreadPoolExecutor(1) as executor:
        lessons = teach(plan, executor, threads=1, progress=silent)
    assert len(set(lessons.values())) == 40
    for part, job in zip(plan.parts, plan.jobs(0, lessons), strict=True):
        given = {example.lesson for example in job.examples + job.held_out} - {None}
        assert given == set(lessons.values()) - {lessons[clip] for clip in part.held_out}


def test_best_learns_from_a_teacher_in_a_folder(whisper, sounds, tiny_run):
    settings = {"steps": 60, "folds": 1}
    run = ossicle.crossval(sounds.test, preset="best", teacher=str(whisper), settings=settings)
    assert run.accuracy > 0.8
    assert run.model.weight_bytes == tiny_run.model.weight_bytes
