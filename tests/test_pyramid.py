"""The pyramid against a loop over its tiles."""

import math

import pytest
import torch
from torch import nn

from ossicle.nn import SSRP, FeaturePyramid


def class_maps(grid):
    return nn.Sequential(nn.Conv2d(2, 4, 3, padding=1), nn.ReLU(), nn.Conv2d(4, 3, 1))


def vectors(grid):
    return nn.Sequential(nn.Conv2d(2, 3, 3, padding=1), SSRP("nfa"), nn.Flatten())


def tile_by_tile(level, clip, grid):
    """(rows, features) for one clip."""
    channels, bands, frames = clip.shape
    height, width = math.ceil(bands / grid), math.ceil(frames / grid)
    rows = []
    for row in range(grid):
        total = 0
        for column in range(grid):
            part = clip[:, row * height : (row + 1) * height, column * width : (column + 1) * width]
            tile = torch.zeros(1, channels, height, width, dtype=clip.dtype)
            tile[0, :, : part.shape[1], : part.shape[2]] = part
            total = total + level(tile).reshape(3, -1).mean(1)
        rows.append(total / grid)
    return torch.stack(rows)


@pytest.mark.parametrize("make_level", [class_maps, vectors])
@pytest.mark.parametrize("keep_bands", [False, True])
@pytest.mark.parametrize(("bands", "frames"), [(8, 16), (7, 13), (3, 1)])
def test_value_and_gradient_equal_a_loop_over_tiles(make_level, keep_bands, bands, frames):
    torch.manual_seed(0)
    grids = (1, 2, 4)
    pyramid = FeaturePyramid(make_level, grids, keep_bands=keep_bands).double()
    x = torch.randn(2, 2, bands, frames, dtype=torch.float64, requires_grad=True)
    clips = []
    for clip in x:
        levels = [tile_by_tile(pyramid.levels[n], clip, grid) for n, grid in enumerate(grids)]
        fused = sum(rows.mean(0) for rows in levels) / len(grids)
        clips.append(torch.cat(levels).flatten() if keep_bands else fused)
    result, expected = pyramid(x), torch.stack(clips)
    torch.testing.assert_close(result, expected)
    inputs, upstream = [x, *pyramid.parameters()], torch.randn_like(expected)
    torch.testing.assert_close(
        torch.autograd.grad(result, inputs, upstream),
        torch.autograd.grad(expected, inputs, upstream),
    )


def test_each_level_has_its_own_weights_and_runs_its_tiles_as_one_batch():
    pyramid, calls = FeaturePyramid(class_maps, (1, 4)), []
    for level in pyramid.levels:
        level.register_forward_pre_hook(lambda _, inputs: calls.append(tuple(inputs[0].shape)))
    pyramid(torch.zeros(5, 2, 8, 12))
    assert calls == [(5, 2, 8, 12), (80, 2, 2, 3)]
    assert len(list(pyramid.parameters())) == 2 * len(list(class_maps(1).parameters()))


@pytest.mark.parametrize("keep_bands", [False, True])
def test_only_the_band_keeping_fusion_knows_where_a_pattern_lies(keep_bands):
    torch.manual_seed(0)
    pyramid, x = FeaturePyramid(class_maps, [2], keep_bands=keep_bands), torch.randn(1, 2, 8, 8)
    assert torch.allclose(pyramid(x), pyramid(x.roll(4, dims=3)), atol=1e-6)
    assert torch.allclose(pyramid(x), pyramid(x.roll(4, dims=2)), atol=1e-6) != keep_bands


@pytest.mark.parametrize("grids", [(), (1, 0)])
def test_impossible_grids_are_refused(grids):
    with pytest.raises(ValueError, match="at least 1"):
        FeaturePyramid(class_maps, grids)
