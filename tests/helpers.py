"""Small generated recordings, and the command line as a real process."""

import os
import subprocess
import sys

import numpy as np
import pytest
import soundfile

RATE = 16_000
QUICK = {"steps": 60, "folds": 1, "curve_points": 0}


def save(path, samples, rate=RATE):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate)
    return path


def noise(rng, seconds, rate=RATE, level=0.01):
    return rng.normal(0, level, round(seconds * rate))


def beep(rng, hz, seconds, rate=RATE):
    """A tone near `hz` with soft edges."""
    t = np.arange(round(seconds * rate)) / rate
    edges = np.minimum(np.minimum(t, t[::-1]) / 0.02, 1)
    return rng.uniform(0.1, 0.3) * np.sin(2 * np.pi * hz * rng.uniform(0.98, 1.02) * t) * edges


def add(samples, sound, start_s, rate=RATE):
    samples[round(start_s * rate) :][: len(sound)] += sound
    return samples


def command(*words):
    return [sys.executable, "-m", "ossicle", *map(str, words)]


def cli(*words, **options):
    return subprocess.run(command(*words), capture_output=True, text=True, check=False, **options)


def on_a_full_disk(room, *words, **variables):
    """The last line of a command that fails, since no file may grow past `room` bytes."""
    resource = pytest.importorskip("resource")
    done = cli(
        *words,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1", **variables},
    )
    assert (done.returncode, done.stderr.count("error:")) == (1, 1)
    assert "Traceback" not in done.stderr
    return done.stderr.splitlines()[-1]
