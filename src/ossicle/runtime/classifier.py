"""A trained model, ready to run."""

import os
import threading
from collections.abc import Collection, Generator, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace
from numpy.typing import ArrayLike

from ossicle.audio.arrays import is_array, read_array
from ossicle.audio.blocks import Block
from ossicle.audio.decode import array_blocks, read_blocks
from ossicle.audio.frontend import Frames, low_rate_warning
from ossicle.errors import AudioError, SettingsError
from ossicle.progress import Note, Progress, Step, silent
from ossicle.runtime import clock, scores
from ossicle.runtime.events import Event, Tracker, chosen_classes, find_events
from ossicle.runtime.explain import Explanation, explain, gather
from ossicle.runtime.graph import Graph
from ossicle.runtime.modelfile import ModelInfo, find_model, read_model
from ossicle.runtime.overlap import overlapped_log_mel

if TYPE_CHECKING:
    from ossicle.runtime.listening import Notice

Source = str | os.PathLike[str] | ArrayLike  # a file, or samples


class Prediction(msgspec.Struct, frozen=True, kw_only=True):
    """What a model makes of one clip."""

    path: str | None  # None for samples
    label: str | None  # None for "unknown"
    score: float  # the probability of the top class, whether or not it is named
    scores: dict[str, float]
    labels: tuple[str, ...]  # all that are named, best first; several only if multi-label
    warnings: tuple[str, ...] = ()


class Heard(msgspec.Struct):
    """What is learnt about a recording while it is read."""

    seconds: float = 0.0
    rate_hz: int = 0  # 0 for saved features
    warnings: list[str] = []

    def note(self, update: Step | Note) -> None:
        """A `Progress` that keeps the warnings."""
        if isinstance(update, Note):
            self.warnings.append(update.text)


