"""A torch network -> an ONNX graph that slides over a recording."""

import copy
import io
import warnings

import onnx
import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from ossicle.nn.network import Encoder, Head, SoundNetwork
from ossicle.nn.trunk import Trunk

OPSET = 17


class SlidingNetwork(nn.Module):
    """Score windows of `steps` steps at `starts`, given a recording's (frames, bands) log-mel."""

    def __init__(self, network: SoundNetwork) -> None:
        super().__init__()
        self.network = _fold_norms(copy.deepcopy(network).cpu().eval())

    def forward(self, frames: Tensor, starts: Tensor, steps: Tensor) -> tuple[Tensor, ...]:
        body, head = self.network.body, self.network.head
        if not (isinstance(body, Encoder) and isinstance(head, Head)):
            return (self.network(_windows(frames, starts, steps)),)
        x = self.network.standardise(frames[None])
        maps = body.trunk(x)[0].permute(2, 1, 0)
        windows = _windows(maps, starts, steps)
        shares = [pool.shares(windows) for pool in body.pools]
        descriptor = torch.cat([share.sum(1) for share in shares], 2).flatten(1)
        slopes = head.slopes(descriptor).unflatten(2, (body.bands, len(shares), -1))
        # For each pooling and band: (steps, channels) @ (channels, outputs).
        parts = [
            share.transpose(1, 2) @ slopes[:, :, :, index].permute(0, 2, 3, 1)
            for index, share in enumerate(shares)
        ]
        logits, evidence = head(descriptor), sum(parts[1:], parts[0]).permute(0, 3, 1, 2)
        if texture := self.network.texture:
            measures = _windows(texture.measure(x)[0], starts, steps)
            logits = logits + texture.linear(measures.mean(1))
            evidence = evidence + texture.shares(measures, body.bands)
        return logits, evidence


def trace(network: SoundNetwork) -> onnx.ModelProto:
    """The graph, with float32 weights and no metadata yet."""
    outputs = {"logits": {0: "windows"}}
    if isinstance(network.body, Encoder):
        outputs["evidence"] = {0: "windows", 3: "window_steps"}
    example = (torch.zeros(1024, len(network.mean)), torch.tensor([0, 1]), torch.tensor(512))
    content = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # The tracing exporter is deprecated, but it takes a fraction of a second for each fold
        # where its successor takes several seconds, and it needs no further package.
        torch.onnx.export(
            SlidingNetwork(network).eval(),
            example,
            content,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=OPSET,
            do_constant_folding=False,  # folding would store the head's weights twice
            input_names=["frames", "starts", "steps"],
            output_names=list(outputs),
            dynamic_axes={"frames": {0: "time"}, "starts": {0: "windows"}, **outputs},
        )
    return _shorten_names(onnx.load_from_string(content.getvalue()))


def _windows(rows: Tensor, starts: Tensor, steps: Tensor) -> Tensor:
    """(windows, steps, ...) of `rows`; a window that would run past the end is moved back."""
    count = torch._shape_as_tensor(rows)[0]
    steps = torch.minimum(steps, count)
    return rows[torch.minimum(starts, count - steps)[:, None] + torch.arange(steps)]  # type: ignore[call-overload]


@torch.no_grad()
def _fold_norms(network: SoundNetwork) -> SoundNetwork:
    for module in list(network.modules()):
        if isinstance(module, Trunk) and not module.network.relu_first:
            pairs = zip(module.convs, module.norms, strict=True)
            module.convs = nn.ModuleList(fuse_conv_bn_eval(*pair) for pair in pairs)  # type: ignore[type-var, arg-type]
            module.norms = nn.ModuleList(nn.Identity() for _ in module.norms)
        elif isinstance(module, Head) and isinstance(norm := module.norm, nn.BatchNorm1d):
            shift = norm(torch.zeros(1, norm.num_features))[0]
            slope = norm(torch.ones(1, norm.num_features))[0] - shift
            module.first.bias.add_(module.first.weight @ shift)
            module.first.weight.mul_(slope)
            module.norm = nn.Identity()
    return network


def _shorten_names(model: onnx.ModelProto) -> onnx.ModelProto:
    """The exporter's names would make up a quarter of the file."""
    graph = model.graph
    names = {"": "", **{port.name: port.name for port in (*graph.input, *graph.output)}}
    for tensor in graph.initializer:
        tensor.name = names.setdefault(tensor.name, str(len(names)))
    for node in graph.node:
        node.ClearField("name")
        for ports in (node.input, node.output):
            ports[:] = [names.setdefault(name, str(len(names))) for name in ports]
    del graph.value_info[:]
    return model
