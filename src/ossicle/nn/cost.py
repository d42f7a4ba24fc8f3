"""What a network costs to run."""

import torch
from torch.utils.flop_counter import FlopCounterMode

from ossicle.config import Frontend
from ossicle.nn.network import SoundNetwork


def count_parameters(network: SoundNetwork) -> int:
    return sum(parameter.numel() for parameter in network.parameters())


def count_macs(network: SoundNetwork, frontend: Frontend, seconds: float) -> int:
    """Multiply-accumulates of convolutions and dense layers for one clip, from its log-mel on."""
    frames = torch.zeros(1, frontend.frames(seconds), frontend.bands)
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        network.eval()(frames)
    return int(counter.get_total_flops()) // 2
