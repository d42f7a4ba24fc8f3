"""`model.onnx`: a graph, with all else that running it needs in its metadata."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
from msgspec import Meta

from ossicle.config import Frontend, Section, Share
from ossicle.errors import ModelError

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

FORMAT_VERSION = 1
MODEL_NAME = "model.onnx"
BUNDLED = Path(__file__).parents[1] / "assets" / "esc10"
MAX_MODEL_BYTES = 256_000_000
_VERSION_KEY, _INFO_KEY = "ossicle.format", "ossicle.model"

Steps = Annotated[int, Meta(ge=1, le=65_536)]


class Calibration(Section, frozen=True, kw_only=True):
    """From logits to probabilities and to "unknown"; `runtime.scores` has the formulas."""

    temperature: Annotated[float, Meta(ge=0.01, le=100)] = 1.0
    background_offset: Annotated[float, Meta(ge=-100, le=100)] = 0.0
    steady_offset: Annotated[float, Meta(ge=-100, le=100)] = 0.0  # where nothing stands out
    thresholds: Annotated[tuple[Share, ...], Meta(min_length=1)] = (0.0,)  # one, or one a class


class ModelInfo(Section, frozen=True, kw_only=True):
    """A model's metadata. The graph has a logit for each class, then one for any background."""

    classes: Annotated[tuple[str, ...], Meta(min_length=1, max_length=10_000)]
    background: bool
    multi_label: bool
    frontend: Frontend
    calibration: Calibration = Calibration()
    stride_frames: Annotated[int, Meta(ge=1, le=1024)]  # from one step of the graph to the next
    reach_frames: Annotated[int, Meta(ge=0, le=8192)]  # a step's receptive field, to either side
    whole_steps: bool = False  # frames at the end that do not fill a step make none
    window_steps: Steps  # what `detect` pools over
    span_steps: Steps  # what `predict` pools over
    parameters: int
    weight_bytes: int
    macs_per_second: int
    credits: str = ""

    def __post_init__(self) -> None:
        if len(self.calibration.thresholds) not in (1, len(self.classes)):
            raise ValueError("needs one threshold, or one for each class")

    @property
    def step_s(self) -> float:
        """Seconds from one step to the next."""
        return self.stride_frames * self.frontend.step_s

    def to_metadata(self) -> dict[str, str]:
        return {_VERSION_KEY: str(FORMAT_VERSION), _INFO_KEY: msgspec.json.encode(self).decode()}


def find_model(model: str | Path | None) -> Path:
    """The model file that `model` names: itself, the one in a run folder, or the bundled one."""
    path = BUNDLED if model is None else Path(model)
    return path / MODEL_NAME if path.is_dir() else path


def read_model(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise ModelError(f"{path}: too large to be an Ossicle model. Name a run folder.")
        return path.read_bytes()
    except OSError as error:
        raise ModelError(
            f"{path}: {error.strerror}. Name a run folder that `ossicle train` finished, "
            f"or its {MODEL_NAME}."
        ) from error


def open_graph(content: bytes, *, name: Path) -> InferenceSession:
    """A session on one thread: the graph is too small for more, so files get a thread each."""
    # Otherwise it keeps a device id and a log of its use in the user's home.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    # A graph may point to weights in other files. Nothing can lie below a file, so none is found.
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", __file__
    )
    try:
        return onnxruntime.InferenceSession(
            content, options, providers=["CPUExecutionProvider"], enable_fallback=0
        )
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise ModelError(
            f"{name}: damaged, cut short, or not an Ossicle model. Copy or train it again."
        ) from error


def read_info(metadata: dict[str, str], *, name: Path) -> ModelInfo:
    if "ossicle.waveform" in metadata:
        raise ModelError(f"{name}: a waveform graph, for other runtimes. Name the run folder.")
    if _VERSION_KEY not in metadata:
        raise ModelError(f"{name}: an ONNX file, but not Ossicle's. Make one with `ossicle train`.")
    if metadata[_VERSION_KEY] != str(FORMAT_VERSION):
        raise ModelError(
            f"{name}: has format {metadata[_VERSION_KEY][:20]!r}, and this Ossicle reads format "
            f"{FORMAT_VERSION}. Upgrade Ossicle."
        )
    try:
        return msgspec.json.decode(metadata.get(_INFO_KEY, ""), type=ModelInfo)
    except msgspec.DecodeError as error:
        raise ModelError(f"{name}: its metadata is damaged ({error}). Train it again.") from error
