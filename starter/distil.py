"""Train the trunk until linear maps can read the teacher's embeddings from it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from ossicle import files
from ossicle.config import Settings
from ossicle.nn.network import Encoder
from ossicle.nn.trunk import Trunk
from ossicle.training.fit import STARTER_MEAN, STARTER_SCALE
from ossicle.training.loop import has_bfloat16
from ossicle.training.optimisers import Muon

_BATCH = 64
_COMPONENTS = 256
_SCENE_WEIGHT = 0.5  # of the loss on whole scenes, beside that on steps
_CHECKPOINT_STEPS = 500
_FILTER_NORM = 1.5
_NEPERS_PER_DB = 0.2303


class Lessons(NamedTuple):
    """What the trunk hears, and the two things that it should say."""

    mels: Tensor  # (scenes, bands, frames)
    steps: Tensor  # (scenes, steps, components)
    scenes: Tensor  # (scenes, components)


def read_lessons(shards: Sequence[Path]) -> Lessons:
    """Load shards, with the teacher's embeddings reduced to their principal components."""
    sample = torch.cat([load_file(path)["targets"] for path in shards[:4]]).float()
    # Each position has its own mean, since the teacher is told where a frame lies.
    mean = sample.mean(dim=0)
    by_step = components((sample - mean).flatten(0, 1))
    by_scene = components((sample - mean).mean(dim=1))
    parts = []
    for shard in map(load_file, shards):
        centred = shard["targets"].float() - mean
        parts.append((shard["mels"], (centred @ by_step).half(), centred.mean(dim=1) @ by_scene))
    return Lessons(*map(torch.cat, zip(*parts, strict=True)))


def components(rows: Tensor) -> Tensor:
    """A projection on the strongest directions, half whitened, with a mean variance of 1.

    Unwhitened, a few directions take the whole loss; fully whitened, noise does.
    """
    variances, directions = torch.linalg.eigh(rows.T @ rows / len(rows))
    spreads = variances[-_COMPONENTS:].sqrt()
    projection: Tensor = directions[:, -_COMPONENTS:] / (spreads * spreads.mean()).sqrt()
    return projection


class Student(nn.Module):
    """The encoder that training will use, and two linear maps that are then thrown away."""

    def __init__(self, settings: Settings, width: int) -> None:
        super().__init__()
        self.encoder = Encoder(settings, bands=settings.frontend.bands)
        trunk, size = self.encoder.trunk, self.encoder.size
        self.by_step = nn.Linear(trunk.bands * trunk.channels, width)
        self.by_scene = nn.Sequential(nn.BatchNorm1d(size), nn.Linear(size, width))
        for layer, norm in zip(settings.network.layers, trunk.norms, strict=True):
            if layer.skip:
                nn.init.constant_(norm.get_parameter("weight"), 0.3)

    def forward(self, x: Tensor, steps: Tensor, scenes: Tensor) -> Tensor:
        """The loss of a batch."""
        with torch.autocast("cpu", torch.bfloat16, enabled=has_bfloat16(x.device)):
            maps = self.encoder.trunk(x)
            said = self.by_step(maps.permute(0, 3, 2, 1).flatten(2))
            summed = self.by_scene(self.encoder.describe(maps))
        by_step, by_scene = (
            F.mse_loss(said.float(), steps.float()),
            F.mse_loss(summed.float(), scenes),
        )
        return torch.add(by_step, by_scene, alpha=_SCENE_WEIGHT)


def distort(mels: Tensor, floor: float) -> Tensor:
    """The trunk's input for log-mels at a random gain, tilt and ripple, which it must ignore."""
    gain, tilt, rate, phase = torch.rand(4, len(mels), 1, 1)
    bands = torch.linspace(-1, 1, mels.shape[1])[:, None]
    ripple = torch.randn_like(gain) * torch.cos(6 * rate * bands + 2 * torch.pi * phase)
    db = 50 * gain - 45 + (8 * tilt - 4) * bands + 2 * ripple
    heard: Tensor = ((mels.float() + db * _NEPERS_PER_DB).exp() + floor).log()
    return ((heard - STARTER_MEAN) / STARTER_SCALE)[:, None]


