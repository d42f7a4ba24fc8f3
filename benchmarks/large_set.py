"""Peak memory while training on generated log-mels as large as TAU 2019's. Linux and macOS.

    python benchmarks/large_set.py [FOLDER]

It needs 7 GB of disk in FOLDER, for the arrays and their cache, and deletes both afterwards.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

CLIPS, BANDS, FRAMES, CLASSES, TESTED = 14_400, 128, 469, 10, 400


def generate(folder: Path) -> None:
    """Noise in which each class has a louder band. Every clip differs, so each is cached."""
    rng, lines = np.random.default_rng(0), ["path,label,group,split"]
    folder.mkdir()
    for index in range(CLIPS):
        clip = rng.random((BANDS, FRAMES), np.float32)
        clip[12 * (index % CLASSES) :][:12] += 1
        np.save(folder / f"{index}.npy", clip)
        split = "test" if index < TESTED else "train"
        lines.append(f"{index}.npy,scene {index % CLASSES},{index},{split}")
    (folder / "labels.csv").write_text("\n".join(lines))


# The worker is ended and waited for, since only then is its peak counted.
TRAIN = """
import resource, sys, loky, ossicle
run = ossicle.crossval(sys.argv[1], preset="scene", settings={"epochs": 1}, jobs=1)
loky.get_reusable_executor(reuse=True).shutdown()
print(run.accuracy, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    with tempfile.TemporaryDirectory(dir=parser.parse_args().folder) as scratch:
        data, cache = Path(scratch, "data"), Path(scratch, "cache")
        generate(data)
        environment = os.environ | {"OSSICLE_CACHE": str(cache)}
        said = subprocess.check_output([sys.executable, "-c", TRAIN, data], env=environment)
        cached = sum(path.stat().st_size for path in cache.glob("*.features"))
    accuracy, caller = map(float, said.split())
    largest = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    unit = 1e-9 if sys.platform == "darwin" else 1024e-9
    print(f"{CLIPS:,} clips, {cached / 1e9:.2f} GB of features, one epoch, accuracy {accuracy:.2f}")
    print(f"peak resident memory: {caller * unit:.2f} GB in the caller")
    print(f"peak resident memory: {largest * unit:.2f} GB in the largest process, the worker")


if __name__ == "__main__":
    main()
