"""Change ten labels on purpose, and see where they rank among the suspects of `crossval`'s report.

python benchmarks/suspects.py ESC10 WORK_FOLDER
"""

import csv
import sys
from pathlib import Path

import numpy as np

import ossicle
from ossicle.data.layouts import read_dataset
from ossicle.report.page import SHOWN
from ossicle.report.suspects import suspects

CHANGED = 10


def main(data: Path, work: Path) -> None:
    dataset, random = read_dataset(data.resolve()), np.random.default_rng(0)
    changed = {
        clip.path: random.choice([name for name in dataset.classes if name not in clip.labels])
        for clip in (dataset.clips[i] for i in random.permutation(len(dataset.clips))[:CHANGED])
    }
    work.mkdir(parents=True, exist_ok=True)
    with (work / "labels.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["path", "label", "group", "fold"])
        for clip in dataset.clips:
            table.writerow(
                [clip.path, changed.get(clip.path, clip.labels[0]), clip.group, clip.fold]
            )
    run = ossicle.crossval(work / "labels.csv", work / "run", resume=True, jobs=1)
    ranks = [
        rank
        for rank, suspect in enumerate(suspects(run), start=1)
        if Path(suspect.outcome.path) in changed
    ]
    found = sum(rank <= SHOWN for rank in ranks)
    print(f"{found} of {CHANGED} changed labels are among the first {SHOWN}; ranks {ranks}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
