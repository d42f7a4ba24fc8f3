"""With few clips, a head in closed form is a better one than gradients find. Blend the two."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ossicle.nn.network import Head
from ossicle.training.batches import Batches
from ossicle.training.crops import BATCH_FRAMES, Cropper

Describe = Callable[[Tensor, Tensor], Tensor]  # log-mels and their lengths, to what a head reads
Sample = tuple[NDArray[np.float32], NDArray[np.int64], NDArray[np.int64]]  # the same, and classes

_MOST_CLIPS = 100  # of a class
_ALTERED_BATCHES = 60
# Added to each variance within classes; all clips together have variances of 1.
_SHRINKAGE, _ALTERED_SHRINKAGE = 2.0, 0.3
_LOGIT = 4.5  # for a class's mean, which is about what training gives it


@torch.no_grad()
def blend(head: nn.Module, describe: Describe, batches: Batches) -> None:
    """Move the classes' rows towards a linear discriminant of the clips as they were recorded.

    Where there is a site to find them in, it is averaged with one of altered windows in its noise.
    Background is too varied to have a mean, so its row stays.
    """
    job, half_clips = batches.job, batches.recipe.discriminant
    linear = isinstance(head, Head) and head.second is None and job.settings.network.head_norm
    exclusive = not job.multi_label and 1 < len(batches.members) == len(job.classes)
    if not (half_clips and linear and exclusive):
        return
    head = cast(Head, head)

    def read(samples: Iterable[Sample]) -> tuple[Tensor, Tensor]:
        rows, targets = [], []
        for *batch, classes in samples:
            x, lengths = (torch.from_numpy(array).to(head.first.weight.device) for array in batch)
            rows.append(head.norm(describe(x, lengths)).cpu().double())
            targets.append(torch.from_numpy(classes))
        return torch.cat(rows), torch.cat(targets)

    counts = [job.count_clips(examples) for examples in batches.members]
    fits = [discriminant(*read(_as_recorded(batches, counts)), _SHRINKAGE)]
    if batches.site:
        x, targets = read(_altered(batches))
        own = targets < len(job.classes)
        if len(targets[own].unique()) == len(job.classes):  # hundreds may not all be drawn
            fits.append(discriminant(x[own], targets[own], _ALTERED_SHRINKAGE))
    weight, bias = (torch.stack(parts).mean(0) for parts in zip(*fits, strict=True))
    share = 1 / (1 + float(np.median(counts)) / half_clips)
    for learnt, fitted in ((head.first.weight, weight), (head.first.bias, bias)):
        learnt[: len(bias)].lerp_(fitted.to(learnt), share)


def _as_recorded(batches: Batches, counts: list[float]) -> Iterator[Sample]:
    rng, cropper = np.random.default_rng([batches.job.seed, 3]), Cropper(stretch=0)
    drawn = [
        examples[index]
        for examples, count in zip(batches.members, counts, strict=True)
        for index in np.resize(rng.permutation(len(examples)), min(round(count), _MOST_CLIPS))
    ]
    frames = batches.frontend.frames(batches.recipe.span_s)
    size = 1 + BATCH_FRAMES // frames
    for start in range(0, len(drawn), size):
        part = drawn[start : start + size]
        yield *cropper.batch(rng, part, frames), np.array([each.targets[0] for each in part])


def _altered(batches: Batches) -> Iterator[Sample]:
    """More batches of windows such as training had; in a short run, fewer."""
    steps = batches.job.steps
    windows = (i for i in itertools.count(steps) if batches.seconds(i) == batches.recipe.detect_s)
    for step in itertools.islice(windows, min(_ALTERED_BATCHES, 1 + steps // 4)):
        x, lengths, y = batches[step]
        yield x, lengths, y[:, : batches.outputs].argmax(1)


def discriminant(x: Tensor, targets: Tensor, shrinkage: float) -> tuple[Tensor, Tensor]:
    """Weights (classes, size) and biases, for descriptors (clips, size).

    The rows have equal lengths, in the metric of the spread within classes. Fisher's own rule
    favours the classes whose few clips happen to lie near the middle.
    """
    means = torch.stack([x[targets == target].mean(0) for target in targets.unique()])
    middle = means.mean(0)
    weight = directions(x - means[targets], means - middle, shrinkage)
    lengths = (weight * (means - middle)).sum(1, keepdim=True).sqrt() + 1e-6
    weight *= _LOGIT / (lengths * lengths.mean())
    return weight, -weight @ middle


def directions(within: Tensor, means: Tensor, shrinkage: float) -> Tensor:
    """Fisher's, for centred `means`; `within` is each clip less the mean of its class."""
    spread = within.T @ within / len(within) + shrinkage * torch.eye(within.shape[1])
    return cast(Tensor, torch.linalg.solve(spread, means.T)).T
