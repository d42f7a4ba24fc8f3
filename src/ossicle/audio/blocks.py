"""The unit in which sound flows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]  # mono, full scale is 1


class Block(NamedTuple):
    """The next stretch of a recording, of any length, at its own sample rate."""

    samples: Samples
    rate_hz: int
