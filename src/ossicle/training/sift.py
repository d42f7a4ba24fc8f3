"""People mark only some calls. Find the unmarked time that should not be learnt as background."""

import numpy as np
import torch

from ossicle.nn.network import SoundNetwork
from ossicle.runtime.graph import at_least
from ossicle.training.job import Job, Suspect

_RESEMBLES = 0.25  # a class's probability against background alone
_BATCH_FRAMES = 16_384


@torch.no_grad()
def find_suspects(network: SoundNetwork, job: Job) -> list[Suspect]:
    """The presumed background in which the network, as it is now, hears a class."""
    places = [index for index, example in enumerate(job.examples) if example.presumed]
    places.sort(key=lambda index: -job.examples[index].stretch.frames)
    suspects = []
    network.eval()
    while places:
        frames = max(job.examples[places[0]].stretch.frames, 32)
        count = 1 + _BATCH_FRAMES // frames
        batch, places = places[:count], places[count:]
        x = np.stack([at_least(job.examples[index].stretch.read(), frames) for index in batch])
        logits = network(torch.from_numpy(x).to(network.mean.device))
        best = logits[:, :-1].max(1)
        scores = (best.values - logits[:, -1]).sigmoid()
        for index, target, score in zip(batch, best.indices.tolist(), scores.tolist(), strict=True):
            if score > _RESEMBLES:
                suspects.append(Suspect(index, target, score))
    return suspects
