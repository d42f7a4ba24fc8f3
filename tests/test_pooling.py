"""The poolings against plain loops over the paper's equations."""

import itertools

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ossicle.nn import SSRP, GlobalAveragePool

KINDS = ["gap", "b", "ms", "t", "nfa", "r"]


def window_means(row, window):
    """Equation 1, over whole windows; a shorter row is one window."""
    window = min(window, len(row))
    return [sum(row[t : t + window]) / window for t in range(len(row) - window + 1)]


def pool_row(row, kind, window, levels, top_k):
    if kind == "gap":
        return sum(row) / len(row)
    if kind == "ms":
        return sum(max(window_means(row, window * (n + 1))) for n in range(levels)) / levels
    means = sorted(window_means(row, window), reverse=True)
    kept = means[: {"b": 1, "nfa": 1, "t": top_k, "r": len(means)}[kind]]
    return sum(kept) / len(kept)


def by_loops(x, lengths, kind, **sizes):
    if kind in ("gap", "nfa"):
        x = x.mean(2, keepdim=True)
    places = itertools.product(*map(range, x.shape[:3]))
    values = [pool_row(list(x[place][: lengths[place[0]]]), kind, **sizes) for place in places]
    return torch.stack(values).reshape(x.shape[:3])


def make(kind, **sizes):
    return GlobalAveragePool() if kind == "gap" else SSRP(kind, **sizes).eval()


def noise(*shape):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randn(shape, dtype=torch.float64, generator=generator)


@pytest.mark.parametrize("kind", KINDS)
@given(
    lengths=st.lists(st.integers(1, 14), min_size=1, max_size=2),
    window=st.integers(1, 8),
    levels=st.integers(1, 3),
    top_k=st.integers(1, 16),
)
def test_value_and_gradient_follow_the_equations(kind, lengths, window, levels, top_k):
    sizes = {"window": window, "levels": levels, "top_k": top_k}
    x = noise(len(lengths), 2, 2, max(lengths)).requires_grad_()
    given_lengths = torch.tensor(lengths) if len(lengths) > 1 else None
    pool, expected = make(kind, **sizes), by_loops(x, lengths, kind, **sizes)
    upstream = noise(*expected.shape)
    slope = torch.autograd.grad(expected, x, upstream)
    shares = pool.shares(x.permute(0, 3, 2, 1), given_lengths)
    for pooled in (pool(x, given_lengths), shares.sum(1).transpose(1, 2)):
        torch.testing.assert_close(pooled, expected)
        torch.testing.assert_close(torch.autograd.grad(pooled, x, upstream), slope)


@pytest.mark.parametrize("kind", KINDS)
def test_tied_windows_count_once(kind):
    """After a ReLU, whole rows are equal."""
    sizes = {"window": 2, "levels": 2, "top_k": 3}
    rows = [[0, 0, 0, 0, 0, 0, 0], [3, 3, 0, 3, 3, 0, 1], [2, 2, 2, 2, 2, 2, 2]]
    x = torch.tensor(rows, dtype=torch.float64)[None, :, None].requires_grad_()
    pooled = make(kind, **sizes)(x)
    torch.testing.assert_close(pooled, by_loops(x, [7], kind, **sizes))
    (slope,) = torch.autograd.grad(pooled.sum(), x)
    torch.testing.assert_close(slope.sum(-1), torch.ones_like(pooled))
    torch.testing.assert_close((slope * x).sum(-1), pooled)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("filler", [1e9, torch.nan])
def test_padding_counts_for_nothing_whatever_it_holds(kind, filler):
    x = noise(1, 3, 2, 5) - 10
    padded = torch.cat([x, torch.full((1, 3, 2, 9), filler)], -1)
    pool = make(kind, window=3)
    torch.testing.assert_close(pool(padded, torch.tensor([5])), pool(x))


def test_random_pooling_draws_every_whole_window_equally_often():
    torch.manual_seed(0)
    x = torch.arange(9.0).expand(1, 100, 40, 9).clone().requires_grad_()
    pooled = SSRP("r", window=3).train()(x, torch.tensor([6]))
    means, counts = pooled.detach().round(decimals=4).unique(return_counts=True)
    assert means.tolist() == [1, 2, 3, 4]
    assert counts.tolist() == pytest.approx([1000] * 4, rel=0.1)
    (slope,) = torch.autograd.grad(pooled.sum(), x)
    torch.testing.assert_close(slope, ((x - pooled[..., None]).abs() < 1.5) / 3)


def test_average_can_keep_the_bands():
    x = noise(2, 3, 4, 5)
    torch.testing.assert_close(GlobalAveragePool(keep_bands=True)(x), x.mean(-1))


@pytest.mark.parametrize("kind", KINDS)
def test_long_maps_in_bfloat16_pool_as_in_float32(kind):
    x = noise(1, 2, 2, 431).abs().bfloat16()
    pooled = make(kind, window=20)(x)
    assert pooled.dtype == torch.bfloat16
    torch.testing.assert_close(pooled.float(), make(kind, window=20)(x.float()), rtol=0.02, atol=0)


@pytest.mark.parametrize("wrong", [{"kind": "max"}, {"window": 0}, {"top_k": 0}, {"levels": 0}])
def test_impossible_settings_are_refused(wrong):
    with pytest.raises(ValueError, match="at least 1"):
        SSRP(**wrong)
