"""The one training loop."""

import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ossicle.config import Recipe
from ossicle.errors import SettingsError, TrainingError
from ossicle.files import write
from ossicle.nn.network import Encoder, SoundNetwork
from ossicle.runtime.graph import at_least
from ossicle.training import discriminant
from ossicle.training.batches import Batches
from ossicle.training.job import Curve, Example, Job, Suspect
from ossicle.training.optimisers import make_optimisers
from ossicle.training.sift import find_eventful, find_suspects
from ossicle.training.texture import fit_texture

_CHECKPOINT_S = 30
_SIFT_AFTER = (0.15, 0.4, 0.6)  # before the network learns unmarked calls by heart
_LOSS_POINTS = 40
_CURVE_CLIPS = 200


def choose_device(recipe: Recipe) -> torch.device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.mps.is_available(), "cpu": True}
    if recipe.device == "auto":
        return torch.device(next(name for name in present if present[name]))
    if not present[recipe.device]:
        raise SettingsError(f"PyTorch finds no {recipe.device} device. Set recipe.device=auto.")
    return torch.device(recipe.device)


def has_bfloat16(device: torch.device) -> bool:
    """Without the instructions for it, bfloat16 is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


class Loop:
    """Trains `network` in place. Each step depends only on the last, the seed and its number."""

    def __init__(self, network: SoundNetwork, job: Job, copies: Sequence[Example] = ()) -> None:
        self.job, self.recipe, self.steps = job, job.settings.recipe, job.steps
        self.device = choose_device(self.recipe)
        self.network = network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.half = self.recipe.precision == "auto" and has_bfloat16(self.device)
        self.batches = Batches(job, copies)
        self.trained = nn.ModuleDict({"network": network})
        if copies:  # reads the teacher's embedding off the descriptor, and is then thrown away
            size = network.size
            embedding = nn.Linear(size, len(copies[0].taught) - network.outputs)
            self.trained["reader"] = nn.Sequential(nn.BatchNorm1d(size), embedding).to(self.device)
        self.optimisers = make_optimisers(self.trained, self.recipe)
        self.curve = Curve(job.name, [], [])
        self.suspects: list[Suspect] = []

    def run(self, checkpoint: Path, on_step: Callable[[int], object]) -> None:
        """Go on from `checkpoint` if it exists, and renew it now and then."""
        first = self._restore(checkpoint) if checkpoint.exists() else 0
        losses, saved = [], time.monotonic()
        sift_after = {round(share * self.steps) for share in _SIFT_AFTER}
        eventful = find_eventful(self.job)
        if first < min(sift_after):
            self.batches.leave_out(eventful)
        for step in range(first, self.steps):
            losses.append(self.step(step))
            done = step + 1
            on_step(done)
            if done in sift_after:
                self._leave_out(find_suspects(self.network, self.job, eventful))
            if done == self.steps:
                discriminant.blend(self.network.eval().head, self._describe, self.batches)
                fit_texture(self.network, self.job)
            if self.job.held_out and self._is_due(done, self.recipe.curve_points):
                self.curve.accuracy.append((done, self._held_out_accuracy()))
            if self._is_due(done, _LOSS_POINTS):
                self.curve.loss.append((done, float(np.mean(losses))))
                losses = []
                if time.monotonic() - saved > _CHECKPOINT_S:
                    self._save(checkpoint, done)
                    saved = time.monotonic()
        self._refuse_divergence()

    def step(self, step: int) -> float:
        """Learn from one batch, and return its loss."""
        seed = (
            torch.default_generator.manual_seed if self.device.type == "cpu" else torch.manual_seed
        )
        seed(int(np.random.SeedSequence([self.job.seed, 2, step]).generate_state(1)[0]))
        x, lengths, y = (torch.from_numpy(array).to(self.device) for array in self.batches[step])
        self.network.train()
        if self.recipe.starter and step and self.batches.seconds(step) > 1.5 * self.recipe.detect_s:
            # Whole clips have other statistics than windows, and only one set can be saved.
            for module in self.network.modules():
                if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
                    module.eval()
        loss = self._loss(self._describe(x, lengths), y)
        if not math.isfinite(value := loss.item()):
            raise _diverged()
        loss.backward()
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = optimiser.defaults["lr"] * self._rate(step)
            optimiser.step()
            optimiser.zero_grad()
        return value

    def _leave_out(self, suspects: list[Suspect]) -> None:
        self.suspects = suspects
        self.batches.leave_out({suspect.example for suspect in suspects})

    def _describe(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        body = self.network.body
        if lengths is None or not isinstance(body, Encoder) or (lengths == x.shape[1]).all():
            lengths = None
        else:
            lengths = lengths.clamp(min=body.trunk.stride)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.half):
            described: Tensor = self.network.describe(x, lengths)
        return described.float()

    def _loss(self, described: Tensor, y: Tensor) -> Tensor:
        logits = self.network.head(described)
        targets, embeddings = y.tensor_split([self.network.outputs], dim=1)
        if self.job.multi_label:
            # Mixed sounds are both there, unless one is faint.
            loss = F.binary_cross_entropy_with_logits(logits, (2 * targets).clamp(max=1))
        else:
            loss = F.cross_entropy(logits, targets, label_smoothing=self.recipe.label_smoothing)
        if (taught := embeddings.any(1)).any():
            read = self.trained["reader"](described)
            loss = loss + self.recipe.imitation * F.mse_loss(read[taught], embeddings[taught])
        return loss

    def _rate(self, step: int) -> float:
        if not self.recipe.decay:
            return 1.0
        return min((step + 1) / (0.05 * self.steps), 1) * (1 - step / self.steps)

    def _is_due(self, done: int, points: int) -> bool:
        return done * points // self.steps > (done - 1) * points // self.steps

    def _refuse_divergence(self) -> None:
        """A loss can also explode and stay finite, or come back with the network dead."""
        weights = torch.cat([parameter.flatten() for parameter in self.network.parameters()])
        chance = math.log(self.batches.outputs + 1)
        if not weights.abs().max() < 1e3 or self.curve.loss[-1][1] > 10 * chance:
            raise _diverged()

    @torch.no_grad()
    def _held_out_accuracy(self) -> float:
        self.network.eval()
        labelled = [example for example in self.job.held_out if example.targets]
        frames = self.job.settings.frontend.frames(self.recipe.span_s)
        right = []
        for example in labelled[:: 1 + len(labelled) // _CURVE_CLIPS]:
            clip = torch.tensor(at_least(example.stretch.part(0, frames).read(), 16))
            logits = self.network(clip[None].to(self.device))[0, : len(self.job.classes)]
            right.append(logits.argmax().item() in example.targets)
        return sum(right) / max(len(right), 1)

    def _save(self, path: Path, done: int) -> None:
        tensors = {f"weights/{key}": value for key, value in self.trained.state_dict().items()}
        for index, optimiser in enumerate(self.optimisers):
            for number, state in optimiser.state_dict()["state"].items():
                tensors |= {f"{index}/{number}/{key}": value for key, value in state.items()}
        notes = {"state": msgspec.json.encode((done, self.curve, self.suspects)).decode()}
        write(path, safetensors.torch.save({k: v.contiguous() for k, v in tensors.items()}, notes))

    def _restore(self, path: Path) -> int:
        with safetensors.safe_open(path, "pt") as file:
            notes = file.metadata()
        tensors = safetensors.torch.load(path.read_bytes())
        self.trained.load_state_dict(
            {k: tensors[f"weights/{k}"] for k in self.trained.state_dict()}
        )
        for index, optimiser in enumerate(self.optimisers):
            whole, weights = optimiser.state_dict(), optimiser.param_groups[0]["params"]
            for name, value in tensors.items():
                if name.startswith(f"{index}/"):
                    _, number, key = name.split("/")
                    # Fused optimisers pair a weight with its state by their order in memory.
                    if value.dim():
                        value = torch.empty_like(weights[int(number)]).copy_(value)
                    whole["state"].setdefault(int(number), {})[key] = value
            optimiser.load_state_dict(whole)
        state = msgspec.json.decode(notes["state"], type=tuple[int, Curve, list[Suspect]])
        done, self.curve, suspects = state
        self._leave_out(suspects)
        return done


def _diverged() -> TrainingError:
    return TrainingError(
        "Training diverged, so no model was saved. Lower recipe.rate and recipe.adam_rate."
    )
