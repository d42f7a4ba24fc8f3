"""What is wrong with a data set, or would teach a model something other than the sound."""

import statistics
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from ossicle.data.assemble import counted, some
from ossicle.data.dataset import BACKGROUND, Clip
from ossicle.data.features import Facts
from ossicle.data.splits import across_folds, leaks

_SILENT_PEAK = 1e-4  # −80 dB of full scale: three steps of a 16-bit file
_CLIPPED_SHARE = 0.01
_FEW_RECORDINGS = 5
_TELLING = 0.8  # of a class's clips have a trait, and as many of the other classes' lack it

Known = Mapping[Path, Facts]


class Finding(msgspec.Struct, frozen=True):
    """A serious one would mislead a model, or the measure of it."""

    kind: Literal[
        "unreadable",
        "leak",
        "silent",
        "conflict",
        "sample_rate",
        "length",
        "duplicate",
        "clipped",
        "few",
    ]
    serious: bool
    text: str  # one line, with the remedy
    paths: tuple[str, ...] = ()


class ClassSummary(msgspec.Struct, frozen=True, kw_only=True):
    clips: int
    recordings: int
    seconds: float
    shortest_s: float
    median_s: float
    longest_s: float
    rates_hz: tuple[int, ...]  # commonest first; none for arrays


def summarise_classes(clips: Sequence[Clip], facts: Known) -> dict[str, ClassSummary]:
    """`clips` are readable and grouped."""
    summaries = {}
    for name, own in _by_class(clips).items():
        lengths = [_seconds(clip, facts) for clip in own]
        rates = Counter(facts[clip.path].rate_hz for clip in own)
        summaries[name] = ClassSummary(
            clips=len(own),
            recordings=len({clip.group for clip in own}),
            seconds=sum(lengths),
            shortest_s=min(lengths),
            median_s=statistics.median(lengths),
            longest_s=max(lengths),
            rates_hz=tuple(rate for rate, _ in rates.most_common() if rate),
        )
    return summaries


def findings(clips: Sequence[Clip], facts: Known) -> list[Finding]:
    """All that is amiss in readable, grouped `clips`, the serious first."""
    classes = _by_class(clips)
    found = [
        *_levels(clips, facts),
        *_copies(clips, facts),
        *_rates(classes, facts),
        *_lengths(classes, facts),
        *_few(classes),
    ]
    return sorted(found, key=lambda finding: not finding.serious)


def leak_findings(clips: Sequence[Clip]) -> Iterator[Finding]:
    """Groups on both sides of a given split, or in several given folds. Training says so itself."""
    for indices, where, effect in (
        (leaks(clips), "on both sides of the split", "Training leaves them out"),
        (across_folds(clips), "in several folds", "That flatters the accuracy"),
    ):
        if groups := sorted({str(clips[index].group) for index in indices}):
            text = (
                f"Clips of one recording or group lie {where}, in {counted(len(groups), 'case')}: "
                f"{some(groups)}. {effect}. Keep each group together."
            )
            paths = dict.fromkeys(str(clips[index].path) for index in indices)
            yield Finding("leak", True, text, tuple(paths))


def _by_class(clips: Sequence[Clip]) -> dict[str, list[Clip]]:
    classes: dict[str, list[Clip]] = {}
    for clip in clips:
        for name in clip.labels or (BACKGROUND,):
            classes.setdefault(name, []).append(clip)
    return dict(sorted(classes.items()))


def _seconds(clip: Clip, facts: Known) -> float:
    whole = facts[clip.path].seconds
    return (whole if clip.end_s is None else min(clip.end_s, whole)) - (clip.start_s or 0)


def _named(paths: Sequence[str]) -> str:
    return some("/".join(Path(path).parts[-2:]) for path in paths)


