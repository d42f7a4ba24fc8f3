"""The two views of the SSRP paper's figure 10: Grad-CAM, and one channel's mask.

Both take one window's (frames, bands) log-mel and give a map of the same shape.
"""

import torch
from torch import Tensor

from ossicle.errors import ModelError, SettingsError
from ossicle.nn.network import Encoder, SoundNetwork
from ossicle.nn.pooling import SSRP
from ossicle.nn.trunk import Trunk


def grad_cam(network: SoundNetwork, frames: Tensor, output: int) -> Tensor:
    """ReLU of the last maps, each weighted by its mean gradient (doi:10.1109/ICCV.2017.74).

    A pyramid has a map for every tile: they are put back in their places, and the levels added.
    """
    seen: list[tuple[Trunk, Tensor, Tensor]] = []
    hooks = [
        module.register_forward_hook(lambda trunk, x, maps: seen.append((trunk, x[0], maps)))
        for module in network.modules()
        if isinstance(module, Trunk)
    ]
    try:
        logit = network(frames[None])[0, output]
    finally:
        for hook in hooks:
            hook.remove()
    total = torch.zeros_like(frames)
    gradients = torch.autograd.grad(logit, [maps for _, _, maps in seen])
    for (trunk, tiles, maps), gradient in zip(seen, gradients, strict=True):
        # A sum and not a mean, so that a level counts alike however many places it has.
        weights = gradient.sum((2, 3), keepdim=True) * len(tiles)
        cam = (weights * maps.detach()).sum(1).relu()
        bands, times = (_spread(trunk, i, cam.shape[1 + i], tiles.shape[2 + i]) for i in (0, 1))
        rows = (bands.T @ cam @ times).split(round(len(tiles) ** 0.5))
        whole = torch.cat([torch.cat(list(row), 1) for row in rows])
        total += whole.T[: frames.shape[0], : frames.shape[1]]
    return total


@torch.no_grad()
def channel_mask(network: SoundNetwork, frames: Tensor, channel: int) -> Tensor:
    """The receptive fields of the places that SSRP chose in one channel; zero elsewhere.

    A field's value is the place's part of its band's pooled activation, and fields add up.
    """
    body = _ssrp_encoder(network)
    trunk = body.trunk
    if not 0 <= channel < trunk.channels:
        raise SettingsError(f"This model's feature maps are 0 to {trunk.channels - 1}.")
    maps = trunk(network.standardise(frames[None])).permute(0, 3, 2, 1)
    chosen = body.pools[0].shares(maps)[0, :, :, channel].abs().expand(-1, trunk.bands)
    in_time = _fields(trunk, 1, len(chosen), frames.shape[0])
    mask: Tensor = in_time.T @ chosen @ _fields(trunk, 0, trunk.bands, frames.shape[1])
    return mask


def strongest_channel(network: SoundNetwork, frames: Tensor, output: int) -> int:
    """The channel whose pooled values add most to a logit."""
    channels = _ssrp_encoder(network).trunk.channels
    described = network.describe(frames[None])
    (slopes,) = torch.autograd.grad(network.head(described)[0, output], described)
    return int((slopes * described).reshape(-1, channels).sum(0).argmax())


def _ssrp_encoder(network: SoundNetwork) -> Encoder:
    body = network.body
    if not (isinstance(body, Encoder) and isinstance(body.pools[0], SSRP)):
        raise ModelError("Only SSRP chooses regions, so this model has no mask. Use another view.")
    return body


def _fields(trunk: Trunk, axis: int, places: int, size: int) -> Tensor:
    """(places, size): 1 where a place of the last map depends on a band (axis 0) or a frame."""
    stride, before, after = _geometry(trunk, axis)
    offsets = torch.arange(size) - stride * torch.arange(places)[:, None]
    return ((-before <= offsets) & (offsets <= after)).float()


def _spread(trunk: Trunk, axis: int, places: int, size: int) -> Tensor:
    """(places, size): linear interpolation between the centres of the receptive fields."""
    stride, before, after = _geometry(trunk, axis)
    position = ((torch.arange(size) - (after - before) / 2) / stride).clamp(0, places - 1)
    return (1 - (position - torch.arange(places)[:, None]).abs()).relu()


def _geometry(trunk: Trunk, axis: int) -> tuple[int, int, int]:
    """Place `i` depends on the input from `i * stride - before` to `i * stride + after`."""
    network = trunk.network
    stride, before, after = 1, 0, 0
    for layer in network.layers:
        before += stride * (layer.kernel[axis] // 2)
        after += stride * ((layer.kernel[axis] - 1) // 2)
        stride *= layer.stride[axis]
        if layer.pool:
            pool = (network.band_pool, network.temporal_pool)[axis]
            after += stride * (pool - 1)
            stride *= pool
    return stride, before, after
