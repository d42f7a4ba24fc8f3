"""Training end to end, on data of the shapes that people bring."""

import csv
import shutil
import sys

import numpy as np
import pytest
from helpers import QUICK, RATE, add, beep, noise, save

import ossicle
from ossicle.audio.decode import read_blocks
from ossicle.errors import DataError, TrainingError
from ossicle.progress import Note

PITCHES = {"low": 600, "mid": 1500, "high": 3500}


def collector():
    notes = []
    return notes, lambda update: notes.append(update.text) if isinstance(update, Note) else None


def test_the_saved_model_names_new_sounds(sounds, tiny_run):
    model = ossicle.load(sounds.model)
    assert {path.stem: model.predict(path).label for path in sounds.new.iterdir()} == {
        name: name for name in model.classes
    }
    assert tiny_run.interval[0] < tiny_run.accuracy <= tiny_run.interval[1]
    assert ossicle.evaluate(sounds.test, sounds.model).accuracy > 0.9


@pytest.mark.parametrize("level", [0, 1e-3])
def test_silence_and_hiss_are_unknown_unless_the_threshold_is_zero(sounds, tiny_run, level):
    model, samples = ossicle.load(sounds.model), noise(np.random.default_rng(0), 3, level=level)
    assert model.predict(samples, RATE).label is None
    forced = model.predict(samples, RATE, threshold=0)
    assert forced.label == max(forced.scores, key=forced.scores.get)
    assert sum(forced.scores.values()) == pytest.approx(1)


def test_evaluate_leaves_out_what_was_learnt_whatever_its_name(sounds, tiny_run, tmp_path):
    shutil.copytree(sounds.test, tmp_path / "data")
    shutil.copy(sounds.recordings / "alarm/alarm_001.wav", tmp_path / "data/alarm/other name.wav")
    result = ossicle.evaluate(tmp_path / "data", sounds.model)
    assert (result.clips, result.left_out) == (40, 1)
    assert ossicle.evaluate(sounds.recordings, sounds.model).accuracy is None


def test_a_learnt_file_is_known_where_it_decodes_to_other_bits(
    sounds, tiny_run, tmp_path, monkeypatch
):
    def on_another_processor(*args, **options):
        for block in read_blocks(*args, **options):
            yield block._replace(samples=np.nextafter(block.samples, 1))

    monkeypatch.setenv("OSSICLE_CACHE", str(tmp_path))
    monkeypatch.setattr("ossicle.data.features.read_blocks", on_another_processor)
    assert ossicle.evaluate(sounds.recordings, sounds.model).clips == 0


def test_real_recordings_are_learnt(real_data):
    run = ossicle.crossval(real_data / "esc10", settings=QUICK | {"steps": 100})
    assert run.clips == 80
    assert run.accuracy > 0.7  # chance is 0.1


def test_brief_sounds_are_learnt_anywhere_in_long_clips(tmp_path):
    rng = np.random.default_rng(0)

    def clip(name, start_s):
        return add(
            noise(rng, 60, level=rng.uniform(0.005, 0.03)), beep(rng, PITCHES[name], 1), start_s
        )

    for name in PITCHES:
        for index in range(6):
            save(tmp_path / f"data/{name}/{index}.wav", clip(name, rng.uniform(0, 59)))
    ossicle.train(tmp_path / "data", tmp_path / "run", settings=QUICK)
    model = ossicle.load(tmp_path / "run")
    truth = [name for name in PITCHES for _ in range(3)]
    said = [model.predict(clip(name, s), RATE) for name in PITCHES for s in (0, 31, 59)]
    assert [max(each.scores, key=each.scores.get) for each in said] == truth
    assert sum(each.label is not None for each in said) >= 7  # the rule lets 92% through


