"""Blocks of samples -> log-mel frames: the one front end, for training and for inference."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import soxr
from numpy.typing import NDArray

from ossicle.audio.blocks import Block, Samples
from ossicle.config import Frontend

Frames = NDArray[np.float32]  # (frames, bands): the natural log of mel power plus the floor

# Slaney's mel scale: linear up to 1 kHz, then 27 mels for each factor of 6.4.
_KNEE_HZ, _KNEE_MEL, _MELS_PER_LOG = 1000.0, 15.0, 27 / np.log(6.4)

_CHUNK_SAMPLES = 1 << 17  # at the model's rate, so that a chunk's spectra stay in the cache
# BLAS and FFT kernels round differently for different shapes and rows. Frames are therefore always
# computed in whole tiles, counted from the first frame, and come out the same to the last bit.
_TILE_FRAMES = 16


def band_edges_hz(frontend: Frontend) -> NDArray[np.float64]:
    """The `bands + 2` corners of the triangular filters; band `i` peaks at corner `i + 1`."""
    ends = np.array([frontend.low_hz, frontend.high_hz]) / _KNEE_HZ
    low, high = np.minimum(ends, 1) * _KNEE_MEL + np.log(np.maximum(ends, 1)) * _MELS_PER_LOG
    mels = np.linspace(low, high, frontend.bands + 2)
    above = np.exp(np.maximum(mels - _KNEE_MEL, 0) / _MELS_PER_LOG)
    return np.asarray(_KNEE_HZ * np.minimum(mels / _KNEE_MEL, 1) * above)


@functools.lru_cache(8)
def filter_bank(frontend: Frontend) -> NDArray[np.float32]:
    """(FFT bins, bands) triangles of equal area."""
    edges = band_edges_hz(frontend)
    left, peak, right = edges[:-2], edges[1:-1], edges[2:]
    hz = np.fft.rfftfreq(frontend.fft_samples, 1 / frontend.sample_rate_hz)[:, None]
    triangles = np.minimum((hz - left) / (peak - left), (right - hz) / (right - peak)).clip(0)
    triangles[:, right > frontend.top_hz + 1e-3] = 0
    return np.asarray(triangles * 2 / (right - left), dtype=np.float32)


@functools.lru_cache(8)
def taper(frontend: Frontend) -> Samples:
    """The periodic analysis window."""
    shape = np.hanning if frontend.taper == "hann" else np.hamming
    return shape(frontend.fft_samples + 1)[:-1].astype(np.float32)


def low_rate_warning(name: object, rate_hz: int, frontend: Frontend) -> str:
    return (
        f"{name}: a sample rate of {rate_hz} Hz holds nothing above {rate_hz // 2} Hz, and the "
        f"model hears up to {frontend.top_hz:.0f} Hz. Record at a higher rate if you can."
    )


def resample(blocks: Iterable[Block], rate_hz: int) -> Iterator[Samples]:
    """Bring blocks to one rate, in chunks of bounded size. Where they end makes no difference."""
    for source_hz, run in itertools.groupby(blocks, key=lambda block: block.rate_hz):
        length = _CHUNK_SAMPLES * source_hz // rate_hz
        chunks = (
            samples[start : start + length]
            for samples, _ in run
            for start in range(0, len(samples), length)
        )
        if source_hz == rate_hz:
            yield from chunks
            continue
        stream = soxr.ResampleStream(source_hz, rate_hz, 1)
        yield from map(stream.resample_chunk, chunks)
        yield stream.resample_chunk(np.empty(0, np.float32), last=True)


def log_mel(blocks: Iterable[Block], frontend: Frontend) -> Iterator[Frames]:
    """Yield centred frames as soon as they are complete: `1 + samples // hop` of them in all."""
    return (piece() for piece in log_mel_pieces(blocks, frontend))


def log_mel_pieces(blocks: Iterable[Block], frontend: Frontend) -> Iterator[Callable[[], Frames]]:
    """`log_mel`, with each chunk's transform left to do, on any thread and in any order."""
    size, hop = frontend.fft_samples, frontend.hop_samples
    pending = np.zeros(size // 2, np.float32)
    done = 0
    chunks = _emphasise(resample(blocks, frontend.sample_rate_hz), frontend.preemphasis)
    for chunk in itertools.chain(chunks, [np.zeros(size - size // 2, np.float32)]):
        pending = np.concatenate([pending, chunk], dtype=np.float32)
        count = (len(pending) - size) // hop + 1
        if count < 1:
            continue
        frames = np.ndarray((count, size), np.float32, pending, strides=(4 * hop, 4))
        yield functools.partial(_transform, frames, done, frontend)
        pending, done = pending[count * hop :], done + count


def _transform(frames: Samples, first: int, frontend: Frontend) -> Frames:
    """The log-mel of (frames, samples), which begin at frame `first` of their recording."""
    (count, size), bank = frames.shape, filter_bank(frontend)
    rows = slice(first % _TILE_FRAMES, first % _TILE_FRAMES + count)
    tiles = np.empty((rows.stop + -rows.stop % _TILE_FRAMES, size), np.float32)
    tiles[: rows.start] = tiles[rows.stop :] = 0
    # NumPy's FFT stays in float32, and is eight times quicker, only if it divides by the size.
    # That is then as quick as SciPy's, which takes a tenth of a second to import.
    np.multiply(frames, taper(frontend) * size, out=tiles[rows])
    power = np.abs(np.fft.rfft(tiles, norm="forward"))
    power *= power
    mel: Frames = (power.reshape(-1, _TILE_FRAMES, len(bank)) @ bank).reshape(len(tiles), -1)
    mel += frontend.floor
    return np.log(mel, out=mel)[rows]


def spectrogram(samples: Samples, rate_hz: int, frontend: Frontend) -> Frames:
    """All the frames of mono samples that are already in memory."""
    return np.concatenate(list(log_mel([Block(samples, rate_hz)], frontend)))


def _emphasise(chunks: Iterable[Samples], coefficient: float) -> Iterator[Samples]:
    if not coefficient:
        yield from chunks
        return
    joined = np.zeros(1, np.float32)
    for chunk in chunks:
        joined = np.concatenate([joined[-1:], chunk])
        yield joined[1:] - np.float32(coefficient) * joined[:-1]
