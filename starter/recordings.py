"""Freely licensed recordings, taken from Debian packages."""

import fnmatch
import gzip
import io
import re
import struct
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile  # type: ignore[import-untyped]
import soxr

from ossicle.audio.blocks import Samples
from ossicle.training.teacher import Teacher

PROGRAMS = ("apt-get", "dpkg-deb")

# Each has a machine-readable copyright file, which decides file by file what may be used.
_PACKAGES = (
    "sonic-pi-samples",
    "supertuxkart-data",
    "endless-sky-data",
    "redeclipse-data",
    "naev-data",
)
_ALLOWED = re.compile(r"CC0(-1\.0)?|CC-BY-\d\.\d|public-domain|PD")
_SUFFIXES = (".ogg", ".wav", ".flac")
_LONGEST_S = 120
_IN_ESC10 = "Fire.ocg/Fire."  # cut from Freesound's recording 4211, as is a clip of the benchmark


class Recording(NamedTuple):
    """An encoded sound file and its credit."""

    name: str
    licence: str
    authors: str
    content: bytes


def unpack(package: str, cache: Path) -> Path:
    """The folder that holds a package's files. Nothing is installed."""
    folder = cache / package
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        subprocess.run(["apt-get", "download", package], cwd=cache, check=True)
        archive, partial = next(cache.glob(f"{package}_*.deb")), cache / f"{package}.partial"
        subprocess.run(["dpkg-deb", "-x", archive, partial], check=True)
        partial.rename(folder)
        archive.unlink()
    return folder


def recordings(cache: Path) -> Iterator[Recording]:
    """Every recording that the trunk may hear."""
    for package in _PACKAGES:
        yield from licensed(unpack(package, cache) / "usr/share", package)
    packed = (unpack("openclonk-data", cache) / "usr/share/games/openclonk/Sound.ocg").read_bytes()
    for name, content in _group_members(gzip.decompress(b"\x1f\x8b" + packed[2:])):
        if name.endswith(_SUFFIXES) and not name.startswith(_IN_ESC10):
            yield Recording(f"openclonk-data/{name}", "CC-BY-3.0 or CC0", "OpenClonk", content)


def licensed(share: Path, package: str) -> Iterator[Recording]:
    """The sound files under `share` that the copyright file puts under an allowed licence."""
    text = (share / "doc" / package / "copyright").read_text(encoding="utf-8")
    paragraphs = [
        dict(re.findall(r"^(\w+):(.*(?:\n[ \t].*)*)", paragraph, re.MULTILINE))
        for paragraph in re.split(r"\n\s*\n", text)
    ]
    # Patterns name paths in the source package, whose first folder may differ once installed.
    rules = [
        ("*/" + re.sub(r"^(\./)?(etc/)?", "", pattern), fields)
        for fields in paragraphs
        for pattern in fields.get("Files", "").split()
    ]
    for path in sorted(share.rglob("*")):
        if path.suffix not in _SUFFIXES or path.is_symlink() or " " in path.name:
            continue  # a pattern cannot hold a space, so such a file's licence is in doubt
        matches = [fields for pattern, fields in rules if fnmatch.fnmatch(str(path), pattern)]
        for licence in matches[-1]["License"].split("\n")[0].strip().split(" or "):
            if _ALLOWED.fullmatch(licence):
                authors = " ".join(re.sub("<.*?>", "", matches[-1]["Copyright"]).split())
                name = f"{package}/{path.parent.name}/{path.name}"
                yield Recording(name, licence, authors, path.read_bytes())
                break


def decode(content: bytes) -> Samples:
    """The start of a sound file, in mono at the teacher's rate."""
    with soundfile.SoundFile(io.BytesIO(content)) as file:
        samples = file.read(_LONGEST_S * file.samplerate, dtype="float32", always_2d=True)
        return np.asarray(soxr.resample(samples.mean(axis=1), file.samplerate, Teacher.rate_hz))


def _group_members(group: bytes) -> Iterator[tuple[str, bytes]]:
    """The files of an OpenClonk group: a scrambled header, a table of entries, then their data."""
    header_bytes, entry_bytes = 204, 316
    # The header is XORed with 237 and reversed in threes, which moves the count's low bytes here.
    count = (group[38] ^ 237) | (group[37] ^ 237) << 8
    data = header_bytes + count * entry_bytes
    for at in range(header_bytes, data, entry_bytes):
        raw, is_group, size, offset = struct.unpack_from("<260s4xii4xi", group, at)
        name, content = raw.split(b"\0")[0].decode(), group[data + offset : data + offset + size]
        if is_group:
            yield from ((f"{name}/{inner}", member) for inner, member in _group_members(content))
        else:
            yield name, content
