"""For each kind of network, with random weights: the exported graph is the torch network."""

import functools
from pathlib import Path

import numpy as np
import pytest
import torch

from ossicle.nn.network import SoundNetwork
from ossicle.presets import load_settings
from ossicle.runtime.graph import Graph, at_least
from ossicle.training.fit import _export

SMALL = {"width": 0.125, "bands": 21, "weight_bits": 32, "span_s": 1}
TRUNKS = {
    "default": ("default", {}),
    "gap": ("ssrp-gap", {}),
    "t": ("ssrp-t", {}),
    "ms": ("ssrp-ms", {"temporal_pool": 3}),
    "nfa": ("ssrp-nfa", {"temporal_pool": 1}),
    "r": ("ssrp-r", {}),
}
PYRAMIDS = {
    "pyramid": ("fps-l1", {"grids": [1, 4]}),
    "band-keeping pyramid": (
        "fps-l1",
        {"keep_bands": True, "kind": "t", "window": 2, "top_k": 2, "head_norm": True},
    ),
}
TEXTURES = {"scene": ("scene", {}), "pooled texture": ("ssrp-t", {"texture": 1})}
NETWORKS = TRUNKS | PYRAMIDS | TEXTURES


@functools.cache
def built(name):
    preset, changes = NETWORKS[name]
    settings = load_settings(preset, SMALL | changes)
    torch.manual_seed(0)
    network = SoundNetwork(settings, outputs=3)
    network.mean.normal_()
    with torch.no_grad():
        for module in network.modules():
            if isinstance(module, torch.nn.BatchNorm1d | torch.nn.BatchNorm2d):
                module.momentum = 1  # real statistics keep the input alive through every layer
                module.weight.uniform_(0.5, 1.5)
                module.bias.uniform_(-0.5, 0.5)
        for weight in network.texture.parameters() if network.texture else ():
            weight.normal_(std=0.1)
        network(torch.randn(8, 64, 21))
    content, _, _ = _export(network.eval(), settings, ("a", "b", "c"), multi_label=False)
    return network.requires_grad_(False), Graph(content, name=Path(name))


def recording(frames):
    return np.random.default_rng(frames).normal(size=(frames, 21)).astype(np.float32)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("frames", [1, 2, 3, 7, 16, 33, 431, 1501])
def test_logits_equal_torchs(name, frames):
    network, graph = built(name)
    x = recording(frames)
    (whole,) = graph.scan([x], steps=4096, hop=4096)
    expected = network(torch.from_numpy(at_least(x, graph.info.stride_frames))[None])
    assert_close(whole.logits, expected)


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize(("frames", "block"), [(288, 1), (301, 7), (302, 100), (4999, 999)])
def test_scanning_in_blocks_equals_one_run_over_the_whole(name, frames, block):
    network, graph = built(name)
    x, steps, hop = recording(frames), 20, 3 if frames < 1000 else 17
    blocks = [x[start : start + block] for start in range(0, frames, block)]
    parts = list(graph.scan(blocks, steps=steps, hop=hop, eager=frames < 1000))
    assert len(parts) > 1
    rows = torch.from_numpy(x)
    if name not in PYRAMIDS:
        rows = network.body.trunk(network.standardise(rows[None]))[0].permute(2, 1, 0)
    starts = [*range(0, len(rows) - steps, hop), len(rows) - steps]
    windows = torch.stack([rows[start : start + steps] for start in starts])
    if name in PYRAMIDS:
        expected = network(windows)
    else:
        expected = network.head(network.body.describe(windows.permute(0, 3, 2, 1)))
    if name in TEXTURES:
        measures = network.texture.measure(network.standardise(torch.from_numpy(x)[None]))[0]
        means = [measures[start : start + steps].mean(0) for start in starts]
        expected += network.texture.linear(torch.stack(means))
    assert np.concatenate([part.starts for part in parts]).tolist() == starts
    assert_close(np.concatenate([part.logits for part in parts]), expected)


@pytest.mark.parametrize("name", TRUNKS | TEXTURES)
@pytest.mark.parametrize("frames", [9, 50, 431])
def test_evidence_and_bias_add_up_to_the_logit(name, frames):
    network, graph = built(name)
    x, head = recording(frames), network.head
    (whole,) = graph.scan([x], steps=4096, hop=4096)
    described = network.describe(torch.from_numpy(x)[None])
    bias = head(torch.zeros_like(described))
    if head.second is not None:  # only the hidden units that this clip wakes pass theirs on
        bias = head.second(head.first.bias * (head.first(described) > 0))
    if name in TEXTURES:
        bias += network.texture.linear.bias
    assert_close(whole.evidence.sum((2, 3)) + bias.numpy(), whole.logits)


@pytest.mark.parametrize("name", TRUNKS)
def test_a_padded_batch_equals_each_clip_alone(name):
    network, _ = built(name)
    lengths = [70, 69, 38, 17, 9]
    batch = torch.from_numpy(recording(5 * 70)).reshape(5, 70, 21)
    alone = [network(clip[None, :length]) for clip, length in zip(batch, lengths, strict=True)]
    assert_close(network(batch, torch.tensor(lengths)), torch.cat(alone))
