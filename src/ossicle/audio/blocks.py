"""The unit in which sound flows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]  # mono, full scale is 1


class Block(NamedTuple):
    """The next stretch of a recording, of any length, at its own sample rate."""

    samples: Samples
    rate_hz: int


# glibc hands freed memory back to the system until it has seen a larger allocation come and go.
# Without this one, every block's arrays are paged in afresh, which doubles the time for a clip.
np.empty(8 << 20, np.uint8)
