"""`explain`: a picture of where a model found a class, in any of the three views."""

import os
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from ossicle.audio.frontend import Frames
from ossicle.errors import ModelError, OutputError, SettingsError, require_extra
from ossicle.files import write
from ossicle.parallel import core_count
from ossicle.progress import Progress, silent
from ossicle.runtime import explain as exact
from ossicle.runtime import scores
from ossicle.runtime.classifier import Classifier, load
from ossicle.runtime.explain import Explanation, View
from ossicle.runtime.graph import Graph, at_least
from ossicle.runtime.modelfile import MODEL_NAME
from ossicle.runtime.runfolder import RECORD, WEIGHTS, read_record

_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")


def explain(
    file: str | os.PathLike[str],
    model: Classifier | str | os.PathLike[str] | None = None,
    output: str | os.PathLike[str] | None = None,
    *,
    label: str | None = None,
    view: View | None = None,
    feature_map: int | None = None,
    start_s: float = 0,
    end_s: float | None = None,
    channel: int | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Explanation:
    """Explain `label`, or the top class, and draw it at `output`.

    Without a `view`, it is the exact evidence; for a pyramid, which has none, Grad-CAM.
    """
    picture = None if output is None else Path(output)
    if picture:
        if picture.suffix[1:].lower() not in _FORMATS:
            raise SettingsError(f"{picture}: end the picture's name in .png, .svg, .pdf or .jpg.")
        if picture.exists() and not overwrite:
            raise OutputError(f"{picture}: exists already. Use another name, or --overwrite.")
        require_extra("train", "Drawing an explanation")
    if feature_map is not None and (view := view or "mask") != "mask":
        raise SettingsError("A feature map is chosen only in the view mask.")
    classifier = model if isinstance(model, Classifier) else load(model)
    parts = classifier.frames(file, channel=channel, progress=progress)
    frames = exact.gather(parts, classifier.info.frontend.step_s, start_s, end_s, name=file)
    graph = classifier.graph
    view = view or ("evidence" if exact.has_evidence(graph, frames) else "gradcam")
    if view == "evidence":
        result = exact.explain(graph, frames, label, start_s=start_s)
    else:
        require_extra("train", f"The view {view}")
        import torch  # noqa: F401  (its threads can be limited only once it is loaded)

        with threadpool_limits(core_count(jobs)):
            result = _papers_view(graph, frames, label, view, feature_map, start_s)
    if picture:
        from ossicle.report.picture import draw

        write(picture, draw(result, Path(file).name, picture.suffix[1:].lower()))
    return result


def _papers_view(
    graph: Graph,
    frames: Frames,
    label: str | None,
    view: View,
    feature_map: int | None,
    start_s: float,
) -> Explanation:
    """One span at a time, through the float32 network in the run folder."""
    import safetensors.torch
    import torch

    from ossicle.nn import views
    from ossicle.nn.network import SoundNetwork

    info, folder = graph.info, graph.name.parent
    logits = scores.clip_logits(graph, [frames])
    index = exact.class_index(info, logits, label)
    record = read_record(folder) if graph.name.name == MODEL_NAME else None
    lacking = ModelError(
        f"{graph.name}: the view {view} needs its {WEIGHTS} and {RECORD}, whole and beside it. "
        "Name the run folder."
    )
    if record is None:
        raise lacking
    network = SoundNetwork(record.settings, outputs=len(logits)).eval()
    try:
        network.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS))
    except (OSError, RuntimeError, safetensors.SafetensorError) as error:
        raise lacking from error
    whole = torch.tensor(at_least(frames, info.stride_frames))
    span = min(len(whole), info.span_steps * info.stride_frames)
    starts = [*range(0, len(whole) - span, span), len(whole) - span]
    windows = [whole[start : start + span] for start in starts]
    if view == "mask" and feature_map is None:
        with torch.no_grad():
            best = max(windows, key=lambda window: float(network(window[None])[0, index]))
        feature_map = views.strongest_channel(network, best, index)
    values = np.zeros(whole.shape, np.float32)
    for start, window in zip(starts, windows, strict=True):
        if feature_map is None:
            values[start : start + span] = views.grad_cam(network, window, index).numpy()
        else:
            values[start : start + span] = views.channel_mask(network, window, feature_map).numpy()
    return Explanation(
        label=info.classes[index],
        score=float(scores.probabilities(logits, info)[index]),
        logit=float(logits[index]),
        bias=None,
        values=values[: len(frames)].T,
        start_s=start_s,
        step_s=info.frontend.step_s,
        frames=frames,
        frontend=info.frontend,
        view=view,
        feature_map=feature_map,
    )
