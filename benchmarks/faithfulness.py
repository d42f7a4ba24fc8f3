"""Does masking the regions that `explain` names lower the score more than masking others?

    python benchmarks/faithfulness.py ESC10 WORK_FOLDER

One network learns from all folds but the first, whose clips are then masked. A masked region
gets the clip's median spectrum: a hole of silence would be a new sound, wherever it lay.
"""

import csv
import sys
from pathlib import Path

import numpy as np

import ossicle
from ossicle.data.dataset import Clip
from ossicle.data.layouts import read_dataset
from ossicle.runtime.explain import explain
from ossicle.runtime.scores import clip_logits, probabilities

SHARES = (0.05, 0.1, 0.2)
DRAWS = 10


def masked_scores(model: ossicle.Classifier, path: Path, random: np.random.Generator) -> np.ndarray:
    """(shares, [unmasked, named, loudest, random], [probability, logit]) of the top class."""
    shown, info = model.explain(path), model.info
    frames, (rows, steps) = shown.frames, shown.values.shape
    index = info.classes.index(shown.label)
    step = np.minimum(np.round(np.arange(len(frames)) / info.stride_frames).astype(int), steps - 1)
    row = np.arange(frames.shape[1]) * rows // frames.shape[1]
    region = row * steps + step[:, None]
    usual = np.median(frames, axis=0)
    loudness = np.bincount(region.ravel(), np.exp(frames).ravel(), rows * steps)

    def without(ranking: np.ndarray, share: float) -> list[float]:
        chosen = np.argsort(-ranking)[: round(share * rows * steps)]
        logits = clip_logits(model.graph, [np.where(np.isin(region, chosen), usual, frames)])
        return [probabilities(logits, info)[index], logits[index]]

    return np.array(
        [
            [
                [shown.score, shown.logit],
                without(shown.values.ravel(), share),
                without(loudness, share),
                np.mean([without(random.random(rows * steps), share) for _ in range(DRAWS)], 0),
            ]
            for share in SHARES
        ]
    )


def points_rightly(model: ossicle.Classifier, clip: Clip, other: Clip) -> bool:
    """With `other` joined to its end, is the strongest evidence for its class still in `clip`?"""
    own, joined = (np.concatenate(list(model.frames(each.path))) for each in (clip, other))
    shown = explain(model.graph, np.concatenate([own, joined]), clip.labels[0])
    return shown.values.sum(0).argmax() * model.info.stride_frames < len(own)


def main(data: Path, work: Path) -> None:
    clips = read_dataset(data).clips
    first = min(clip.fold for clip in clips)
    work.mkdir(parents=True, exist_ok=True)
    with (work / "labels.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["path", "label", "group", "split"])
        for clip in clips:
            split = "test" if clip.fold == first else "train"
            table.writerow([clip.path.resolve(), clip.labels[0], clip.group, split])
    settings = {"calibrate": False}
    ossicle.train(work / "labels.csv", work / "run", settings=settings, resume=True, jobs=1)
    model, random = ossicle.load(work / "run"), np.random.default_rng(0)
    held_out = [clip for clip in clips if clip.fold == first]
    scores = np.array([masked_scores(model, clip.path, random) for clip in held_out])
    print(f"Mean probability (and logit) of the top class, over {len(scores)} held-out clips")
    print("masked\tunmasked\tnamed\tloudest\trandom\tclips where named beats random")
    for share, table in zip(SHARES, scores.swapaxes(0, 1), strict=True):
        means = [f"{probability:.2f} ({logit:.1f})" for probability, logit in table.mean(0)]
        print(f"{share:.0%}", *means, (table[:, 1, 1] < table[:, 3, 1]).sum(), sep="\t")
    pairs = [(c, random.choice([o for o in held_out if o.labels != c.labels])) for c in held_out]
    right = sum(points_rightly(model, *pair) for pair in pairs)
    print(
        f"Joined to a clip of another class, {right} of {len(pairs)} keep their strongest evidence"
    )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
