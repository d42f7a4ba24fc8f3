"""With few clips, a head in closed form is a better one than gradients find. Blend the two."""

from collections.abc import Callable
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from ossicle.nn.network import Head
from ossicle.training.crops import BATCH_FRAMES, Cropper
from ossicle.training.job import Job, by_class

_MOST_CLIPS = 100  # of a class
_SHRINKAGE = 2.0  # added to each variance within classes; all clips together have variances of 1
_LOGIT = 4.5  # for a class's mean, which is about what training gives it


@torch.no_grad()
def blend(head: nn.Module, describe: Callable[[Tensor, Tensor], Tensor], job: Job) -> None:
    """Move the classes' rows towards a linear discriminant of the clips as they were recorded.

    `describe` maps log-mels and their lengths to what `head` reads. Background is too varied to
    have a mean, so its row stays.
    """
    linear = isinstance(head, Head) and head.second is None and job.settings.network.head_norm
    members = by_class(job.examples)
    if not linear or job.multi_label or not 1 < len(members) == len(job.classes):
        return
    head, recipe = cast(Head, head), job.settings.recipe
    rng, cropper = np.random.default_rng([job.seed, 3]), Cropper(stretch=0)
    counts = [job.count_clips(examples) for examples in members]
    drawn = [
        examples[index]
        for examples, count in zip(members, counts, strict=True)
        for index in np.resize(rng.permutation(len(examples)), min(round(count), _MOST_CLIPS))
    ]
    frames, rows = job.settings.frontend.frames(recipe.span_s), []
    size = 1 + BATCH_FRAMES // frames
    for start in range(0, len(drawn), size):
        batch = cropper.batch(rng, drawn[start : start + size], frames)
        x, lengths = (torch.from_numpy(array).to(head.first.weight.device) for array in batch)
        rows.append(head.norm(describe(x, lengths)))
    targets = torch.tensor([example.targets[0] for example in drawn])
    weight, bias = discriminant(torch.cat(rows).cpu().double(), targets)
    share = 1 / (1 + float(np.median(counts)) / recipe.discriminant)
    for learnt, fitted in ((head.first.weight, weight), (head.first.bias, bias)):
        learnt[: len(bias)].lerp_(fitted.to(learnt), share)


def discriminant(x: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Weights (classes, size) and biases, for descriptors (clips, size).

    The rows have equal lengths, in the metric of the spread within classes. Fisher's own rule
    favours the classes whose few clips happen to lie near the middle.
    """
    means = torch.stack([x[targets == target].mean(0) for target in targets.unique()])
    within, middle = x - means[targets], means.mean(0)
    spread = within.T @ within / len(x) + _SHRINKAGE * torch.eye(x.shape[1])
    weight = torch.linalg.solve(spread, (means - middle).T).T
    lengths = (weight * (means - middle)).sum(1, keepdim=True).sqrt() + 1e-6
    weight *= _LOGIT / (lengths * lengths.mean())
    return weight, -weight @ middle
