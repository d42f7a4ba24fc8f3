"""Rebuild the bundled example model: `python -m starter.bundle ESC10 WORK_FOLDER`."""

import csv
import shutil
import sys
from pathlib import Path

import onnx
from msgspec.structs import replace

import ossicle
from ossicle.cli.console import progress_display
from ossicle.data.layouts import read_dataset
from ossicle.runtime.modelfile import BUNDLED, MODEL_NAME
from ossicle.runtime.runfolder import RECORD, WEIGHTS
from ossicle.training.onnxfile import stamp

CREDITS = (
    "Learnt from ESC-10, labelled by K. J. Piczak (CC BY 3.0); github.com/karolpiczak/ESC-10 "
    "credits each Freesound clip. Taught by OpenAI's Whisper."
)


def main(esc10: Path, work: Path) -> None:
    work.mkdir(parents=True, exist_ok=True)
    with (work / "labels.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["path", "label", "group", "fold"])
        for clip in read_dataset(esc10.resolve()).clips:
            table.writerow([clip.path, clip.labels[0].lower(), clip.group, clip.fold])
    with progress_display() as progress:
        run = ossicle.train(
            work / "labels.csv", work / "run", preset="best", resume=True, progress=progress
        )
    BUNDLED.mkdir(exist_ok=True)
    model = stamp(onnx.load(work / "run" / MODEL_NAME), replace(run.model, credits=CREDITS))
    (BUNDLED / MODEL_NAME).write_bytes(model)
    for name in (RECORD, WEIGHTS):  # for `evaluate` to know its clips, and for `explain`'s views
        shutil.copyfile(work / "run" / name, BUNDLED / name)
    print(f"Accuracy {run.accuracy} {run.interval} after {run.seconds:.0f} s")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
