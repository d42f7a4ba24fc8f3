"""From marks in long recordings to clips, and to a model."""

import csv
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from helpers import QUICK, RATE, add, beep, noise, save
from hypothesis import given
from hypothesis import strategies as st
from planting import tone_model

import ossicle
from ossicle.data.dataset import Clip
from ossicle.data.features import cached
from ossicle.data.marks import apart, expand, split_recordings, widened
from ossicle.scoring.results import judge, summarise
from ossicle.training.job import Example, Suspect
from ossicle.training.sift import find_eventful
from ossicle.workflows.review import review_rows

PATH = Path("a.wav")


def mark(start, end, *labels):
    return Clip(path=PATH, labels=labels, group="a", start_s=start, end_s=end)


@given(
    st.lists(st.tuples(st.integers(0, 50), st.integers(1, 9), st.sampled_from("ab")), min_size=1)
)
def test_every_moment_lies_in_one_clip_with_just_its_labels(drawn):
    marks = [mark(start, start + length, label) for start, length, label in drawn]
    clips = expand(marks, [], {PATH: 60})
    for moment in np.arange(60) + 0.4321:
        labels = {m.labels[0] for m in marks if m.start_s < moment < m.end_s}
        assert [set(c.labels) for c in clips if c.start_s < moment < c.end_s] == [labels]
        for wide in (widened(clip, 20) for clip in clips):
            assert not wide.start_s < moment < wide.end_s or labels <= set(wide.labels)


def test_a_group_with_a_test_recording_is_not_cut_into_stretches():
    marks = [mark(10 * number, 10 * number + 1, "a") for number in range(10)]
    tested = Clip(path=Path("b.wav"), labels=("a",), group="a", start_s=0, end_s=1, split="test")
    assert split_recordings(marks)
    assert split_recordings([*marks, tested]) is None


def test_loose_edges_unlabelled_marks_and_marked_background():
    marks = [mark(1, 2.05, "a"), mark(2, 3, "b"), mark(6, 7)]
    clips = expand(marks, [mark(4, 5)], {PATH: 8})
    assert max(len(clip.labels) for clip in clips) == 1
    quiet = {(clip.start_s, clip.end_s): clip.presumed for clip in clips if not clip.labels}
    assert quiet == {(0, 1): True, (3, 4): True, (5, 6): True, (6, 7): False, (7, 8): True}


def test_one_recording_is_cut_into_stretches_with_gaps():
    marks = [mark(start, start + 1, "a") for start in range(5, 600, 15)]
    clips = split_recordings(expand(marks, [], {PATH: 600}))
    assert len({clip.group for clip in clips}) == 5
    held_out = [clip for clip in clips if clip.group == "a #3"]
    training = apart([clip for clip in clips if clip not in held_out], held_out)
    gaps = [max(a.start_s - b.end_s, b.start_s - a.end_s) for a in training for b in held_out]
    assert 10 <= min(gaps) < 15


def test_one_class_with_a_third_of_its_calls_marked(tmp_path):
    rng, starts = np.random.default_rng(0), np.arange(4, 236, 8)
    samples = noise(rng, 240)
    for start in starts:
        add(samples, beep(rng, 2000, 0.5), start)
    save(tmp_path / "data/night.wav", samples)
    (tmp_path / "data/night.txt").write_text("".join(f"{s}\t{s + 0.5}\towl\n" for s in starts[::3]))
    run = ossicle.train(tmp_path / "data", tmp_path / "run", settings=QUICK | {"steps": 0})
    assert (run.classes, run.accuracy) == (("owl",), 1)
    assert run.settings.augment.mixup
    with (tmp_path / "run/review.csv").open() as file:
        listed = [(float(row["start"]), float(row["end"])) for row in csv.DictReader(file)]
    found = [s for s in starts if any(a < s + 0.5 and s < b for a, b in listed)]
    assert found == [start for start in starts if start not in starts[::3]]
    assert len(listed) < 1.5 * len(found)
    model = ossicle.load(tmp_path / "run")
    assert model.info.calibration.thresholds == (0.5,)  # unmarked calls have not driven it up
    fresh = add(noise(rng, 20), beep(rng, 2000, 0.5), 12)
    [event] = model.detect(fresh, RATE)
    assert (event.start, event.end) == pytest.approx((12, 12.5), abs=0.4)


