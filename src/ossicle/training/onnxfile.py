"""Finishing an exported graph: small weights and metadata. Needs no torch."""

import copy

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from ossicle.runtime.modelfile import ModelInfo


def quantise(model: onnx.ModelProto) -> onnx.ModelProto:
    """Store weights in 8 bits with a scale for each channel, and vectors in 16.

    The graph turns them back into float32 with Cast and Mul, which runtimes do once, on loading.
    """
    model = copy.deepcopy(model)
    stored, nodes = [], []

    def restore(values: np.ndarray, name: str) -> str:
        stored.append(numpy_helper.from_array(values, f"{name}q"))
        nodes.append(helper.make_node("Cast", [f"{name}q"], [name], to=TensorProto.FLOAT))
        return name

    for tensor in model.graph.initializer:
        values, name = numpy_helper.to_array(tensor), tensor.name
        if values.ndim < 2:
            restore(values.astype(np.float16), name)
            continue
        # A dense layer has a batch norm folded in, so it is its inputs that differ in scale.
        shared = 0 if values.ndim == 2 else tuple(range(1, values.ndim))
        peak = np.abs(values).max(axis=shared, keepdims=True)
        scale = np.maximum(peak / 127, 1e-7).astype(np.float16)
        whole = np.round(values / scale).clip(-127, 127).astype(np.int8)
        factors = [restore(whole, f"{name}w"), restore(scale, f"{name}s")]
        nodes.append(helper.make_node("Mul", factors, [name]))
    nodes += model.graph.node
    model.graph.CopyFrom(
        helper.make_graph(nodes, "ossicle", model.graph.input, model.graph.output, stored)
    )
    return model


def weight_bytes(model: onnx.ModelProto) -> int:
    return sum(len(tensor.raw_data) for tensor in model.graph.initializer)


def stamp(model: onnx.ModelProto, info: ModelInfo) -> bytes:
    """The bytes of `model.onnx`, with `info` as its metadata."""
    helper.set_model_props(model, info.to_metadata())
    return bytes(model.SerializeToString())
