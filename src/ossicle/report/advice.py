"""What to do next, drawn from the results."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ossicle.data.assemble import counted
from ossicle.report.suspects import Suspect
from ossicle.scoring.results import Evaluation

_MOST_NAMED = 5
_ENOUGH_RECORDINGS = 15


class Advice(NamedTuple):
    """Plain text: the template escapes it."""

    title: str
    text: str
    items: Sequence[str] = ()
    link: str = ""  # the id of the section that shows more


def advise(
    result: Evaluation, wrong: Sequence[Suspect], recordings: dict[str, int]
) -> list[Advice]:
    """The cheapest remedies first. `recordings` counts each class's, if they were trained on."""
    steps = [*_unreadable(result)]
    if result.accuracy is None and result.background_clips:
        return [*steps, *_false_alarms(result)]
    if result.accuracy is None:
        text = (
            "Accuracy is measured on recordings that the model did not learn from. Record each "
            "class on other days or in other places, five times or more."
        )
        return [*steps, Advice("Add separate recordings", text)]
    steps += [
        *_labels(wrong),
        *_confusions(result),
        *_more_recordings(result, recordings),
        *_false_alarms(result),
        *_wide_interval(result),
    ]
    text = (
        "Nothing in these results calls for a change. Label a few recordings from the place and "
        "the device that it is meant for, and measure it on those with “ossicle evaluate”."
    )
    return steps or [Advice("Try it where it will be used", text)]


def _unreadable(result: Evaluation) -> Iterator[Advice]:
    if result.failures:
        title = f"Repair or remove {counted(len(result.failures), 'input')} that could not be read"
        yield Advice(title, "They were left out. “ossicle data check” names each, with its cause.")


def _labels(wrong: Sequence[Suspect]) -> Iterator[Advice]:
    if count := sum(suspect.doubtful for suspect in wrong):
        text = (
            "The model finds its own answer at least ten times as likely as the label. Such a "
            "clip is either mislabelled or unlike the rest of its class: listen, and correct "
            "only the labels that are wrong."
        )
        yield Advice(f"Check the label of {counted(count, 'clip')}", text, link="mistakes")


def _confusions(result: Evaluation) -> Iterator[Advice]:
    """Pairs that are mixed up at least twice, and in a tenth of the first one's clips."""
    pairs = [
        (count / sum(row), count, sum(row), name, other)
        for name, row in zip(result.classes, result.confusion, strict=False)
        for other, count in zip(result.classes, row, strict=True)
        if other != name and count >= max(2, sum(row) / 10)
    ]
    if pairs:
        items = [
            f"“{name}” was taken for “{other}” in {count:,} of {total:,} clips"
            for _, count, total, name, other in sorted(pairs, reverse=True)[:_MOST_NAMED]
        ]
        text = "Record both classes in the same places, so that only the sound differs."
        if len(result.classes) > 2:
            text += " If you cannot tell them apart by ear either, make them one class."
        yield Advice("Separate the classes that get confused", text, items, "confusion")


def _more_recordings(result: Evaluation, recordings: dict[str, int]) -> Iterator[Advice]:
    bar = min(0.9, max(0.7, (result.accuracy or 0) - 0.05))
    items = []
    for name, score in sorted(result.per_class.items(), key=lambda item: item[1].recall):
        few = recordings.get(name, _ENOUGH_RECORDINGS) < _ENOUGH_RECORDINGS
        if score.support and score.recall < bar:
            has = f", from {counted(recordings[name], 'recording')}" if name in recordings else ""
            items.append(f"“{name}”: {score.recall:.0%} found{has}")
        elif few:
            items.append(f"“{name}”: only {counted(recordings[name], 'recording')}")
    if len(items) > _MOST_NAMED + 1:
        items[_MOST_NAMED:] = [f"and {len(items) - _MOST_NAMED:,} more"]
    if items:
        text = "New days, places and sources teach more than further clips of one recording."
        yield Advice("Record more of these", text, items, "classes")


def _false_alarms(result: Evaluation) -> Iterator[Advice]:
    if result.false_alarms > result.background_clips / 20:
        said = Counter(name for each in result.outcomes if not each.truth for name in each.labels)
        text = (
            f"{result.false_alarms:,} of {result.background_clips:,} background clips got a label, "
            f"most often “{said.most_common(1)[0][0]}”. If they do not hold that sound, train with "
            "more recordings like them, through --background."
        )
        if result.from_marks:
            text += " If they do, mark those calls: a run's review.csv lists the likeliest."
        yield Advice("Teach it what to ignore", text)


def _wide_interval(result: Evaluation) -> Iterator[Advice]:
    low, high = result.interval or (0, 0)
    if high - low > 0.2:
        text = (
            f"With so few recordings, the true figure may lie anywhere from {low:.0%} to "
            f"{high:.0%}. Four times as many would about halve that range."
        )
        yield Advice("Measure on more recordings", text)
