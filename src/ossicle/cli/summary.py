"""An evaluation as the terminal shows it."""

from typing import TYPE_CHECKING

from ossicle.cli.console import print_json, print_table
from ossicle.cli.options import Summary
from ossicle.runtime.formats import printable

if TYPE_CHECKING:
    from ossicle.scoring.results import Evaluation

_MOST_CLASSES = 20


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def show_evaluation(result: Evaluation, form: Summary) -> None:
    if form is Summary.JSON:
        print_json(result, without=("outcomes", "curves"))
        return
    if result.accuracy is not None and result.interval is not None:
        _show_clips(result, result.accuracy, result.interval)
    else:
        _show_false_alarms(result)
        print(f"Accuracy cannot be measured: {result.method}.")
    if result.events:
        _show_events(result)


def _show_events(result: Evaluation) -> None:
    rows = [
        (
            name,
            percent(each.precision if each.hits + each.false_alarms else None),
            percent(each.recall if each.hits + each.misses else None),
            f"{each.f1:.3f}" if each.hits + each.misses else "-",
            f"{each.false_alarms_per_hour:,.1f}",
        )
        for name, each in result.events.items()
    ]
    print()
    print_table([("detect, by", "precision", "recall", "F", "false alarms an hour"), *rows])
    for name, each in result.events.items():
        print(f"  {name}: {each.method}")


def _show_false_alarms(result: Evaluation) -> None:
    if result.background_clips and not result.events:  # which count them as `detect` gives them
        rate = result.false_alarms_per_hour
        hourly = "" if rate is None else f", or {rate:,.1f} an hour"
        if result.from_marks:
            hourly += ", counting any unmarked calls"
        count = f"{result.false_alarms:,} in {result.background_clips:,} background clips"
        print(f"False alarms: {count}{hourly}.")


def _show_clips(result: Evaluation, accuracy: float, interval: tuple[float, float]) -> None:
    weakest = sorted(result.per_class, key=lambda name: result.per_class[name].f1)[:_MOST_CLASSES]
    title = "class" if len(weakest) == len(result.per_class) else "weakest classes"
    print_table(
        [(title, "clips", "precision", "recall")]
        + [
            (
                name,
                score.support,
                percent(score.precision if score.predicted else None),
                percent(score.recall if score.support else None),
            )
            for name, score in result.per_class.items()
            if name in weakest
        ]
    )
    for tag, values in result.by_tag.items():
        shares = (f"{name} {estimate.value:.1%}" for name, estimate in values.items())
        print(printable(f"By {tag}: {', '.join(shares)}"))
    print()
    if len(result.classes) > 1 and result.labelled < result.clips:
        print(
            f"{result.labelled:,} of {result.clips:,} clips got a label, and "
            f'{percent(result.labelled_accuracy)} of those were right; the rest were "unknown".'
        )
    _show_false_alarms(result)
    precision = result.mean_average_precision
    extra = "" if precision is None else f", mAP {precision:.3f}"
    low, high = interval
    print(
        f"{'Accuracy' if len(result.classes) > 1 else 'Recall'} {accuracy:.1%} "
        f"(95% interval {low:.1%} to {high:.1%}), macro F1 {result.macro_f1:.3f}{extra}, "
        f"on {result.clips:,} clips not trained on: {result.method}."
    )
