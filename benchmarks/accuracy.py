"""Accuracy, calibration and "unknown" of a preset on the three sets, as a Markdown table.

    python benchmarks/accuracy.py WORK_FOLDER [--preset best] [--seeds 4 5 6] [--set KEY=VALUE]

Finished runs in WORK_FOLDER are not repeated. With --trust, an ESC-10 model also meets silence,
hum, hiss and other sounds, and its unseen fold is played louder, quieter and at 16 kHz.
"""

import argparse
import csv
from pathlib import Path

import numpy as np
import planted
import soxr

import ossicle
from ossicle.cli.options import overrides

SETS = ("esc10", "other-sounds", "digits")


def accuracy(args):
    print("| Set | Accuracy | 95% interval | Seeds | Calibration error | Labelled | 8 bits cost |")
    print("| --- " * 7 + "|")
    for name in args.sets:
        runs = [
            ossicle.crossval(
                planted.DATA / name,
                args.folder / f"{name}-{seed}",
                preset=args.preset,
                settings=overrides(args.set),
                seed=seed,
                resume=True,
                jobs=args.jobs,
            )
            for seed in args.seeds
        ]
        rows = [
            (r.accuracy, *r.interval, r.calibration_error, r.labelled / r.clips, r.rounding_cost)
            for r in runs
        ]
        mean, low, high, error, labelled, cost = 100 * np.mean(rows, axis=0)
        seeds = ", ".join(f"{100 * run.accuracy:.1f}" for run in runs)
        print(
            f"| {name} | {mean:.1f} | {low:.1f} to {high:.1f} | {seeds} | {error / 100:.3f} "
            f"| {labelled:.0f}% | {cost:+.2f} |",
            flush=True,
        )


def trust(args):
    """One model, which never learnt from the last fold."""
    clips = planted.esc10()
    args.folder.mkdir(parents=True, exist_ok=True)
    with (args.folder / "seen.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("path", "label", "fold"), *(c for c in clips if c[2] != "5")])
    options = {"preset": args.preset, "seed": args.seeds[0], "jobs": args.jobs, "resume": True}
    ossicle.train(args.folder / "seen.csv", args.folder / "trust", **options)
    model, rate = ossicle.load(args.folder / "trust"), planted.RATE_HZ

    def labels(sounds, rate_hz=rate):
        return np.array([model.predict(x, rate_hz).label or "" for x in sounds])

    rng, t = np.random.default_rng(7), np.arange(5 * rate) / rate
    hums = [
        sum(np.sin(2 * np.pi * k * hz * t) / k for k in ks)
        for hz in (50, 60)
        for ks in ([1], [1, 2, 3, 5])
    ]
    unseen = [planted.read(path) for path, _, fold in clips if fold == "5"]
    groups = {
        "Silence": [0 * t],
        "Hum, -60 to -20 dB": [hum * gain for hum in hums for gain in (0.001, 0.01, 0.1)],
        "Hiss, -80 to -45 dB": [
            rng.normal(0, 10 ** (db / 20), len(t)) for db in range(-80, -40, 5)
        ],
        "other-sounds": map(planted.read, (planted.DATA / "other-sounds").rglob("*.flac")),
        "Its own unseen fold": unseen,
    }
    for name, sounds in groups.items():
        said = labels(sounds)
        print(f"{name}: {(said != '').sum()} of {len(said)} labelled")
    every = [planted.read(path) for path, _, _ in clips]
    before = labels(every)
    for name, after in {
        "20 dB quieter": labels(x / 10 for x in every),
        "20 dB louder": labels(x * 10 for x in every),
        "At 16 kHz": labels((soxr.resample(x, rate, 16_000) for x in every), 16_000),
    }.items():
        kept, new = before == after, np.array([fold == "5" for _, _, fold in clips])
        print(f"{name}: {kept.mean():.1%} keep their label, {kept[new].mean():.1%} of the unseen")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--preset", default="default")
    parser.add_argument("--seeds", type=int, nargs="+", default=[4, 5, 6])
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--set", action="append")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--trust", action="store_true")
    arguments = parser.parse_args()
    (trust if arguments.trust else accuracy)(arguments)