class Classifier:
    """Make one with `ossicle.load`. Threads may share it."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.info: ModelInfo = graph.info
        self.classes: tuple[str, ...] = graph.info.classes

    def predict(
        self,
        source: Source,
        sample_rate: int | None = None,
        *,
        threshold: float | None = None,
        channel: int | None = None,
    ) -> Prediction:
        """Classify a whole file, or samples at `sample_rate`. A `threshold` of 0 names any."""
        heard = Heard()
        frames = self.frames(source, sample_rate, channel=channel, progress=heard.note)
        prediction = self.classify(frames, path=_path_of(source), threshold=threshold)
        return replace(prediction, warnings=tuple(heard.warnings))

    def classify(
        self, frames: Iterable[Frames], *, path: str | None, threshold: float | None
    ) -> Prediction:
        """`predict` for a clip's `frames`."""
        logits = scores.clip_logits(self.graph, frames)
        probabilities = scores.probabilities(logits, self.info)
        named = scores.accepted(logits, self.info, threshold)
        labels = tuple(self.classes[i] for i in (-probabilities).argsort(stable=True) if named[i])
        by_class = dict(zip(self.classes, probabilities.tolist(), strict=True))
        return Prediction(
            path=path,
            label=labels[0] if labels else None,
            score=by_class[labels[0]] if labels else max(by_class.values()),
            scores=by_class,
            labels=labels,
        )

    def explain(
        self,
        source: Source,
        sample_rate: int | None = None,
        *,
        label: str | None = None,
        start_s: float = 0,
        end_s: float | None = None,
        channel: int | None = None,
    ) -> Explanation:
        """Each place's exact share of the logit of `label`, or of the top class."""
        parts, name = self.frames(source, sample_rate, channel=channel), _path_of(source)
        frames = gather(parts, self.info.frontend.step_s, start_s, end_s, name=name or "samples")
        return explain(self.graph, frames, label, start_s=start_s)

    def detect(
        self,
        source: Source,
        sample_rate: int | None = None,
        *,
        threshold: float | None = None,
        classes: Collection[str] | None = None,
        channel: int | None = None,
        utc_offset: str | None = None,
        jobs: int | None = None,
        progress: Progress = silent,
        heard: Heard | None = None,
    ) -> Iterator[Event]:
        """The events in a file of any length, or in samples at `sample_rate`, each as it ends.

        `classes` are those to keep. `utc_offset`, such as "+02:00", is that of a recorder whose
        file names hold the time but no zone. `heard` is filled in on the way.
        """
        path = _path_of(source)
        zone = None if utc_offset is None else clock.parse_offset(utc_offset)
        if path and clock.is_triggered(Path(path)):
            text = f"{path}: a triggered recording leaves out the quiet, so it gets no clock times."
            progress(Note(text, warning=True))
        frames = self.frames(
            source, sample_rate, channel=channel, jobs=jobs, progress=progress, heard=heard
        )
        return find_events(
            self.graph,
            frames,
            path=path,
            threshold=threshold,
            classes=classes,
            began=clock.started_at(Path(path), zone) if path else None,
        )

    def listen(
        self,
        source: str | None = None,
        sample_rate: int | None = None,
        *,
        channels: int = 1,
        threshold: float | None = None,
        classes: Collection[str] | None = None,
        channel: int | None = None,
        stop: threading.Event | None = None,
        progress: Progress = silent,
    ) -> Generator[Notice]:
        """Events as they open and close, and the input's state, until it ends or `stop` is set.

        `source` is a microphone (None, a name or a number), a stream's URL, or "-" for standard
        input. `sample_rate` and `channels` describe raw 16-bit PCM, or are asked of a microphone.
        """
        from ossicle.audio.live import live_blocks, redacted
        from ossicle.runtime.listening import Listener

        name, stop, heard = redacted(source), stop or threading.Event(), Heard()
        tracker = Tracker(self.graph, path=name, threshold=threshold)
        chosen = chosen_classes(self.info, classes)
        items = live_blocks(
            source,
            rate_hz=sample_rate,
            channels=channels,
            channel=channel,
            progress=progress,
            stop=stop,
        )
        listener = Listener(
            tracker, lambda blocks: self._hear(blocks, name, progress, heard), name, chosen
        )
        return listener.run(items, stop)

    def frames(
        self,
        source: Source,
        sample_rate: int | None = None,
        *,
        channel: int | None = None,
        jobs: int | None = 1,
        progress: Progress = silent,
        heard: Heard | None = None,
    ) -> Iterator[Frames]:
        """The log-mel frames that this model hears in a file, or in samples at `sample_rate`."""
        heard = heard or Heard()
        if not isinstance(source, str | os.PathLike):
            if sample_rate is None:
                raise SettingsError("Samples need their rate: pass sample_rate=...")
            blocks = array_blocks(source, sample_rate, channel=channel)
            return self._hear(blocks, "samples", progress, heard, jobs)
        path, frontend = Path(source), self.info.frontend
        if not is_array(path):
            blocks = read_blocks(path, channel=channel, progress=progress)
            return self._hear(blocks, path, progress, heard, jobs)
        if not frontend.arrays:
            raise AudioError(
                f"{path}: holds features, and this model learnt from audio. Give audio."
            )
        frames = read_array(path)
        if frames.shape[1] != frontend.bands:
            raise AudioError(
                f"{path}: has {frames.shape[1]} bands, and this model needs {frontend.bands}. "
                "Save it as bands × frames, made like the training features."
            )
        heard.seconds = len(frames) * frontend.step_s
        return (frames[start : start + 4096] for start in range(0, len(frames), 4096))

    def _hear(
        self,
        blocks: Iterable[Block],
        name: object,
        progress: Progress,
        heard: Heard,
        jobs: int | None = 1,
    ) -> Iterator[Frames]:
        """The frames of any audio, with a warning if its rate cannot hold the model's bands."""
        frontend = self.info.frontend
        if frontend.arrays:
            raise AudioError(
                f"{name}: is audio, and this model learnt from .npy log-mels, whose front end it "
                "does not know. Give .npy files made in the same way, or train on audio."
            )

        def checked() -> Iterator[Block]:
            for block in blocks:
                if block.rate_hz != heard.rate_hz and not frontend.is_filled_at(block.rate_hz):
                    progress(Note(low_rate_warning(name, block.rate_hz, frontend), warning=True))
                heard.rate_hz = block.rate_hz
                heard.seconds += len(block.samples) / block.rate_hz
                progress(Step("Reading", heard.seconds, None))
                yield block

        return overlapped_log_mel(checked(), frontend, jobs)


def _path_of(source: Source) -> str | None:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else None


def load(model: str | os.PathLike[str] | None = None) -> Classifier:
    """Open a run folder or a `model.onnx`; with no argument, the bundled example model."""
    path = find_model(None if model is None else Path(model))
    return Classifier(Graph(read_model(path), name=path))