def test_one_long_recording_a_class_gives_a_model_and_no_accuracy(tmp_path):
    rng, (notes, progress) = np.random.default_rng(0), collector()

    def machine(hz, seconds):
        return noise(rng, seconds) + sum(beep(rng, k * hz, seconds) / k for k in (1, 2, 3)) / 2

    states = {"idle": 200, "loaded": 450, "worn": 900}
    for name, hz in states.items():
        save(tmp_path / f"data/{name}/take.wav", machine(hz, 120))
    settings = QUICK | {"span_s": 5}
    run = ossicle.train(tmp_path / "data", tmp_path / "run", settings=settings, progress=progress)
    assert (run.accuracy, run.clips) == (None, 0)
    assert any("may have learnt the recording" in note for note in notes)
    model = ossicle.load(tmp_path / "run")
    assert [model.predict(machine(hz, 4), RATE).label for hz in states.values()] == list(states)


def test_short_clips_unequal_classes_bad_files_and_a_class_of_silence(tmp_path):
    rng, (notes, progress) = np.random.default_rng(0), collector()

    def clip(name):
        seconds = rng.uniform(0.2, 0.6)
        quiet = noise(rng, seconds, level=1e-4)
        return quiet if name == "silence" else quiet + beep(rng, PITCHES[name], seconds)

    counts = {"low": 120, "high": 4, "silence": 10}
    for name, count in counts.items():
        for index in range(count):
            save(tmp_path / f"data/{name}/{index}.wav", clip(name))
    for name in ("a.wav", "b.wav"):
        (tmp_path / "data/low" / name).write_text("not audio")
    settings = QUICK | {"steps": 150}
    run = ossicle.train(tmp_path / "data", tmp_path / "run", settings=settings, progress=progress)
    assert len(run.failures) == 2
    assert set(run.failures) <= set(notes)
    model = ossicle.load(tmp_path / "run")
    assert [model.predict(clip(name), RATE).label for name in counts] == list(counts)


@pytest.mark.parametrize(
    ("rate", "pitches"),
    [(192_000, (38_000, 55_000)), (48_000, (13_000, 17_000)), (16_000, (47, 56))],
    ids=["bats", "insects", "engines"],
)
def test_the_front_end_follows_the_data(tmp_path, rate, pitches):
    rng = np.random.default_rng(0)

    def clip(hz):
        clutter = beep(rng, rng.uniform(70 if hz < 100 else 300, 600), 1, rate)
        return noise(rng, 1, rate) + clutter + beep(rng, hz, 1, rate) / 5

    for hz in pitches:
        for index in range(20):
            save(tmp_path / f"data/{hz}/{index}.wav", clip(hz), rate)
    run = ossicle.train(tmp_path / "data", tmp_path / "run", settings=QUICK)
    frontend, model = run.settings.frontend, ossicle.load(tmp_path / "run")
    assert frontend.low_hz < min(pitches) < max(pitches) < frontend.high_hz
    for hz in pitches:
        assert model.predict(clip(hz), rate, threshold=0).label == str(hz)
    assert bool(model.predict(noise(rng, 1), RATE).warnings) == (rate > RATE)


