"""Recordings with sounds at known times, and a model that is simple enough to reason about."""

import subprocess
from pathlib import Path

import numpy as np
from helpers import RATE, command
from onnx import TensorProto, helper, numpy_helper

from ossicle.audio.frontend import band_edges_hz
from ossicle.config import Frontend
from ossicle.runtime.modelfile import Calibration, ModelInfo

PITCH_HZ = {"low": 500, "middle": 1500, "high": 4000}
FRONTEND = Frontend(
    sample_rate_hz=RATE,
    fft_samples=512,
    hop_samples=256,
    bands=64,
    low_hz=32,
    high_hz=7600,
    taper="hann",
    floor=1e-7,
)


def tones(seconds, events=(), rate=RATE):
    """Faint noise, with a tone for each (name, start, end) or (name, start, end, amplitude)."""
    samples = np.random.default_rng(0).normal(0, 0.001, round(seconds * rate))
    for name, start, end, *amplitude in events:
        at = np.arange(round(start * rate), round(end * rate))
        samples[at] += (amplitude or [0.1])[0] * np.sin(2 * np.pi * PITCH_HZ[name] * at / rate)
    return samples.astype(np.float32)


def tone_model(path, *, names=tuple(PITCH_HZ), multi_label=False, evidence=True, steady_offset=0):
    """A real model file whose logit for a class is the loudest step of that class's band."""
    peaks = band_edges_hz(FRONTEND)[1:-1]
    weights = np.zeros((4, 64, 1), np.float32)
    for row, hz in enumerate(PITCH_HZ.values()):
        weights[row, np.abs(peaks - hz).argmin()] = 1
    constants = {
        "weights": weights,
        "bias": np.array([5, 5, 5, 5], np.float32),
        "offset": np.array(-5 * multi_label, np.float32),
        "gain": np.array(2, np.float32),
        **{str(number): np.array([number]) for number in range(3)},
        "zero": np.array(0),
        "one": np.array(1),
    }
    constants["bias"][3] = 2.5 * (not multi_label)
    if len(names) == 1:
        constants |= {name: constants[name][[0, 3]] for name in ("weights", "bias")}
    node = helper.make_node
    nodes = [
        node("Transpose", ["frames"], ["bands"]),
        node("Unsqueeze", ["bands", "0"], ["batch"]),
        node("Conv", ["batch", "weights", "bias"], ["heard"]),
        node("MaxPool", ["heard"], ["pooled"], kernel_shape=[8], strides=[8]),
        node("Relu", ["pooled"], ["rectified"]),
        node("Mul", ["rectified", "gain"], ["maps"]),
        node("Range", ["zero", "steps", "one"], ["within"]),
        node("Unsqueeze", ["starts", "1"], ["column"]),
        node("Add", ["column", "within"], ["places"]),
        node("Gather", ["maps", "places"], ["windows"], axis=2),
        node("Transpose", ["windows"], ["evidence"], perm=[2, 1, 0, 3]),
        node("ReduceMax", ["evidence"], ["top"], axes=[2, 3], keepdims=0),
        node("Add", ["top", "offset"], ["logits"]),
    ]
    port = helper.make_tensor_value_info
    graph = helper.make_graph(
        nodes,
        "tones",
        [
            port("frames", TensorProto.FLOAT, ["time", 64]),
            port("starts", TensorProto.INT64, ["windows"]),
            port("steps", TensorProto.INT64, []),
        ],
        [port(name, TensorProto.FLOAT, None) for name in ["logits", "evidence"][: 1 + evidence]],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    info = ModelInfo(
        classes=tuple(names),
        background=len(names) <= len(PITCH_HZ),  # or a name more makes it a class
        multi_label=multi_label,
        frontend=FRONTEND,
        calibration=Calibration(thresholds=(0.5,), steady_offset=steady_offset),
        stride_frames=8,
        reach_frames=23,
        whole_steps=True,
        window_steps=20,
        span_steps=40,
        parameters=0,
        weight_bytes=0,
        macs_per_second=0,
    )
    helper.set_model_props(model, info.to_metadata())
    Path(path).write_bytes(model.SerializeToString())
    return path


def start(*words, **options):
    """The command line in a process of its own, with pipes for bytes."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command(*words), **pipes | options)
