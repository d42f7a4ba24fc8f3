"""People mark only some calls. Find the unmarked time that should not be learnt as background."""

import numpy as np
import torch

from ossicle.nn.network import SoundNetwork
from ossicle.runtime.graph import at_least
from ossicle.training.crops import BATCH_FRAMES
from ossicle.training.job import Example, Job, Suspect

# A class's probability against background alone, where something happens and where nothing does.
_RESEMBLES, _STEADY_RESEMBLES = 0.1, 0.4
_CELL, _RANGES = 16, 8  # frames, and ranges of bands, that are judged together
_FAINT = 0.05  # of the marks may stand out less than eventful time does
_CALM = 0.1  # of the unmarked time is never taken for eventful


def find_eventful(job: Job) -> set[int]:
    """The presumed background in which something stands out as much as the marked calls do.

    It is set aside until the network can judge it: a call that was once learnt as background no
    longer resembles its class.
    """
    presumed = {index: _rise(each) for index, each in enumerate(job.examples) if each.presumed}
    marked = [_rise(example) for example in job.examples if example.targets and presumed]
    if not marked:
        return set()
    limit = max(np.quantile(marked, _FAINT), np.quantile(list(presumed.values()), _CALM))
    return {index for index, rise in presumed.items() if rise > limit}


def _rise(example: Example) -> float:
    """From its quietest moment to its loudest, in the range of frequency where that is most."""
    frames = at_least(example.stretch.part(0, BATCH_FRAMES).read(), _CELL)
    cells = frames[: len(frames) // _CELL * _CELL].reshape(-1, _CELL, frames.shape[1]).mean(1)
    ranges = np.array_split(cells, min(_RANGES, frames.shape[1]), axis=1)
    return max(float(np.ptp(part.mean(1))) for part in ranges)


@torch.no_grad()
def find_suspects(network: SoundNetwork, job: Job, eventful: set[int]) -> list[Suspect]:
    """The presumed background in which the network, as it is now, hears a class."""
    places = [index for index, example in enumerate(job.examples) if example.presumed]
    places.sort(key=lambda index: -job.examples[index].stretch.frames)
    suspects = []
    network.eval()
    while places:
        frames = max(job.examples[places[0]].stretch.frames, 32)
        count = 1 + BATCH_FRAMES // frames
        batch, places = places[:count], places[count:]
        x = np.stack([at_least(job.examples[index].stretch.read(), frames) for index in batch])
        logits = network(torch.from_numpy(x).to(network.mean.device))
        best = logits[:, :-1].max(1)
        scores = (best.values - logits[:, -1]).sigmoid()
        for index, target, score in zip(batch, best.indices.tolist(), scores.tolist(), strict=True):
            if score > (_RESEMBLES if index in eventful else _STEADY_RESEMBLES):
                suspects.append(Suspect(index, target, score))
    return suspects
