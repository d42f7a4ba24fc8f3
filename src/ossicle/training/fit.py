"""A job from start to end: build the network, train it, export it and score the held-out clips."""

import math
import time
from pathlib import Path
from typing import cast

import numpy as np
import safetensors.torch
import torch
from msgspec.structs import replace

from ossicle.config import Settings
from ossicle.nn.cost import count_macs, count_parameters
from ossicle.nn.network import Encoder, SoundNetwork
from ossicle.runtime.graph import Graph
from ossicle.runtime.modelfile import ModelInfo
from ossicle.runtime.scores import clip_logits
from ossicle.training import export, onnxfile
from ossicle.training.background import blanks
from ossicle.training.job import STARTER, Fitted, Job, steps_file
from ossicle.training.loop import Loop

STARTER_MEAN, STARTER_SCALE = -8.0, 4.0


def fit(job: Job, threads: int, scratch: Path) -> Fitted:
    torch.set_num_threads(threads)
    torch.use_deterministic_algorithms(True, warn_only=True)
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    torch.manual_seed(job.seed)
    network = initial_network(job)
    copies = []
    if job.settings.recipe.teacher:
        from ossicle.training.lessons import taught_examples

        copies = taught_examples(job)
    loop, started = Loop(network, job, copies), time.perf_counter()
    with steps_file(job.name, scratch).open("ab") as counter:
        loop.run(scratch / f"{job.name}.safetensors", counter.truncate)
    step_seconds = time.perf_counter() - started
    network = network.cpu().eval()
    graph, exact, info = _export(network, job.settings, job.classes, multi_label=job.multi_label)

    def score(model: Graph) -> list[list[float]]:
        return [clip_logits(model, example.stretch.blocks()).tolist() for example in job.held_out]

    model = Graph(graph, name=Path(job.name))
    logits = score(model)
    probes = blanks(info.frontend, job.settings.recipe.detect_s) if job.generated else ()
    return Fitted(
        graph=graph,
        info=info,
        weights=safetensors.torch.save(
            {k: v.contiguous() for k, v in network.state_dict().items()}
        ),
        logits=logits,
        float_logits=logits if graph == exact else score(Graph(exact, name=model.name)),
        blank_logits=[clip_logits(model, [frames]).tolist() for frames in probes],
        suspects=loop.suspects,
        curve=loop.curve,
        step_seconds=step_seconds,
    )


def initial_network(job: Job) -> SoundNetwork:
    """With the starter trunk, or else with its input standardised on the training clips."""
    network = SoundNetwork(job.settings, outputs=len(job.classes) + job.background)
    if job.settings.recipe.starter and isinstance(network.body, Encoder):
        network.body.trunk.load_state_dict(safetensors.torch.load(STARTER.read_bytes()))
        network.mean.fill_(STARTER_MEAN)
        network.scale.fill_(STARTER_SCALE)
    else:
        sample = job.examples[:: 1 + len(job.examples) // 500]
        frames = np.concatenate([e.stretch.part(0, 4096).read()[::8] for e in sample])
        network.mean.copy_(torch.from_numpy(frames.mean(0, dtype=np.float64)))
        network.scale.fill_(float((frames - frames.mean(0)).std()) + 1e-3)
    return network


def untrained(settings: Settings, classes: int) -> tuple[bytes, ModelInfo]:
    """The model file that these settings would make, with random weights."""
    settings = replace(
        settings, recipe=replace(settings.recipe, span_s=settings.recipe.span_s or 5)
    )
    network = SoundNetwork(settings, outputs=classes + bool(settings.recipe.background))
    for norm in network.modules():
        if isinstance(norm, torch.nn.BatchNorm2d):  # the exporter stores equal tensors only once
            for tensor in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
                torch.nn.init.uniform_(cast(torch.Tensor, tensor), 0.5, 1)
    names = tuple(str(number + 1) for number in range(classes))
    graph, _, info = _export(network.eval(), settings, names, multi_label=False)
    return graph, info


def _export(
    network: SoundNetwork, settings: Settings, classes: tuple[str, ...], *, multi_label: bool
) -> tuple[bytes, bytes, ModelInfo]:
    """The model file, the same with float32 weights, and their metadata."""
    frontend, recipe = settings.frontend, settings.recipe
    exact = export.trace(network)
    stored = onnxfile.quantise(exact) if recipe.weight_bits == 8 else exact
    stride, reach = 1, 0
    if isinstance(network.body, Encoder):
        stride, reach = network.body.trunk.stride, network.body.trunk.reach
        reach = max(reach, network.texture.reach if network.texture else 0)

    def steps(seconds: float) -> int:
        return math.ceil(frontend.frames(seconds) / stride)

    info = ModelInfo(
        classes=classes,
        background=network.outputs > len(classes),
        multi_label=multi_label,
        frontend=frontend,
        stride_frames=stride,
        reach_frames=reach,
        whole_steps=stride > 1 and any(layer.pool for layer in settings.network.layers),
        window_steps=steps(recipe.detect_s),
        span_steps=steps(recipe.span_s),
        parameters=count_parameters(network),
        weight_bytes=onnxfile.weight_bytes(stored),
        macs_per_second=round(count_macs(network, frontend, 5) / 5),
    )
    return onnxfile.stamp(stored, info), onnxfile.stamp(exact, info), info
