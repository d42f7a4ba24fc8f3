"""A model file -> one graph from samples to scores, for runtimes with no Python. Needs no torch.

Each stage restates a NumPy function in ONNX's text form, and the tests hold the two together.
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper, parser

from ossicle.audio.frontend import filter_bank, taper
from ossicle.audio.mixing import batch_length
from ossicle.runtime import scores
from ossicle.runtime.modelfile import ModelInfo

INFO_KEY = "ossicle.waveform"

_PORTS = """
    waveform (float[length] samples)
    => (float[{count}] scores, bool[{count}] named, string[{count}] classes, int64 sample_rate)
    <int64 zero = {{0}}, int64 one = {{1}}, int64[1] first = {{0}},
     int64[1] last = {{-1}}, int64[2] around = {{0, 2}}, int64[2] one_before = {{1, 0}},
     int64[1] parts = {{8}}, int64[2] eight_after = {{0, 8}},
     float nothing = {{0}}, float least = {{1e-14}}, float tiny = {{1e-12}},
     float hundredth = {{0.01}}, float four = {{4}}>
"""

# `audio.mixing._offsets` for each whole stretch, then `_centre`.
_CENTRE = """
    size = Shape(samples)
    whole = Div(size, stretch)
    stretches = Max(whole, one)
    measured = Min(size, stretch)
    part = Div(measured, parts)
    part_or_one = Max(part, one)
    grid = Concat<axis = 0>(stretches, parts, part_or_one)
    used = ReduceProd(grid)
    longer = Pad(samples, eight_after)
    head = Slice(longer, first, used)
    cut = Reshape(head, grid)
    means = ReduceMean<axes = [2]>(cut)
    deviations = Sub(cut, means)
    squares = Mul(deviations, deviations)
    variances = ReduceMean<axes = [2]>(squares)
    spreads = Add(variances, least)
    trust = Reciprocal(spreads)
    trusted = Mul(trust, means)
    usual = ReduceMean<axes = [1, 2], keepdims = 0>(trust)
    sums = ReduceMean<axes = [1, 2], keepdims = 0>(trusted)
    guesses = Div(sums, usual)
    strength = Mul(guesses, sums)
    matters = Greater(strength, hundredth)
    measurable = Greater(part, one)
    sure = And(matters, measurable)
    offsets = Where(sure, guesses, nothing)

    opening = Gather(samples, first)
    opening_size = Abs(opening)
    initial = Gather(offsets, first)
    initial_size = Abs(initial)
    margin = Mul(opening_size, four)
    abrupt = Greater(margin, initial_size)
    before = Where(abrupt, initial, nothing)
    final = Gather(offsets, last)
    froms = Concat<axis = 0>(before, offsets)
    tos = Concat<axis = 0>(offsets, final)
    rises = Sub(tos, froms)
    bases = Unsqueeze(froms, last)
    slopes = Unsqueeze(rises, last)
    ticks = Range(zero, stretch, one)
    tick_times = CastLike(ticks, samples)
    period = CastLike(stretch, samples)
    glide = Div(tick_times, period)
    risen = Mul(slopes, glide)
    glides = Add(bases, risen)
    joined = Reshape(glides, last)
    drift = Slice(joined, first, size)
    centred = Sub(samples, drift)
"""

# `audio.frontend.log_mel`, then the windows of `runtime.graph.Graph.scan`. The network itself
# moves the last window back to the end.
_BEFORE = """
    delayed = Pad(centred, one_before)
    previous = Slice(delayed, first, last)
    echo = Mul(previous, preemphasis)
    emphasised = Sub(centred, echo)
    padded = Pad(emphasised, padding)
    signal = Unsqueeze(padded, around)
    precise = CastLike(signal, taper)
    spectra = STFT(precise, hop, taper)
    single = CastLike(spectra, signal)
    spectrum = Squeeze(single, first)
    power = ReduceSumSquare<axes = [2], keepdims = 0>(spectrum)
    mel = MatMul(power, filter_bank)
    floored = Add(mel, floor)
    log_mel = Log(floored)

    shape = Shape(log_mel)
    frame_count = Gather(shape, zero)
    enough = Max(frame_count, stride)
    positions = Range(zero, enough, one)
    repeated = Mod(positions, frame_count)
    frames = Gather(log_mel, repeated)
    rounded = Add(enough, round_up)
    step_count = Div(rounded, stride)
    steps = Min(step_count, span)
    last_start = Sub(step_count, steps)
    limit = Add(last_start, half_span)
    starts = Range(zero, limit, half_span)