def degrade(mels: Tensor) -> Tensor:
    """Log-mels with steady noise added to some and the top bands cut from others."""
    noisy, level, dull, edge = torch.rand(4, len(mels), 1, 1)
    power = mels.float().exp()
    spectra = power.mean(dim=2, keepdim=True)
    loudness = spectra.mean(dim=1, keepdim=True)
    noise = (spectra / loudness).roll(1, dims=0) * (0.5 * torch.randn_like(power)).exp()
    power += (noisy < 0.4) * loudness * 10 ** (-1.2 - 2.5 * level) * noise  # 12 to 37 dB down
    # From just under the top of 8 kHz audio, and most often near there.
    above = torch.linspace(0, 1, mels.shape[1])[:, None] > 0.75 + 0.2 * edge**2
    return power.masked_fill((dull < 0.25) & above, 0).log()


def distil(
    lessons: Lessons,
    settings: Settings,
    *,
    steps: int,
    checkpoint: Path,
    on_loss: Callable[[int, float], object],
) -> Trunk:
    """Train from nothing, or go on from `checkpoint` as if there had been no break.

    After `steps` come a fifth as many again, in which the trunk alone hears degraded sound.
    """
    torch.manual_seed(0)
    student = Student(settings, lessons.steps.shape[-1])
    student.to(memory_format=torch.channels_last)
    optimisers = _optimisers(student)
    parts: list[nn.Module | torch.optim.Optimizer] = [student, *optimisers]
    first = 0
    if checkpoint.exists():
        first, states = torch.load(checkpoint, weights_only=True)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)

    losses, total = [], steps + steps // 5
    for step in range(first, total):
        torch.manual_seed(step)
        chosen = torch.randint(len(lessons.mels), (_BATCH,))
        mels = lessons.mels[chosen]
        x = distort(mels if step < steps else degrade(mels), settings.frontend.floor)
        loss = student(x, lessons.steps[chosen], lessons.scenes[chosen])
        loss.backward()
        losses.append(loss.item())
        share = _rate(step, steps) if step < steps else 0.4 * _rate(step - steps, total - steps)
        for optimiser in optimisers:
            for group in optimiser.param_groups:
                group["lr"] = optimiser.defaults["lr"] * share
            optimiser.step()
            optimiser.zero_grad()
        if (step + 1) % _CHECKPOINT_STEPS == 0 or step + 1 == total:
            with files.replacing(checkpoint) as temporary:
                torch.save((step + 1, [part.state_dict() for part in parts]), temporary)
            on_loss(step + 1, sum(losses) / len(losses))
            losses = []
    return student.encoder.trunk.eval()


def _rate(step: int, steps: int) -> float:
    return min((step + 1) / 30, 1, (1 - step / steps) / 0.7)


def _optimisers(student: Student) -> list[torch.optim.Optimizer]:
    trunk = list(student.encoder.trunk.parameters())
    wide = [weight for weight in trunk if weight.dim() == 4 and weight.shape[1] > 1]
    narrow = [weight for weight in trunk if weight.dim() < 4 or weight.shape[1] == 1]
    maps = [*student.by_step.parameters(), *student.by_scene.parameters()]
    return [
        Muon(wide, lr=0.015, momentum=0.9, weight_decay=0.02),
        torch.optim.AdamW(narrow, 0.008, betas=(0.9, 0.98), fused=True),
        torch.optim.AdamW(maps, 0.0015, betas=(0.9, 0.98), fused=True),
    ]


def shipped_state(trunk: Trunk) -> dict[str, Tensor]:
    """The same function in float16, with all filters equally large.

    Under batch norm a filter's size only sets how fast it learns, so fixing it lets one
    fine-tuning rate suit every rebuild.
    """
    state = trunk.state_dict()
    for index, norm in enumerate(trunk.norms):
        assert isinstance(norm, nn.BatchNorm2d)
        weight = state[f"convs.{index}.weight"]
        scale = _FILTER_NORM / weight.flatten(1).norm(dim=1)
        mean, variance = f"norms.{index}.running_mean", f"norms.{index}.running_var"
        state[f"convs.{index}.weight"] = weight * scale[:, None, None, None]
        state[mean] = state[mean] * scale
        state[variance] = ((state[variance] + norm.eps) * scale**2 - norm.eps).clamp(min=0)
    return {
        name: (value.half() if value.is_floating_point() else value).contiguous()
        for name, value in state.items()
    }
