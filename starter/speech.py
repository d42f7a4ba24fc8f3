"""Random dictionary words, spoken by three synthesisers."""

import functools
import json
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import scipy.io.wavfile
import soxr
from huggingface_hub import hf_hub_download
from numpy.random import Generator

from ossicle.audio.blocks import Samples
from ossicle.training.teacher import Teacher

PROGRAMS = ("espeak-ng", "flite")

_PIPER_VOICES = ("ljspeech", "john")  # both learnt from public-domain readings
_FLITE_VOICES = ("slt", "rms", "awb")
_ACCENTS = ("en-us", "en-us", "en-gb", "en-gb-scotland", "en-029", "en-gb-x-rp", "de", "fr", "es")
_VARIANTS = (*(f"m{n}" for n in range(1, 8)), *(f"f{n}" for n in range(1, 6)), "klatt", "whisper")

# Spoken digits are a benchmark, so the trunk must never hear one, nor a word that sounds the same.
_NUMBER = re.compile(
    "zero|one|two|three|four|five|six|seven|eight|nine|^(oh|won|to|too|for|fore|ate)s?$"
)


def vocabulary(dictionary: str) -> list[str]:
    """The short, plain words of a word list, without numbers."""
    words = re.findall("^[a-z]{2,8}$", dictionary, re.MULTILINE)
    return [word for word in words if not _NUMBER.search(word)]


def utterance(rng: Generator, words: list[str]) -> Samples:
    """One word or a few, in a random voice, at the teacher's rate."""
    count = rng.choice([1, 1, 2, 3, 5])
    # The shorter of two draws, since commands are short words.
    drawn = rng.integers(len(words), size=(count, 2))
    text = " ".join(min(words[a], words[b], key=len) for a, b in drawn) + "..?!,"[rng.choice(5)]
    speak = (_piper, _flite, _espeak)[rng.choice(3, p=[0.4, 0.35, 0.25])]
    samples, rate_hz = speak(rng, text)
    return np.asarray(soxr.resample(samples, rate_hz, Teacher.rate_hz))


def _espeak(rng: Generator, text: str) -> tuple[Samples, int]:
    voice = f"{rng.choice(_ACCENTS)}+{rng.choice(_VARIANTS)}"
    pace, pitch = str(rng.integers(120, 210)), str(rng.integers(15, 85))
    return _record("espeak-ng", "-v", voice, "-s", pace, "-p", pitch, text, "-w")


def _flite(rng: Generator, text: str) -> tuple[Samples, int]:
    pace = f"duration_stretch={rng.uniform(0.8, 1.4)}"
    pitch = f"f0_shift={rng.uniform(0.75, 1.4)}"
    voice = rng.choice(_FLITE_VOICES)
    return _record("flite", "-voice", voice, "--setf", pace, "--setf", pitch, "-t", text, "-o")


def _record(*command: str) -> tuple[Samples, int]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "speech.wav")
        subprocess.run([*command, path], check=True)
        rate_hz, samples = scipy.io.wavfile.read(path)
    return np.asarray(samples / 32768, dtype=np.float32), rate_hz


def _piper(rng: Generator, text: str) -> tuple[Samples, int]:
    session, ids, rate_hz = _piper_voice(rng.choice(_PIPER_VOICES))
    command = ["espeak-ng", "-q", "--ipa", "-v", ("en-us", "en-us", "en-gb")[rng.choice(3)], text]
    phonemes = subprocess.check_output(command, encoding="utf-8").strip() + text[-1]
    padded = [ids[symbol] + ids["_"] for symbol in "^" + phonemes if symbol in ids]
    tokens = np.concatenate([*padded, ids["$"]])
    noise_pace_rhythm = rng.uniform([0.4, 0.85, 0.5], [0.9, 1.4, 1.0]).astype(np.float32)
    feed = {"input": tokens[None], "input_lengths": [len(tokens)], "scales": noise_pace_rhythm}
    return session.run(None, feed)[0].ravel(), rate_hz


@functools.cache
def _piper_voice(name: str) -> tuple[onnxruntime.InferenceSession, dict[str, list[int]], int]:
    model, settings = (
        hf_hub_download("rhasspy/piper-voices", f"en/en_US/{name}/medium/en_US-{name}-medium.{end}")
        for end in ("onnx", "onnx.json")
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    voice = json.loads(Path(settings).read_bytes())
    session = onnxruntime.InferenceSession(model, options)
    return session, voice["phoneme_id_map"], voice["audio"]["sample_rate"]