def _levels(clips: Sequence[Clip], facts: Known) -> Iterator[Finding]:
    """Silence is a fair example of background, and of nothing else."""
    audio = {str(c.path): facts[c.path] for c in clips if c.labels and facts[c.path].rate_hz}
    if silent := tuple(path for path, known in audio.items() if known.peak < _SILENT_PEAK):
        text = (
            f"Silence under a class's label, in {counted(len(silent), 'file')}: {_named(silent)}. "
            "Remove them, or label them as background."
        )
        yield Finding("silent", True, text, silent)
    if clipped := tuple(p for p, known in audio.items() if known.clipped_share > _CLIPPED_SHARE):
        text = (
            f"Over {_CLIPPED_SHARE:.0%} of the samples are clipped, in "
            f"{counted(len(clipped), 'file')}: {_named(clipped)}. Record with less gain."
        )
        yield Finding("clipped", False, text, clipped)


def _copies(clips: Sequence[Clip], facts: Known) -> Iterator[Finding]:
    same: dict[tuple[str, float | None, float | None], list[Clip]] = {}
    for clip in clips:
        known = facts[clip.path]
        if not known.rate_hz or known.peak >= _SILENT_PEAK:
            same.setdefault((known.digest, clip.start_s, clip.end_s), []).append(clip)
    sets = [copies for copies in same.values() if len({clip.path for clip in copies}) > 1]
    for conflict in (True, False):
        chosen = [each for each in sets if (len({clip.labels for clip in each}) > 1) == conflict]
        if not chosen:
            continue
        paths = tuple(str(clip.path) for copies in chosen for clip in copies)
        cases = (
            f"{counted(len(chosen), 'case')}, such as {_named([str(c.path) for c in chosen[0]])}"
        )
        if conflict:
            text = f"The same audio has different labels, in {cases}. Keep the right one."
        else:
            text = (
                f"The same audio is there twice, in {cases}. Copies share a fold, but add nothing."
            )
        yield Finding("conflict" if conflict else "duplicate", conflict, text, paths)


def _rates(classes: Mapping[str, list[Clip]], facts: Known) -> Iterator[Finding]:
    rates = {name: Counter(facts[c.path].rate_hz for c in own) for name, own in classes.items()}
    odd = []
    for rate in sorted({rate for own in rates.values() for rate in own}):
        shares = {name: own[rate] / own.total() for name, own in rates.items()}
        having = [name for name, share in shares.items() if share >= _TELLING]
        lacking = [name for name, share in shares.items() if share < 1 - _TELLING]
        if having and lacking and len(having) <= len(lacking):
            odd.append(f"{some(having)} at {rate:,} Hz")
    if odd:
        text = (
            f"The sample rate gives classes away: {'; '.join(odd)}. A model may learn the "
            "recorder in place of the sound. Record every class with the same devices."
        )
        yield Finding("sample_rate", True, text)


def _lengths(classes: Mapping[str, list[Clip]], facts: Known) -> Iterator[Finding]:
    """Only whole files count: a mark is as long as its sound, and background is cut to fit."""
    lengths = {
        name: np.quantile(whole, [1 - _TELLING, 0.5, _TELLING])
        for name, own in classes.items()
        if name != BACKGROUND
        and len(whole := [_seconds(clip, facts) for clip in own if clip.end_s is None]) >= 3
    }
    ordered = sorted(lengths, key=lambda name: lengths[name][1])
    for cut in range(1, len(ordered)):
        short, long = ordered[:cut], ordered[cut:]
        below, above = lengths[short[-1]][1], lengths[long[0]][1]
        apart = max(lengths[n][2] for n in short) < min(lengths[n][0] for n in long)
        if apart and above >= 1.5 * below:
            text = (
                f"Length gives classes away: clips of {some(short[::-1])} last about {below:.3g} s "
                f"or less, and those of {some(long)} {above:.3g} s or more. A model may learn that "
                "in place of the sound. Cut all classes alike."
            )
            yield Finding("length", True, text)


def _few(classes: Mapping[str, list[Clip]]) -> Iterator[Finding]:
    few = [
        name
        for name, own in classes.items()
        if name != BACKGROUND and len({clip.group for clip in own}) < _FEW_RECORDINGS
    ]
    if few:
        text = (
            f"There are fewer than {_FEW_RECORDINGS} separate recordings of {some(few)}. "
            "Add some from other days or places."
        )
        yield Finding("few", False, text)
