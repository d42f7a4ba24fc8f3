"""The work on one file of an archive, in a form that can be sent to another machine."""

from pathlib import Path, PurePath

import msgspec
from msgspec.structs import replace

from ossicle.audio.decode import read_blocks
from ossicle.errors import AudioError
from ossicle.progress import Note, Progress, Step, silent
from ossicle.runtime.classifier import Classifier, Heard, Prediction
from ossicle.runtime.clips import save_clips
from ossicle.runtime.events import Event


class Input(msgspec.Struct, frozen=True):
    """A recording to analyse."""

    path: str  # as the user gave it, which is how the results name it
    place: Path  # where to read it
    name: PurePath  # its folders and stem, which no other input has, for files that mirror it

    def in_message(self, text: str) -> str:
        """`text`, naming this file as the user did."""
        return text.replace(str(self.place), self.path, 1)


class Analysed(msgspec.Struct, frozen=True, kw_only=True):
    """What came of one file. One that failed has an `error`, and no results at all."""

    path: str
    seconds: float = 0.0
    rate_hz: int = 0
    error: str | None = None
    warnings: tuple[str, ...] = ()
    prediction: Prediction | None = None
    events: tuple[Event, ...] = ()  # in order of start


class Analysis(msgspec.Struct, frozen=True, kw_only=True):
    """All that decides a file's results."""

    model: Classifier
    detect: bool
    threshold: float | None
    channel: int | None
    classes: tuple[str, ...] = ()
    utc_offset: str | None = None
    clips: Path | None = None

    def run(self, file: Input, jobs: int = 1, progress: Progress = silent) -> Analysed:
        """Warnings go into the result, and `progress` gets the steps alone."""
        heard = Heard()

        def report(update: Step | Note) -> None:
            if isinstance(update, Note):
                heard.warnings.append(file.in_message(update.text))
            else:
                progress(update)

        try:
            if self.detect:
                done = Analysed(path=file.path, events=self._events(file, jobs, report, heard))
            else:
                done = Analysed(
                    path=file.path, prediction=self._prediction(file, jobs, report, heard)
                )
        except AudioError as error:
            return Analysed(path=file.path, error=file.in_message(str(error)))
        return replace(
            done, seconds=heard.seconds, rate_hz=heard.rate_hz, warnings=tuple(heard.warnings)
        )

    def _prediction(self, file: Input, jobs: int, progress: Progress, heard: Heard) -> Prediction:
        frames = self.model.frames(
            file.place, channel=self.channel, jobs=jobs, progress=progress, heard=heard
        )
        prediction = self.model.classify(frames, path=file.path, threshold=self.threshold)
        return replace(prediction, warnings=tuple(heard.warnings))

    def _events(
        self, file: Input, jobs: int, progress: Progress, heard: Heard
    ) -> tuple[Event, ...]:
        found = self.model.detect(
            file.place,
            threshold=self.threshold,
            classes=self.classes,
            channel=self.channel,
            utc_offset=self.utc_offset,
            jobs=jobs,
            progress=progress,
            heard=heard,
        )
        events = sorted((replace(one, path=file.path) for one in found), key=lambda one: one.start)
        if self.clips and events:
            blocks = read_blocks(file.place, channel=self.channel)
            save_clips(blocks, heard.rate_hz, events, self.clips, file.name)
        return tuple(events)