"""


def waveform_graph(content: bytes, info: ModelInfo) -> bytes:
    """The network in `content`, between its front end and its calibration."""
    model = onnx.load_from_string(content)
    ports = _PORTS.format(count=len(info.classes))
    before = parser.parse_graph(f"{ports} {{{_CENTRE} {_BEFORE}}}")
    after = parser.parse_graph(f"{ports} {{{_after(info)}}}")
    needed, nodes = {port.name for port in after.output}, []
    for node in reversed([*before.node, *model.graph.node, *after.node]):
        if needed.intersection(node.output):  # drops the evidence, and stages that do not apply
            needed.update(node.input)
            nodes.append(node)
    tensors = [*after.initializer, *model.graph.initializer, *_constants(info)]
    kept = [tensor for tensor in tensors if tensor.name in needed]
    model.graph.CopyFrom(helper.make_graph(nodes[::-1], "ossicle", after.input, after.output, kept))
    helper.set_model_props(model, {INFO_KEY: info.to_metadata()["ossicle.model"]})
    return bytes(model.SerializeToString())


def _after(info: ModelInfo) -> str:
    """`runtime.scores`: `clip_logits`, `probabilities` and `accepted`."""
    single = len(info.classes) == 1
    pooled = "Div(total, weight)" if info.background else "ReduceMean<axes = [0]>(logits)"
    scored = "Sigmoid(lead)" if single else "Softmax(scaled)"
    confidence = "Mul(scores, known)" if info.background and not single else "Identity(scores)"
    named = "And(passed, is_top)"
    if info.multi_label:
        pooled, scored, named = (
            "ReduceMax<axes = [0]>(logits)",
            "Sigmoid(scaled)",
            "Identity(passed)",
        )
    return f"""
        {_familiarity("logits", info)}
        familiar = Sigmoid(logits_familiarity)
        squared = Mul(familiar, familiar)
        weights = Add(squared, tiny)
        weighted = Mul(logits, weights)
        total = ReduceSum(weighted, first)
        weight = ReduceSum(weights, first)
        pooled = {pooled}
        clip = Squeeze(pooled, first)

        {_familiarity("clip", info)}
        scaled = Div(clip_classes, temperature)
        lead = Div(clip_familiarity, temperature)
        scores = {scored}

        shifted = Add(clip_familiarity, background_offset)
        known = Sigmoid(shifted)
        confidence = {confidence}
        passed = GreaterOrEqual(confidence, thresholds)
        top = ArgMax(clip_classes)
        is_top = Equal(class_numbers, top)
        named = {named}
        classes = Identity(class_names)
        sample_rate = Identity(rate_hz)
    """


def _familiarity(x: str, info: ModelInfo) -> str:
    rivals = (
        f"Identity({x}_background)"
        if info.multi_label
        else f"ReduceLogSumExp<axes = [-1]>({x}_rest)"
    )
    lead = f"Sub({x}_best, {x}_rivals)" if info.background else f"Identity({x}_best)"
    return f"""
        {x}_classes = Gather<axis = -1>({x}, class_numbers)
        {x}_background = Gather<axis = -1>({x}, last)
        {x}_best = ReduceMax<axes = [-1]>({x}_classes)
        {x}_top = ArgMax<axis = -1>({x}_classes)
        {x}_lowered = Sub({x}_best, far)
        {x}_rest = ScatterElements<axis = -1>({x}, {x}_top, {x}_lowered)
        {x}_rivals = {rivals}
        {x}_familiarity = {lead}
    """


def _constants(info: ModelInfo) -> list[onnx.TensorProto]:
    frontend, size = info.frontend, info.frontend.fft_samples
    reals = {
        "preemphasis": frontend.preemphasis,
        "filter_bank": filter_bank(frontend),
        "floor": frontend.floor,
        "far": 1000,  # so far below the top logit that it counts for nothing
        "temperature": info.calibration.temperature,
        "background_offset": info.calibration.background_offset,
        "thresholds": scores.thresholds(info, None),
    }
    integers = {
        "rate_hz": frontend.sample_rate_hz,
        "stretch": batch_length(1, frontend.sample_rate_hz, live=True),
        "padding": [size // 2, size - size // 2],
        "hop": frontend.hop_samples,
        "stride": info.stride_frames,
        "round_up": 0 if info.whole_steps else info.stride_frames - 1,
        "span": info.span_steps,
        "half_span": max(1, info.span_steps // 2),
        "class_numbers": range(len(info.classes)),
    }
    return [
        numpy_helper.from_array(np.array(value, dtype), name)
        for values, dtype in (
            (reals, np.float32),
            (integers, np.int64),
            # ONNX Runtime's float32 FFT leaks across bands unless its size is a power of two.
            ({"taper": taper(frontend)}, np.float32 if size.bit_count() == 1 else np.float64),
            ({"class_names": info.classes}, object),
        )
        for name, value in values.items()
    ]
