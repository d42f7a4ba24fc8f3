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


def show_evaluation(result: "Evaluation", form: Summary) -> None:
    if form is Summary.JSON:
        print_json(result, without=("outcomes", "curves"))
        return
    if result.accuracy is not None and result.interval is not None:
        _show_clips(result, result.accuracy, result.interval)
    elif not result.events:
        print(f"Accuracy cannot be measured: {result.method}.")
    if result.events:
        rows = [
            (
                each.method,
                *map(percent, (each.precision, each.recall)),
                f"{each.f1:.3f}",
                f"{each.false_alarms_per_hour:,.1f}",
            )
            for each in result.events.values()
        ]
        print()
        print_table([("detect, matched by", "precision", "recall", "F", "false an hour"), *rows])


def _show_clips(result: "Evaluation", accuracy: float, interval: tuple[float, float]) -> None:
    weakest = sorted(result.per_class, key=lambda name: result.per_class[name].f1)[:_MOST_CLASSES]
    title = "class" if len(weakest) == len(result.per_class) else "weakest classes"
    print_table(
        [(title, "clips", "precision", "recall")]
        + [
            (name, score.support, percent(score.precision), percent(score.recall))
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
    if result.false_alarms_per_hour is not None and not result.events:
        print(
            f"False alarms: {result.false_alarms:,}, or {result.false_alarms_per_hour:,.1f} an "
            "hour, in unmarked time. Calls that nobody marked count among them."
        )
    elif result.background_clips and not result.events:
        print(f"False alarms: {result.false_alarms:,} in {result.background_clips:,} other clips.")
    precision = result.mean_average_precision
    extra = "" if precision is None else f", mAP {precision:.3f}"
    low, high = interval
    print(
        f"{'Accuracy' if len(result.classes) > 1 else 'Recall'} {accuracy:.1%} "
        f"(95% interval {low:.1%} to {high:.1%}), macro F1 {result.macro_f1:.3f}{extra}, "
        f"on {result.clips:,} clips not trained on: {result.method}."
    )
