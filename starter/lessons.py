"""Scenes as the trunk hears them, each with what the teacher made of it."""

from pathlib import Path

import msgspec
import numpy as np
import torch
from numpy.random import Generator
from safetensors.torch import save_file

from ossicle import files
from ossicle.audio.frontend import spectrogram
from ossicle.config import Frontend
from ossicle.training.teacher import Teacher
from starter.scenes import SAMPLES, Pools, scene

SHARD_SCENES = 1024
STRIDE = 8  # the trunk's frames to a step


def write_shard(
    path: Path, rng: Generator, pools: Pools, teacher: Teacher, frontend: Frontend
) -> None:
    """Save `mels` (scenes, bands, frames) and `targets` (scenes, steps, the teacher's width)."""
    clips = np.stack([scene(rng, pools) for _ in range(SHARD_SCENES)])
    frames = SAMPLES // frontend.hop_samples
    # The floor is added after the random gain, in training.
    bare = msgspec.structs.replace(frontend, floor=1e-14)
    mels = np.stack([spectrogram(clip, teacher.rate_hz, bare)[:frames].T for clip in clips])
    heard = torch.cat([teacher(batch) for batch in np.split(clips, SHARD_SCENES // 16)])

    step_s = STRIDE * frontend.step_s
    centres = torch.arange(frames // STRIDE)[:, None]
    weights = (1 - (torch.arange(heard.shape[1]) * teacher.step_s / step_s - centres).abs()).relu()
    targets = weights / weights.sum(dim=1, keepdim=True) @ heard
    tensors = {"mels": torch.from_numpy(mels).half().contiguous(), "targets": targets.half()}
    with files.replacing(path) as temporary:
        save_file(tensors, temporary)
