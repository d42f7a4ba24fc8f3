"""A cheap measure of a trunk: ridge regression on its frozen, pooled output."""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from sklearn.linear_model import RidgeClassifier
from sklearn.preprocessing import normalize

from ossicle.audio.decode import read_blocks
from ossicle.audio.frontend import log_mel
from ossicle.config import Settings
from ossicle.data.layouts import read_dataset
from ossicle.data.splits import make_folds
from ossicle.nn.network import Encoder
from ossicle.training.fit import STARTER_MEAN, STARTER_SCALE


@torch.no_grad()
def probe(weights: Path, data: Path, settings: Settings) -> float:
    """The cross-validated accuracy on a data set of whole files, each with one label."""
    encoder = Encoder(settings, bands=settings.frontend.bands).eval()
    encoder.trunk.load_state_dict(load_file(weights))
    clips, rows = read_dataset(data).clips, []
    for clip in clips:
        frames = np.concatenate(list(log_mel(read_blocks(clip.path), settings.frontend)))
        rows.append(encoder((torch.tensor(frames.T)[None, None] - STARTER_MEAN) / STARTER_SCALE))
    described, labels = torch.cat(rows).numpy(), np.array([clip.labels[0] for clip in clips])

    right: list[bool] = []
    for fold in make_folds(clips).tests:
        test = np.isin(np.arange(len(clips)), fold)
        mean, spread = described[~test].mean(axis=0), described[~test].std(axis=0)
        # Softened, so that a channel that is nearly always off does not become loud noise.
        x = normalize((described - mean) / (spread + 0.3 * spread.mean()))
        ridge = RidgeClassifier(alpha=0.3).fit(x[~test], labels[~test])
        right.extend(ridge.predict(x[test]) == labels[test])
    return float(np.mean(right))
