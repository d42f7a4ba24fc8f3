"""`export`: a model as one file to take elsewhere."""

import importlib.util
import os
from pathlib import Path

import msgspec

from ossicle.errors import MissingExtraError, ModelError, OutputError
from ossicle.files import write
from ossicle.runtime.graph import Graph
from ossicle.runtime.modelfile import MODEL_NAME, find_model, open_graph, read_model
from ossicle.runtime.runfolder import read_record


class Export(msgspec.Struct, frozen=True, kw_only=True):
    """The file that was written."""

    path: Path
    file_bytes: int
    sample_rate_hz: int | None  # that a waveform graph takes; None for a plain model file


def export(
    model: str | os.PathLike[str] | None = None,
    *,
    output: str | os.PathLike[str],
    waveform: bool = False,
    overwrite: bool = False,
) -> Export:
    """Write the model file; with `waveform`, a graph from samples to scores in its place."""
    source, path = find_model(None if model is None else Path(model)), Path(output)
    content = read_model(source)
    info = Graph(content, name=source).info
    _check_output(path, source, overwrite=overwrite)
    if waveform:
        if info.frontend.arrays:
            raise ModelError(
                f"{source}: learnt from .npy log-mels, whose front end it does not know. "
                "Export it without --waveform, or train on audio."
            )
        if importlib.util.find_spec("onnx") is None:
            raise MissingExtraError("A waveform graph needs the onnx package: pip install onnx")
        from ossicle.training.waveform import waveform_graph

        content = waveform_graph(content, info)
    write(path, content)
    rate_hz = info.frontend.sample_rate_hz if waveform else None
    return Export(path=path, file_bytes=len(content), sample_rate_hz=rate_hz)


def _check_output(path: Path, source: Path, *, overwrite: bool) -> None:
    if not os.path.exists(path):  # noqa: PTH110, as Path.exists raises for an impossible name
        return
    if not path.is_file():
        raise OutputError(f"{path}: is not a file. Give a file name, such as sounds.onnx.")
    if path.samefile(source) or (path.name.lower() == MODEL_NAME and read_record(path.parent)):
        raise OutputError(f"{path}: is a trained model, which would be lost. Give another name.")
    if not _is_ours(path):
        raise OutputError(f"{path}: is not a model that Ossicle wrote. Give another name.")
    if not overwrite:
        raise OutputError(f"{path}: holds an earlier model. Give another name, or --overwrite.")


def _is_ours(path: Path) -> bool:
    try:
        metadata = open_graph(read_model(path), name=path).get_modelmeta().custom_metadata_map
    except ModelError:
        return False
    return any(key.startswith("ossicle.") for key in metadata)
