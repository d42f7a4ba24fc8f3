"""Make a data set of musical instruments, which nothing was tuned on.

    python benchmarks/instruments.py NEW_FOLDER
    ossicle crossval NEW_FOLDER

Three General MIDI sound fonts each play twelve instruments, and each font is a fold, so a model
is scored on samples that it has not heard. Needs Debian's fluidsynth, fluid-soundfont-gm,
timgm6mb-soundfont and csound-soundfont.
"""

import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import planted
import soundfile
from detection import write_table

FONTS = [
    Path("/usr/share/sounds/sf2", f"{name}.sf2") for name in ("FluidR3_GM", "TimGM6mb", "sf_GMbank")
]
# The MIDI program, and the lowest of the 24 notes that are drawn from.
INSTRUMENTS = {
    "piano": (0, 48),
    "vibraphone": (11, 55),
    "marimba": (12, 52),
    "organ": (19, 48),
    "accordion": (21, 53),
    "guitar": (24, 45),
    "violin": (40, 56),
    "choir": (52, 50),
    "trumpet": (56, 55),
    "saxophone": (65, 50),
    "clarinet": (71, 52),
    "flute": (73, 60),
}
NOTES, NOTE_S = 10, 3


def score(rng):
    """A MIDI file at 20 ticks a second: each note is held for 2 s, and cut off after 3."""
    track = b"".join(
        bytes([0, 0xC0, program, 0, 0x90, note, force, 40, 0x80, note, 0, 20, 0xB0, 120, 0])
        for program, lowest in INSTRUMENTS.values()
        for note, force in rng.integers([lowest, 50], [lowest + 24, 128], (NOTES, 2))
    )
    track += b"\0\xff\x2f\0"
    return struct.pack(">4sI3H4sI", b"MThd", 6, 0, 1, 10, b"MTrk", len(track)) + track


def play(font, midi):
    with tempfile.TemporaryDirectory() as folder:
        notes, sound = Path(folder, "notes.mid"), Path(folder, "notes.wav")
        notes.write_bytes(midi)
        options = ["-niq", "-R0", "-C0", "-g1", f"-r{planted.RATE_HZ}", "-F", sound]
        subprocess.run(["fluidsynth", *options, font, notes], check=True)
        return soundfile.read(sound, dtype="float32")[0].mean(1)


def main(folder):
    rng, rows, size = np.random.default_rng(0), [], NOTE_S * planted.RATE_HZ
    for font in FONTS:
        samples = play(font, score(rng))
        for index, label in enumerate(np.repeat(list(INSTRUMENTS), NOTES)):
            name = f"{font.stem}/{index}.wav"
            planted.save(folder / name, samples[index * size : (index + 1) * size])
            rows.append((name, label, font.stem))
    write_table(folder / "labels.csv", ["path", "label", "fold"], rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
