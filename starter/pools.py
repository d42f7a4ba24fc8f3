"""Gather the stored sound, keeping each finished part in a cache."""

import csv
import functools
import io
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from ossicle import files
from ossicle.audio.blocks import Samples
from starter import speech
from starter.recordings import Recording, decode, recordings, unpack
from starter.scenes import Pools

_SPEECH_PARTS = 10
_PART_UTTERANCES = 500


def gather(cache: Path, ambience: Iterable[Path]) -> Pools:
    """Download, decode and synthesise whatever `cache` lacks, and write its `credits.csv`."""
    found = list(recordings(cache / "packages"))
    files.write(cache / "credits.csv", _credits(found))
    music = [recording.content for recording in found if "/music/" in recording.name]
    effects = [recording.content for recording in found if "/music/" not in recording.name]
    dictionary = unpack("wamerican", cache / "packages") / "usr/share/dict/american-english"
    words = speech.vocabulary(dictionary.read_text(encoding="utf-8"))

    def speak(part: int) -> list[Samples]:
        rng = np.random.default_rng([1, part])
        return [speech.utterance(rng, words) for _ in range(_PART_UTTERANCES)]

    return Pools(
        effects=cached(cache / "effects.npz", lambda: map(decode, effects)),
        music=cached(cache / "music.npz", lambda: map(decode, music)),
        ambience=cached(cache / "ambience.npz", lambda: (decode(p.read_bytes()) for p in ambience)),
        speech=[
            utterance
            for part in range(_SPEECH_PARTS)
            for utterance in cached(cache / f"speech/{part:03}.npz", functools.partial(speak, part))
        ],
    )


def cached(path: Path, make: Callable[[], Iterable[Samples]]) -> list[Samples]:
    """The clips saved at `path`, made first if need be."""
    if not path.exists():
        clips = list(make())
        with files.replacing(path) as temporary:
            np.savez(temporary, *clips)
    with np.load(path) as archive:
        return list(archive.values())


def _credits(found: list[Recording]) -> str:
    text = io.StringIO()
    rows = [(recording.name, recording.licence, recording.authors) for recording in found]
    csv.writer(text, lineterminator="\n").writerows([("recording", "licence", "authors"), *rows])
    return text.getvalue()
