from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ossicle.data.dataset import Clip
from ossicle.data.groups import group_clips
from ossicle.data.layouts import read_dataset
from ossicle.data.splits import leaks, make_folds


def clip(name="a.wav", *labels, **fields):
    return Clip(path=Path(name), labels=labels, **fields)


def groups(*names):
    grouped, _ = group_clips([clip(name) for name in names], names)
    return len({each.group for each in grouped})


@pytest.mark.parametrize(
    "names",
    [
        ("frog/pond_seg3.wav", "toad/Pond_seg12.wav", "pond.flac"),
        ("pond-part2.wav", "pond (part 3 of 4).wav"),
        ("x_chunk07.wav", "x_chunk08_1.0s-2.0s.wav"),
        ("owl/20240501_053000_12.0s-15.0s.wav", "fox/20240501_053000_3s-6s.wav"),
        ("0.873_12_rec_3.0s_6.0s.wav", "0.501_1_rec_9.0s_12.0s.wav"),
        ("dog/a.wav", "dog/a.mp3"),
    ],
)
def test_parts_of_one_recording(names):
    assert groups(*names) == 1


@pytest.mark.parametrize(
    "names",
    [
        [f"dog_{number:03}.wav" for number in range(1, 41)],
        ("SM4_20240501_053000.wav", "SM4_20240501_063000.wav", "SM4_20240501_063000_-0400.wav"),
        ("20240501_053000_1s-2s.wav", "20240501_063000_1s-2s.wav"),
        ("dog/1.wav", "cat/1.wav", "dog/seg1.wav", "dog/seg2.wav"),
        ("rampart1.wav", "rampart2.wav", "dog (1).wav", "dog (2).wav"),
        ("dog_01_5s.wav", "dog_02_5s.wav"),
    ],
)
def test_separate_recordings(names):
    assert groups(*names) == len(names)


def test_identical_audio_joins_even_given_groups():
    given_groups = ["ann", "Ann", "bo", "cy", None]
    clips = [clip(f"a_seg{n}.wav", group=group) for n, group in enumerate(given_groups)]
    grouped, line = group_clips(clips, ["1", "2", "2", "3", "4"])
    assert [each.group for each in grouped] == ["ann", "ann", "ann", "cy", "a_seg4.wav"]
    assert line == "5 clips in 3 groups: given for 4 of them; 1 joined to others by identical audio"


@given(st.lists(st.tuples(st.integers(0, 7), st.sets(st.sampled_from("abcd"), max_size=2))))
def test_folds_keep_groups_whole_and_every_class_in_training(rows):
    clips = [clip("a.wav", *sorted(labels), group=str(group)) for group, labels in rows]
    folds = make_folds(clips)
    tested = [index for test in folds.tests for index in test]
    assert len(tested) == len(set(tested))
    for test in folds.tests:
        train = [each for index, each in enumerate(clips) if index not in test]
        assert test
        assert not {clips[index].group for index in test} & {each.group for each in train}
        assert {x for each in train for x in each.labels} == {x for c in clips for x in c.labels}


@pytest.mark.parametrize("size", [100, 6000])
def test_folds_are_stratified_and_test_each_clip_once(size):
    clips = [clip("a.wav", "b" if n % 10 > 1 else "a", group=str(n // 2)) for n in range(size)]
    folds = make_folds(clips)
    assert sorted(index for test in folds.tests for index in test) == list(range(size))
    for test in folds.tests:
        assert Counter(clips[i].labels[0] for i in test) == {"a": size / 25, "b": size * 4 / 25}
    assert make_folds(clips) == folds


def test_few_recordings():
    clips = [clip(f"{n}.wav", label) for n, label in enumerate("aaabbbc")]
    folds = make_folds(clips)
    assert [[clips[i].labels[0] for i in test] for test in folds.tests] == [["a", "b"]] * 3
    assert "never tested: 'c'" in folds.notes[0]
    assert make_folds([clips[0], clips[3]]).tests == ()


def test_no_speaker_is_on_both_sides(real_data):
    clips = read_dataset(real_data / "digits").clips
    speakers = [{clips[index].group for index in test} for test in make_folds(clips).tests]
    assert sorted(map(len, speakers)) == [1, 1, 1, 1, 2]


def test_leaks():
    places = [("g", "train"), ("g", "test"), ("g", None), ("h", "train"), ("i", "test")]
    assert leaks([clip(group=group, split=split) for group, split in places]) == (0, 2)
