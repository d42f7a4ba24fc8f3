"""Log-mel spectrograms that were saved as `.npy` files, in place of audio."""

from pathlib import Path
from tokenize import TokenError

import numpy as np

from ossicle.audio.frontend import Frames
from ossicle.errors import AudioError

MAX_BANDS = 1024
MAX_VALUES = 1 << 27  # 11 hours of 64 bands, at 20 ms a frame

_REMEDY = "Save a log-mel of bands × frames with numpy.save."


def is_array(path: Path) -> bool:
    """Whether `path` names a saved log-mel, and not audio."""
    return path.suffix.lower() == ".npy"


def read_array(path: Path) -> Frames:
    """Read a log-mel stored as (bands, frames), and return it as (frames, bands)."""
    try:
        # Mapped, so that its size is known before it is read; and a map never unpickles.
        stored = np.lib.format.open_memmap(path, mode="r")
    except FileNotFoundError as error:
        raise AudioError(f"{path}: no such file. Check the path.") from error
    except OSError as error:
        raise AudioError(f"{path}: cannot be read: {error.strerror}.") from error
    except (ValueError, TypeError, OverflowError, SyntaxError, TokenError) as error:
        raise AudioError(f"{path}: is not a whole NumPy array of numbers. {_REMEDY}") from error
    shape = stored.shape
    if len(shape) == 3 and 1 in (shape[0], shape[2]):  # one channel, as torch or Keras keep it
        shape = shape[1:] if shape[0] == 1 else shape[:2]
    if len(shape) != 2 or not stored.size or stored.dtype.kind not in "fiu":
        raise AudioError(f"{path}: has type {stored.dtype} and shape {stored.shape}. {_REMEDY}")
    if shape[0] > MAX_BANDS:
        raise AudioError(f"{path}: has {shape[0]:,} bands, and the limit is {MAX_BANDS}. {_REMEDY}")
    if stored.size > MAX_VALUES:
        raise AudioError(f"{path}: has over {MAX_VALUES:,} values. Split it into shorter parts.")
    with np.errstate(over="ignore", invalid="ignore"):
        frames = np.array(stored.reshape(shape).T, np.float32, order="C")
    if not np.isfinite(frames).all():
        raise AudioError(
            f"{path}: some values are not finite. Add a small floor before taking the logarithm."
        )
    return frames
