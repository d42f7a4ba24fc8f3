"""Event F-score and false alarms of `detect`, beside YAMNet under a linear head.

    python benchmarks/detection.py NEW_FOLDER

Models learn from four folds of ESC-10. Clips of the other are planted 10 dB above the second half
of each site-noise recording. With "background", the first halves are learnt as background.
"""

import argparse
import csv
import itertools
import os
import sys
from pathlib import Path

import numpy as np
import planted
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ossicle
from ossicle.scoring.events import Recording, Span, overlap_scores

PLANTINGS = 3  # of each second half, with other clips in other places
MARKED_SHARE = 0.3
APART_S = (7, 10)  # nearer calls of one class would be one bout


def write_table(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def shuffled(clips, rng):
    return itertools.cycle([clips[index][:2] for index in rng.permutation(len(clips))])


def ours(table, output, background=None):
    ossicle.train(table, output, background=background, resume=True)
    model = ossicle.load(output)
    return lambda path: [Span(event.start, event.end, event.label) for event in model.detect(path)]


def peer(clips, backgrounds):
    """Each window of 0.975 s gets a class; a run of one class above 0.9 is an event."""
    sys.path.insert(0, os.environ.get("OSSICLE_PEERS", "../shared/peers"))
    import yamnet

    net, step_s = yamnet.Yamnet(embeddings=True), yamnet.WINDOW / yamnet.RATE
    rows = [(net.run(path), "") for path in backgrounds]
    for path, label, _ in clips:  # only the windows that hold the sound
        windows = net.run(path)
        peaks = np.array([abs(x).max() for x in np.array_split(planted.read(path), len(windows))])
        rows.append((windows[peaks > peaks.max() / 10], label))
    head = make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000))
    head.fit(np.concatenate([x for x, _ in rows]), [label for x, label in rows for _ in x])

    def detect(path):
        scores, spans, place = head.predict_proba(net.run(path)), [], 0
        labels = np.where(scores.max(1) > 0.9, head.classes_[scores.argmax(1)], "")
        for label, run in itertools.groupby(labels):
            start, place = place, place + len(list(run))
            spans += [Span(start * step_s, place * step_s, str(label))] * bool(label)
        return spans

    return detect


def from_marks(marks, share, output, rng):
    kept = sorted(rng.permutation(len(marks))[: round(share * len(marks))])
    header = ["path", "label", "start", "end", "group"]
    table = write_table(output.with_name(f"{output.name}.csv"), header, [marks[i] for i in kept])
    return ours(table, output)


def trial(detect, scenes, quiet):
    recordings = [Recording(spans, detect(path), seconds) for path, spans, seconds in scenes]
    return recordings, sum(len(detect(path)) for path in quiet)


def report(name, *trials):
    scores = overlap_scores([recording for recordings, _ in trials for recording in recordings])
    figures = " | ".join(f"{x:.3f}" for x in (scores.precision, scores.recall, scores.f1))
    print(f"| {name} | {figures} | {sum(alarms for _, alarms in trials)} |", flush=True)


def each_alone(folder, fold, firsts, seconds):
    """A model for every class, from recordings in which only that class is planted."""
    rng, trials = np.random.default_rng(1), {1: [], MARKED_SHARE: []}
    for label in sorted({label for _, label, _ in planted.esc10()}):
        clips = [clip for clip in planted.esc10() if clip[1] == label]
        seen = shuffled([clip for clip in clips if clip[2] != fold], rng)
        unseen = shuffled([clip for clip in clips if clip[2] == fold], rng)
        marks, scenes = [], []
        for first, second in zip(firsts, seconds, strict=True):
            mix, spans = planted.plant(planted.read(first), seen, rng, gap_s=APART_S)
            path = planted.save(folder / label / "marked" / first.name, mix).resolve()
            marks += [(path, label, span.start, span.end, first.stem) for span in spans]
            mix, spans = planted.plant(planted.read(second), unseen, rng, gap_s=APART_S)
            path = planted.save(folder / label / "scenes" / second.name, mix)
            scenes.append((path, spans, len(mix) / planted.RATE_HZ))
        for share, done in trials.items():
            detect = from_marks(marks, share, folder / label / f"marks-{share}", rng)
            done.append(trial(detect, scenes, seconds))
    for share, done in trials.items():
        report(f"each class alone, {share:.0%} marked", *done)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--fold", choices=list("12345"), default="5", help="the unseen one")
    rows = ["default", "background", "peer", "marks", "alone"]
    parser.add_argument("--only", nargs="+", choices=rows, default=rows)
    args = parser.parse_args()
    folder, rng = args.folder, np.random.default_rng(0)
    seen = [clip for clip in planted.esc10() if clip[2] != args.fold]
    unseen = shuffled([clip for clip in planted.esc10() if clip[2] == args.fold], rng)
    seen_in_turn = shuffled(seen, rng)
    scenes, wholes, firsts, seconds, marks = [], [], [], [], []
    for name, noise in planted.site_noise():
        first, second = np.array_split(noise, 2)
        wholes.append(planted.save(folder / "whole" / f"{name}.wav", noise))
        firsts.append(planted.save(folder / "first" / f"{name}.wav", first))
        seconds.append(planted.save(folder / "second" / f"{name}.wav", second))
        for index in range(PLANTINGS):
            mix, spans = planted.plant(second, unseen, rng)
            path = planted.save(folder / "scenes" / f"{name}-{index}.wav", mix)
            scenes.append((path, spans, len(mix) / planted.RATE_HZ))
            mix, spans = planted.plant(first, seen_in_turn, rng)
            path = planted.save(folder / "marked" / f"{name}-{index}.wav", mix).resolve()
            marks += [(path, span.label, span.start, span.end, name) for span in spans]
    table = write_table(folder / "clips.csv", ["path", "label", "fold"], seen)
    print(f"{sum(len(spans) for _, spans, _ in scenes)} events; {len(marks)} to mark\n")
    print("| Model | Precision | Recall | F | False alarms in noise alone |\n" + "| --- " * 5 + "|")
    if "default" in args.only:
        report("default", trial(ours(table, folder / "default"), scenes, wholes))
    if "background" in args.only:
        report("background", trial(ours(table, folder / "site", folder / "first"), scenes, seconds))
    if "peer" in args.only:
        report("YAMNet", trial(peer(seen, []), scenes, wholes))
        report("YAMNet, background", trial(peer(seen, firsts), scenes, seconds))
    for share in (1, MARKED_SHARE) if "marks" in args.only else ():
        detect = from_marks(marks, share, folder / f"marks-{share}", rng)
        report(f"{share:.0%} marked", trial(detect, scenes, seconds))
    if "alone" in args.only:
        each_alone(folder / "alone", args.fold, firsts, seconds)


if __name__ == "__main__":
    main()
