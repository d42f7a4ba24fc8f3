"""Fit a network's `Texture` to the clips as they were recorded, as a linear discriminant."""

import numpy as np
import torch

from ossicle.nn.network import SoundNetwork
from ossicle.training.discriminant import directions
from ossicle.training.job import Example, Job

_MOST_CLIPS = 200  # of a class
_MOST_FRAMES = 4096  # of a clip
_SHRINKAGE = 0.06  # × measures / clips is added to each variance within classes
_LOGIT = 12  # the most that a class's own mean can gain on the middle of all classes


@torch.no_grad()
def fit_texture(network: SoundNetwork, job: Job) -> None:
    """The trunk has learnt without it, so the two err in different ways."""
    texture = network.texture
    if texture is None or job.multi_label:
        return
    members: list[list[Example]] = [[] for _ in range(network.outputs)]
    for example in job.examples:
        members[example.targets[0] if example.targets else -1].append(example)
    present = [output for output, examples in enumerate(members) if examples]
    if len(present) < 2:
        return

    def measured(example: Example) -> torch.Tensor:
        first, end = example.focus or (0, example.stretch.frames)
        frames = example.stretch.part(first, min(end, first + _MOST_FRAMES)).read()
        x = network.standardise(torch.tensor(frames, device=network.mean.device)[None])
        return texture.measure(x).mean(1).cpu().double()

    rows = [
        torch.cat([measured(each) for each in examples[:: -(-len(examples) // _MOST_CLIPS)]])
        for examples in filter(None, members)
    ]
    weight, bias = discriminant(rows)
    clips = float(np.median([job.count_clips(members[output]) for output in present]))
    # With many clips, the trunk learns for itself what these measures hold.
    gain = _LOGIT / (1 + clips / job.settings.network.texture)
    texture.linear.weight[present] = (gain * weight).to(texture.linear.weight)
    texture.linear.bias[present] = (gain * bias).to(texture.linear.bias)


def discriminant(rows: list[torch.Tensor]) -> tuple[torch.Tensor, torch.Tensor]:
    """Fisher's weights and biases for each class's (clips, size) rows, with equal priors.

    On average, a class's score is up to 1 higher at its mean than in the middle: the less, the
    nearer the classes' distances are to what chance alone would give.
    """
    spread = torch.cat(rows).std(0) + 1e-3
    means = torch.stack([x.mean(0) for x in rows])
    middle = means.mean(0)
    within = torch.cat([x - x.mean(0) for x in rows]) / spread
    count, size = within.shape
    weight = directions(within, (means - middle) / spread, _SHRINKAGE * size / count) / spread
    weight /= (weight * (means - middle)).sum(1).mean() + size * len(rows) / count
    return weight, -(weight * (means + middle)).sum(1) / 2
