"""Folds that keep each group whole."""

import random
import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence

import msgspec

from ossicle.data.assemble import counted, some
from ossicle.data.dataset import BACKGROUND, Clip
from ossicle.errors import SettingsError

_MANY_GROUPS = 2_000  # scikit-learn tries every group in every fold, which takes minutes by 200,000
_ALWAYS_TRAINED = -1


class Folds(msgspec.Struct, frozen=True):
    """Each fold's test clips, as indices. A fold trains on all the other clips."""

    tests: tuple[tuple[int, ...], ...]
    names: tuple[str, ...]
    description: str
    notes: tuple[str, ...] = ()


def leaks(clips: Sequence[Clip]) -> tuple[int, ...]:
    """The clips that are not marked as test, but share a group with one that is."""
    tested = {_group(clip) for clip in clips if clip.split == "test"}
    return tuple(i for i, c in enumerate(clips) if c.split != "test" and _group(c) in tested)


def across_folds(clips: Sequence[Clip]) -> tuple[int, ...]:
    """The clips whose group lies in several of the given folds."""
    pairs = {(_group(clip), clip.fold) for clip in clips if clip.fold}
    folds = Counter(group for group, _ in pairs)
    return tuple(index for index, clip in enumerate(clips) if folds[_group(clip)] > 1)


def make_folds(clips: Sequence[Clip], *, count: int = 5) -> Folds:
    """The official folds if every clip has one, or else up to `count` stratified folds.

    Stratified folds keep groups whole and leave every class on each fold's training side.
    `split` is ignored.
    """
    if count < 2:
        raise SettingsError(f"Cross-validation needs at least 2 folds, not {count}.")
    given = {clip.fold for clip in clips}
    if None not in given and len(given) > 1:
        return _official(clips)
    notes = []
    if None in given and len(given) > 1:
        notes.append("Only some clips have a fold, so the given folds are not used.")
    return _stratified(clips, count, notes)


def _group(clip: Clip) -> str:
    return clip.group or clip.path.as_posix()


def _classes(clip: Clip) -> tuple[str, ...]:
    return clip.labels or (BACKGROUND,)


def _official(clips: Sequence[Clip]) -> Folds:
    tests: dict[str, list[int]] = defaultdict(list)
    folds_of_class = defaultdict(set)
    for index, clip in enumerate(clips):
        tests[str(clip.fold)].append(index)
        for label in clip.labels:
            folds_of_class[label].add(clip.fold)
    notes = []
    if across := across_folds(clips):
        shared, affected = {_group(clips[index]) for index in across}, counted(len(across), "clip")
        notes.append(
            f"The official folds share {counted(len(shared), 'recording')} ({affected}), "
            f"and are used as they are: {some(sorted(shared))}."
        )
    if lone := sorted(label for label, folds in folds_of_class.items() if len(folds) == 1):
        notes.append(f"These classes lie in one fold only, which cannot learn them: {some(lone)}.")
    names = tuple(sorted(tests, key=lambda name: (len(name), name)))  # 9 before 10
    indices = tuple(tuple(tests[name]) for name in names)
    return Folds(indices, names, f"{len(names)} official folds", tuple(notes))


def _stratified(clips: Sequence[Clip], count: int, notes: list[str]) -> Folds:
    groups = [_group(clip) for clip in clips]
    groups_of: dict[str, set[str]] = defaultdict(set)
    for clip, group in zip(clips, groups, strict=True):
        for label in _classes(clip):
            groups_of[label].add(group)
    lone = sorted(label for label, members in groups_of.items() if len(members) == 1)
    fold_of = {group: _ALWAYS_TRAINED for label in lone for group in groups_of[label]}
    if lone:
        notes.append(
            f"These classes have one recording each, which is always trained on and never "
            f"tested: {some(lone)}. Add a second recording to measure them."
        )
    free = [index for index, group in enumerate(groups) if group not in fold_of]
    # A clip with several labels counts for its rarest.
    strata = [min(_classes(clips[i]), key=lambda label: len(groups_of[label])) for i in free]
    fold_of |= _assign(strata, [groups[index] for index in free], count)
    _keep_classes_in_training(fold_of, groups_of, count)

    members: dict[int, list[int]] = defaultdict(list)
    for index, group in enumerate(groups):
        members[fold_of[group]].append(index)
    tests = tuple(tuple(members[fold]) for fold in sorted(members) if fold != _ALWAYS_TRAINED)
    if 0 < len(tests) < count:
        notes.append(f"There are too few recordings for {count} folds.")
    description = f"{counted(len(tests), 'stratified fold')}, each group kept whole"
    names = tuple(str(number + 1) for number in range(len(tests)))
    return Folds(tests, names, description if tests else "no folds", tuple(notes))


def _assign(strata: list[str], groups: list[str], count: int) -> dict[str, int]:
    """A fold for each group, from each clip's class and group."""
    groups_per_class = Counter(label for label, _ in set(zip(strata, groups, strict=True)))
    count = min(count, max(groups_per_class.values(), default=0))
    if count < 2:
        return dict.fromkeys(groups, 0)
    if len(set(groups)) > _MANY_GROUPS:
        return _deal(strata, groups, count)
    from sklearn.model_selection import StratifiedGroupKFold

    splitter = StratifiedGroupKFold(count, shuffle=True, random_state=0)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class|The number of unique classes")
        folds = list(splitter.split(strata, strata, groups))
    return {groups[index]: fold for fold, (_, test) in enumerate(folds) for index in test}


def _deal(strata: list[str], groups: list[str], count: int) -> dict[str, int]:
    """Give each group, largest first, to the fold that has least of its classes so far."""
    contents: dict[str, Counter[str]] = defaultdict(Counter)
    for label, group in zip(strata, groups, strict=True):
        contents[group][label] += 1
    order = sorted(contents)
    random.Random(0).shuffle(order)
    held: dict[str, list[int]] = defaultdict(lambda: [0] * count)
    fold_of = {}
    for group in sorted(order, key=lambda group: -contents[group].total()):
        loads = list(map(sum, zip(*(held[label] for label in contents[group]), strict=True)))
        fold = fold_of[group] = loads.index(min(loads))
        for label, size in contents[group].items():
            held[label][fold] += size
    return fold_of


def _keep_classes_in_training(
    fold_of: dict[str, int], groups_of: dict[str, set[str]], count: int
) -> None:
    """Where one fold tests a whole class, move one of its groups to another fold, or to none."""

    def is_trained(label: str) -> bool:
        folds = {fold_of[group] for group in groups_of[label]}
        return len(folds) > 1 or folds == {_ALWAYS_TRAINED}

    for label in sorted(groups_of):
        if is_trained(label):
            continue
        group = min(groups_of[label])
        sound = [x for x, members in groups_of.items() if group in members and is_trained(x)]
        for fold in (*range(count), _ALWAYS_TRAINED):
            fold_of[group] = fold
            if all(map(is_trained, (label, *sound))):
                break
