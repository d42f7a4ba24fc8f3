"""A spectrogram in grey with a map over it in colour, as pixels, and the marks on its axes."""

import numpy as np
from numpy.typing import NDArray

from ossicle.audio.frontend import Frames, band_edges_hz
from ossicle.config import Frontend

FOR, AGAINST = "#f0620c", "#1f7ae0"
_RANGE = 6 * np.log(10)  # 60 dB of power


def shade(
    frames: Frames, values: NDArray[np.float32] | None, stride: float, *, width: int, height: int
) -> NDArray[np.uint8]:
    """(height, width, 3), highest band first. A column of `values` is `stride` frames long."""
    power = frames.T - frames.min()
    level = _resized(power, np.arange(len(frames)) + 0.5, len(frames), width, height)
    low = max(level.max() - _RANGE, np.quantile(level, 0.02))
    loud = ((level - low) / max(level.max() - low, 1.0)).clip(0, 1)[..., None]
    pixels = (0.99 - 0.86 * loud**1.5) * np.ones(3)
    if values is not None:
        centres = np.arange(values.shape[1]) * stride + 0.5
        smooth = _resized(values, centres, len(frames), width, height)[..., None]
        strength = (np.abs(smooth) / max(np.abs(smooth).max(), 1e-12)) ** 1.4
        colour = np.where(smooth > 0, _rgb(FOR), _rgb(AGAINST))
        # Tinted and not covered, so that the sound still shows where the evidence is.
        pixels += strength * ((0.3 + 0.7 * pixels) * colour * 1.05 - pixels)
    return np.asarray(pixels[::-1].clip(0, 1) * 255, np.uint8)


def band_ticks(frontend: Frontend, count: int) -> list[tuple[float, str]]:
    """About `count` round frequencies, each with its height from 0 to 1; for arrays, bands."""
    bands = frontend.bands
    if frontend.arrays:
        chosen = (int((index + 0.5) / count * bands) for index in range(count))
        return [((band + 0.5) / bands, f"band {band}") for band in chosen]
    peaks, places = band_edges_hz(frontend)[1:-1], (np.arange(bands) + 0.5) / bands
    ticks: list[tuple[float, str]] = []
    for hz in (digit * 10**power for digit in (1, 2, 4, 5, 6, 3, 8) for power in range(5, -1, -1)):
        height = float(np.interp(hz, peaks, places))
        if 0.07 < height < 0.95 and all(abs(height - other) > 0.7 / count for other, _ in ticks):
            ticks.append((height, f"{hz // 1000} kHz" if hz >= 1000 else f"{hz} Hz"))
    return sorted(ticks)


def _rgb(colour: str) -> NDArray[np.float64]:
    return np.array([part / 255 for part in bytes.fromhex(colour[1:])])


def _resized(
    grid: NDArray[np.float32], centres: NDArray[np.floating], length: int, width: int, height: int
) -> NDArray[np.float64]:
    """Interpolate a (rows, columns) grid whose columns lie at `centres`, from 0 to `length`."""
    if len(centres) > 2 * width:  # keep each stretch's extreme, or a brief call would vanish
        edges = np.linspace(0, len(centres), width, endpoint=False).astype(int)
        most, least = np.maximum.reduceat(grid, edges, 1), np.minimum.reduceat(grid, edges, 1)
        grid, centres = np.where(-least > most, least, most), centres[edges]
    across = (np.arange(width) + 0.5) * length / width
    wide = np.array([np.interp(across, centres, row) for row in grid])
    rows = (np.arange(height) + 0.5) * len(grid) / height - 0.5
    blend = np.array([np.interp(rows, np.arange(len(grid)), one) for one in np.eye(len(grid))])
    return np.asarray(blend.T @ wide)
