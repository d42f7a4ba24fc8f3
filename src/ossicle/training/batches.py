"""The batch for each step. It depends on the seed and the step alone, so a run can resume."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ossicle.audio.frontend import filter_bank
from ossicle.training import augment
from ossicle.training.augment import Batch, Random
from ossicle.training.crops import Cropper
from ossicle.training.job import Example, Job, by_class

Lengths = NDArray[np.int64]

_SMALLEST_BATCH = 8  # batch norm needs so many, however long the clips
_SPAN_EVERY = 3  # steps from one batch of whole clips to the next
_GENERATED_DB = (-45, 0)  # against `background.RMS`, before the random gain


class Batches:
    """`batches[step]` is log-mels (batch, frames, bands), their lengths, and soft targets.

    Where a teacher's `copies` are drawn, its embedding follows the targets in each row.
    """

    def __init__(self, job: Job, copies: Sequence[Example] = ()) -> None:
        self.job = job
        self.frontend, self.recipe = job.settings.frontend, job.settings.recipe
        self.augment = job.settings.augment
        self.outputs = len(job.classes) + job.background
        self.cropper = Cropper(stretch=self.augment.stretch)
        self.leave_out(set())
        self.members, self.copies = by_class(job.examples), by_class(copies)

    def leave_out(self, suspects: set[int]) -> None:
        """From now on, draw background from all of the job's but the examples at these places."""
        numbered = enumerate(self.job.examples)
        self.site = [each for index, each in numbered if not each.targets and index not in suspects]
        frames = np.array([example.stretch.frames for example in self.site], dtype=float)
        self.site_shares = frames / frames.sum() if self.site else None

    def __getitem__(self, step: int) -> tuple[Batch, Lengths, Batch]:
        rng = np.random.default_rng([self.job.seed, 0, step])
        frames, size = self._shape(step)
        share = self.recipe.background * (1.5 if self.site and self.job.generated else 1)
        extra = round(size * min(share, 0.9)) if self.site or self.job.generated else 0
        if self.recipe.epochs:
            examples = self._in_turn(step)
        else:
            extra = max(extra, int(bool(self.site)))
            members = self.copies if self.copies and step % _SPAN_EVERY else self.members
            examples = _balanced(rng, members, max(size - extra, 1))
        x, lengths = self.cropper.batch(rng, examples, frames)
        y = np.zeros((len(x) + extra, len(examples[0].taught) or self.outputs), np.float32)
        for row, example in enumerate(examples):
            if example.taught:
                y[row] = example.taught
            else:
                y[row, list(example.targets) or -1] = 1
        y[len(x) :, self.outputs - 1] = 1
        if self.augment.mixup and not self.augment.mix_power:
            x, y[: len(x)] = augment.mixup(rng, x, y[: len(x)], alpha=self.augment.mixup)
        if self.augment.mix_power:
            x = self._as_sound(rng, x, lengths, y)
        elif extra:
            x = np.concatenate([x, self.cropper.batch(rng, self._from_site(rng, extra), frames)[0]])
        if self.augment.shift_bands and not self.augment.mix_power:
            x = augment.shift_bands(rng, x, self.frontend, self.augment.shift_bands)
        if rng.random() < self.augment.mix_style:
            augment.mix_style(rng, x)
        if self.augment.masks:
            augment.mask(rng, x, self.augment)
        # Background takes its lengths from the other examples, or length would give it away.
        return x, np.resize(lengths, len(x)), y

    def seconds(self, step: int) -> float:
        """The length of a step's crops: windows as `detect` sees them, or as `predict` does."""
        return self.recipe.detect_s if step % _SPAN_EVERY else self.recipe.span_s

    def _shape(self, step: int) -> tuple[int, int]:
        """Frames and examples: the longer the crops, the fewer."""
        recipe = self.recipe
        seconds = self.seconds(step)
        size = round(recipe.batch * recipe.detect_s / seconds)
        return self.frontend.frames(seconds), max(size, min(recipe.batch, _SMALLEST_BATCH))

    def _in_turn(self, step: int) -> list[Example]:
        examples = self.job.examples
        batches = math.ceil(len(examples) / self.recipe.batch)
        epoch, turn = divmod(step, batches)
        order = np.random.default_rng([self.job.seed, 1, epoch]).permutation(len(examples))
        return [examples[index] for index in np.array_split(order, batches)[turn]]

    def _from_site(self, rng: Random, count: int) -> list[Example]:
        return [self.site[index] for index in rng.choice(len(self.site), count, p=self.site_shares)]

    def _power(self, x: Batch) -> Batch:
        np.exp(x, out=x)
        x -= np.float32(self.frontend.floor)
        return np.maximum(x, 0, out=x)

    def _as_sound(self, rng: Random, x: Batch, lengths: Lengths, y: Batch) -> Batch:
        """Mix, add background and filter as one would the sound itself; updates lengths and y."""
        x, settings = self._power(x), self.augment
        count, frames, bands = x.shape
        if settings.mixup:
            levels = augment.loudness(x, self.frontend)
            x, y[:count] = augment.mixup(rng, x, y[:count], alpha=settings.mixup, levels=levels)
        if self.site or self.job.generated:
            if len(y) > count:
                x = np.concatenate([x, self._background(rng, len(y) - count, frames, sounds=0.5)])
            rows = np.flatnonzero(rng.random(len(x)) < settings.noise)
            for row in np.flatnonzero((lengths < frames) & (rng.random(count) < 0.4)):
                # A short clip is also met as one event in a longer recording, or in silence.
                x[row, lengths[row] :] = 0
                x[row] = np.roll(x[row], rng.integers(frames - lengths[row] + 1), axis=0)
                lengths[row] = frames
            if len(rows):
                noise = self._background(rng, len(rows), frames, sounds=0.0)
                snr = augment.decibels(rng.uniform(*settings.noise_snr_db, (len(rows), 1, 1)))
                signal = augment.active_loudness(x[rows], self.frontend)
                noise *= signal / (snr * augment.loudness(noise, self.frontend))
                x[rows] += noise
        if settings.shift_bands:
            x = augment.shift_bands(rng, x, self.frontend, settings.shift_bands)
        x *= augment.colour(rng, len(x), bands, settings) * filter_bank(self.frontend).any(0)
        x += np.float32(self.frontend.floor)
        return np.log(x, out=x)

    def _background(self, rng: Random, count: int, frames: int, *, sounds: float) -> Batch:
        """Mel power: the user's site if there is one, and generated noise, sounds and silence."""
        generated = self.job.generated
        own = count if generated is None else rng.binomial(count, 0.65 if self.site else 0)
        examples = self._from_site(rng, own) if own else []
        if generated:
            examples += [
                Example(generated.sounds if rng.random() < sounds else generated.noise, ())
                for _ in range(count - own)
            ]
        x = self._power(self.cropper.batch(rng, examples, frames)[0])
        x[own:] *= augment.decibels(rng.uniform(*_GENERATED_DB, (count - own, 1, 1)))
        x[own:][rng.random(count - own) < 0.08 * sounds] = 0
        return x


def _balanced(rng: Random, members: list[list[Example]], count: int) -> list[Example]:
    classes = [members[index] for index in np.resize(rng.permutation(len(members)), count)]
    return [examples[rng.integers(len(examples))] for examples in classes]