def test_unmarked_time_is_set_aside_if_it_stands_out_as_the_marks_do(tmp_path):
    rng = np.random.default_rng(0)

    def example(rise, *targets, presumed=True):
        frames = rng.normal(size=(200, 64)).astype(np.float32)
        frames[90:130, 20:30] += rise
        stretch = cached(rng.bytes(8), lambda _: [frames], tmp_path).stretch
        return Example(stretch, targets, presumed=presumed and not targets)

    marks = [example(rise, 0) for rise in (2, 3, 4)]
    rest = [*map(example, (0, 1, 3, 0, 9)), example(9, presumed=False)]
    assert find_eventful(SimpleNamespace(examples=marks + rest)) == {5, 7}
    # Where all of it stands out, some is still learnt from.
    busy = marks + [example(rise) for rise in (6, 5, 7)]
    assert find_eventful(SimpleNamespace(examples=busy)) == {3, 5}


def test_evaluate_scores_events_against_marks(sounds, tiny_run, tmp_path):
    samples = noise(np.random.default_rng(0), 60, level=0.002)
    for start in (10, 30):
        add(samples, soundfile.read(sounds.new / "alarm.wav")[0], start)
    save(tmp_path / "day.wav", samples)
    (tmp_path / "day.txt").write_text("10\t12\talarm\n45\t46\tknock\n")
    events = ossicle.evaluate(tmp_path, sounds.model).events["overlap"]
    assert (events.hits, events.misses, events.false_alarms) == (1, 1, 1)
    assert events.false_alarms_per_hour == pytest.approx(60)


def test_overlapping_marks_train_a_multi_label_model(tmp_path):
    rng, pitches, lines = np.random.default_rng(0), {"frog": 500, "owl": 2500}, []
    samples = noise(rng, 180)
    for index, start in enumerate(range(3, 175, 6)):
        for name in [["frog"], ["owl"], ["frog", "owl"]][index % 3]:
            at = start + 0.3 * (name == "owl")
            add(samples, beep(rng, pitches[name], 1), at)
            lines.append(f"{at}\t{at + 1}\t{name}\n")
    save(tmp_path / "data/night.wav", samples)
    (tmp_path / "data/night.txt").write_text("".join(lines))
    run = ossicle.train(tmp_path / "data", tmp_path / "run", settings=QUICK | {"steps": 120})
    assert run.multi_label
    assert run.settings.augment.mixup  # which makes more overlaps to learn from
    assert run.mean_average_precision > 0.9
    model = ossicle.load(tmp_path / "run")
    for names in ([], ["frog"], ["owl"], ["frog", "owl"]):
        clip = noise(rng, 1) + sum(beep(rng, pitches[name], 1) for name in names)
        assert sorted(model.predict(clip, RATE).labels) == names


@pytest.mark.parametrize("other", [mark(95, 100, "a"), mark(0, 5, "b")])
def test_pieces_outlast_a_call_for_one_class_and_for_overlapping_ones(other):
    clips = expand([mark(0, 5, "a"), other], [], {PATH: 100})
    assert min(clip.end_s - clip.start_s for clip in clips if clip.presumed) > 5


def test_gaps_between_long_unmarked_calls_get_pieces_of_their_own():
    clips = expand([mark(0, 5, "a"), mark(95, 100, "b")], [], {PATH: 100})
    for gap in range(5, 95, 10):  # calls of 5 s, with as long between them
        assert any(gap <= clip.start_s and clip.end_s <= gap + 5 for clip in clips)


def test_pieces_that_touch_are_one_row_to_review():
    clips = [mark(start, start + 2) for start in range(0, 12, 2)]
    suspects = [Suspect(*each) for each in [(1, 0, 0.3), (0, 0, 0.6), (2, 1, 0.2), (4, 1, 0.9)]]
    rows = [row[1:] for row in review_rows(suspects, clips, "ab")]
    assert rows == [(8, 10, "b", 0.9), (0, 4, "a", 0.6), (4, 6, "b", 0.2)]


def test_pieces_that_touch_are_one_false_alarm_an_hour(tmp_path):
    info = ossicle.load(tone_model(tmp_path / "model.onnx")).info
    clips = [mark(start, start + 600) for start in range(0, 3600, 600)]
    logits = 20 * np.eye(4, dtype=np.float32)[[0, 0, 3, 0, 1, 3]]  # the last is background
    result = summarise(judge(clips, logits, info), info, method="")
    assert (result.false_alarms, result.false_alarms_per_hour) == (4, 3)
