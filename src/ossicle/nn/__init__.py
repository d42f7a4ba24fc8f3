"""PyTorch modules. `SSRP`, `GlobalAveragePool` and `FeaturePyramid` fit into any network."""

from ossicle.errors import require_extra

require_extra("train", "ossicle.nn")

from ossicle.nn.pooling import SSRP, GlobalAveragePool  # noqa: E402
from ossicle.nn.pyramid import FeaturePyramid  # noqa: E402

__all__ = ["SSRP", "FeaturePyramid", "GlobalAveragePool"]
