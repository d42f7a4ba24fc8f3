"""Settle the settings that follow the data."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence

import msgspec
import numpy as np
from msgspec.structs import replace

from ossicle.config import Augment, Frontend, Network, Settings
from ossicle.data import hearing
from ossicle.data.dataset import Clip, classes_compete
from ossicle.presets import read_tables
from ossicle.training.job import count_clips
from ossicle.workflows.corpus import Corpus

_SHORTEST_SPAN_S, _LONGEST_SPAN_S = 0.5, 60.0
_CONTEXT_S = 0.5
_PROBE_CLIPS = 200
_FEW_GROUPS = 4
# The user's own background is mixed into so many times as many examples, and is so much louder at
# either end of `noise_snr_db`. Marks hold it already, so for them it is no louder.
_SITE_MIXED, _SITE_LOUDER_DB = 1.8, (3, 10)


def adapt(settings: Settings, corpus: Corpus, clips: Sequence[Clip]) -> Settings:
    """Fit span and rate to the `clips` to learn from, and drop what their kind does not allow."""
    frontend, recipe, augment = settings.frontend, settings.recipe, settings.augment
    lengths_s = [corpus.seconds(clip) for clip in clips if clip.labels]
    has_site = any(not clip.labels for clip in clips)
    if has_site:
        augment = _in_site(augment, marked=corpus.dataset.annotated)
    if has_site and not frontend.arrays and classes_compete(clips):
        # Nearly every example is then mixed with the site, and a third sound only blurs it.
        augment = replace(augment, mixup=augment.mixup * augment.site_mixup)
    if frontend.arrays:
        # Their log scale is unknown, so they cannot be turned back into power.
        frontend = replace(frontend, bands=corpus.bands)
        augment = replace(augment, mix_power=False)
        recipe = replace(recipe, background=0, follow_data=False, teacher="")
    if not (recipe.starter and _fits_starter(frontend, settings.network)):
        recipe = replace(recipe, starter=False, rate=recipe.rate * recipe.scratch_boost)
    else:
        factor = recipe.site_boost if has_site else 1
        if recipe.rate_clips:
            factor *= np.clip(math.sqrt(count_clips(lengths_s) / recipe.rate_clips), 0.5, 1.5)
        recipe = replace(recipe, rate=recipe.rate * float(factor))
    usual_s = np.quantile(lengths_s, 0.95)
    if corpus.dataset.annotated:  # marks are drawn tightly, and a call is known by its edges too
        usual_s += _CONTEXT_S
    span_s = recipe.span_s or round(float(usual_s.clip(_SHORTEST_SPAN_S, _LONGEST_SPAN_S)), 2)
    recipe = replace(recipe, span_s=span_s, window_s=min(recipe.window_s, span_s))
    return replace(settings, frontend=frontend, recipe=recipe, augment=augment)


def _in_site(augment: Augment, *, marked: bool) -> Augment:
    low, high = np.subtract(augment.noise_snr_db, 0 if marked else _SITE_LOUDER_DB).tolist()
    share = min(augment.noise * _SITE_MIXED, 1)
    return replace(augment, noise=share, noise_snr_db=(min(low, high), high))


class RangeChooser:
    """Chooses each fold's front end from that fold's training clips alone."""

    def __init__(self, usual: Frontend, corpus: Corpus, clips: Sequence[Clip]) -> None:
        self._rate_hz = statistics.median_low(corpus.facts[clip.path].rate_hz for clip in clips)
        self._usual = hearing.within(usual, self._rate_hz)
        self._sample, groups = _sample(corpus, clips)
        self._probe = hearing.Probe(
            lambda frontend: corpus.stretches(self._sample, frontend),
            ["\n".join(clip.labels) for clip in self._sample],
            groups,
        )

    def choose(self, training: Sequence[Clip]) -> Frontend:
        groups = {clip.group for clip in training}
        allowed = np.array([clip.group in groups for clip in self._sample])
        return self._probe.choose(self._usual, self._rate_hz, allowed)


def _sample(corpus: Corpus, clips: Sequence[Clip]) -> tuple[list[Clip], list[str]]:
    """A few clips of each class, and their groups; a class with few recordings is cut up."""
    by_class = defaultdict(list)
    for clip in clips:
        by_class[clip.labels].append(clip)
    if len(by_class) > 2:
        by_class.pop((), None)  # background is varied, and would blur the comparison
    each = max(_PROBE_CLIPS // len(by_class), 3)
    sample: list[Clip] = []
    groups: list[str] = []
    for members in list(by_class.values())[:_PROBE_CLIPS]:
        few = len({clip.group for clip in members}) < _FEW_GROUPS
        for clip in members[:: -(-len(members) // each)]:
            pieces = min(max(int(corpus.seconds(clip) / 5), 1), 8) if few else 1
            edges = (clip.start_s or 0) + np.linspace(0, corpus.seconds(clip), pieces + 1)
            for piece in range(pieces):
                sample.append(replace(clip, start_s=edges[piece], end_s=edges[piece + 1]))
                groups.append(f"#{len(sample)}" if few else str(clip.group))
    return sample, groups


def _fits_starter(frontend: Frontend, network: Network) -> bool:
    tables = read_tables("starter")
    starter = msgspec.convert(tables["network"], Network)
    trunk = replace(network, head_norm=False, hidden=0, dropout=0, texture=0)
    return (
        not frontend.arrays and frontend.bands == tables["frontend"]["bands"] and trunk == starter
    )