def test_clips_marked_as_test_are_reported_and_never_learnt(sounds, tmp_path):
    """Their labels are swapped: a model that learnt them would get some right."""
    with (tmp_path / "labels.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["path", "label", "split"])
        for name, other in (("alarm", "knock"), ("knock", "alarm")):
            table.writerows((p, name, "train") for p in (sounds.recordings / name).iterdir())
            table.writerows((p, other, "test") for p in (sounds.test / name).iterdir())
    run = ossicle.train(tmp_path / "labels.csv", tmp_path / "run", settings=QUICK)
    assert (run.clips, run.accuracy) == (20, 0)
    again = ossicle.evaluate(tmp_path / "labels.csv", tmp_path / "run")
    assert (again.clips, again.left_out) == (20, 0)


def test_one_class_against_one_background_recording_counts_false_alarms(sounds, tmp_path):
    shutil.copytree(sounds.recordings / "alarm", tmp_path / "data/alarm")
    site = save(tmp_path / "site/night.wav", noise(np.random.default_rng(0), 100))
    run = ossicle.train(tmp_path / "data", tmp_path / "run", settings=QUICK, background=site)
    assert (run.accuracy, run.background_clips, run.false_alarms) == (1, 4, 0)
    shutil.copytree(sounds.test / "alarm", tmp_path / "wrong/background")
    result = ossicle.evaluate(tmp_path / "wrong", tmp_path / "run", output=tmp_path / "report")
    assert (result.accuracy, result.background_clips) == (None, 10)
    model, alarms = ossicle.load(tmp_path / "run"), (tmp_path / "wrong/background").glob("*.wav")
    assert result.false_alarms == sum(bool(model.predict(path).label) for path in alarms) > 5
    assert f"{result.false_alarms} false alarms" in (tmp_path / "report/report.html").read_text(
        "utf-8"
    )


def test_a_site_raises_the_rate_and_the_noise_but_not_noise_that_was_turned_off(sounds, tmp_path):
    site = save(tmp_path / "night.wav", noise(np.random.default_rng(0), 30))

    def used(background, **given):
        brief = QUICK | {"steps": 2} | given
        return ossicle.crossval(sounds.recordings, background=background, settings=brief).settings

    plain, sited = used(None), used(site)
    assert sited.recipe.rate == pytest.approx(2.5 * plain.recipe.rate)
    assert (plain.augment.noise, plain.augment.noise_snr_db) == (0.5, (3, 30))
    assert (sited.augment.noise, sited.augment.noise_snr_db) == (0.9, (0, 20))
    assert (plain.augment.mixup, sited.augment.mixup) == (0.2, 0)
    given = used(site, noise=0, site_mixup=0.5).augment
    assert (given.noise, given.mixup) == (0, 0.1)


def test_evaluate_leaves_out_clips_cut_from_a_training_recording(sounds, tiny_run, tmp_path):
    shutil.copytree(sounds.test, tmp_path / "data")
    shutil.copy(sounds.new / "alarm.wav", tmp_path / "data/alarm/alarm_020_1.00s-2.00s.wav")
    result = ossicle.evaluate(tmp_path / "data", sounds.model)
    assert (result.clips, result.left_out) == (40, 1)


def test_a_split_through_every_group_names_the_cause(sounds, tmp_path):
    paths = sorted(sounds.test.glob("[ak]*/*.wav"))
    rows = [f"{p},{p.parent.name},site,{('train', 'test')[i % 2]}" for i, p in enumerate(paths)]
    (tmp_path / "labels.csv").write_text("\n".join(["path,label,group,split", *rows]))
    with pytest.raises(DataError, match="share a recording or group with test clips"):
        ossicle.crossval(tmp_path / "labels.csv")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows such names")
def test_file_names_that_are_not_unicode_lose_no_run(sounds, tmp_path):
    data = shutil.copytree(sounds.test, tmp_path / "data")
    for index, path in enumerate(list((data / "alarm").iterdir())):
        path.rename(path.with_name(f"for\udceat{index}.wav"))
    run = ossicle.train(data, tmp_path / "run", settings=QUICK | {"steps": 2})
    assert ossicle.train(data, tmp_path / "run", settings=QUICK | {"steps": 2}, resume=True) == run
    assert any("for\udceat" in outcome.path for outcome in run.outcomes)


def test_a_run_that_diverges_saves_nothing(sounds, tmp_path):
    with pytest.raises(TrainingError, match="diverged"):
        ossicle.train(sounds.recordings, tmp_path / "run", settings=QUICK | {"adam_rate": 1e4})
    assert not (tmp_path / "run").exists()


def test_a_network_that_stays_at_chance_is_named_and_never_saved(sounds, tmp_path):
    stuck = {"steps": 100, "rate": 0, "batch": 4, "width": 0.1, "span_s": 0.2, "folds": 1}
    notes = []
    ossicle.crossval(sounds.recordings, preset="ssrp-gap", settings=stuck, progress=notes.append)
    assert any("fold-1 learnt nothing" in getattr(note, "text", "") for note in notes)
    with pytest.raises(TrainingError, match="learnt nothing"):
        ossicle.train(sounds.recordings, tmp_path / "run", preset="ssrp-gap", settings=stuck)
    assert not (tmp_path / "run").exists()


def test_one_class_is_nothing_to_tell_apart(sounds, tmp_path):
    shutil.copytree(sounds.test / "alarm", tmp_path / "data/alarm")
    with pytest.raises(DataError, match="nothing to tell apart"):
        ossicle.train(tmp_path / "data", tmp_path / "run")
