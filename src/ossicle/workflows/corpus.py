"""A data set with its audio read: the clips that are usable, their groups and their features."""

import functools
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ossicle.audio.arrays import is_array
from ossicle.audio.frontend import low_rate_warning
from ossicle.config import Frontend
from ossicle.data import marks
from ossicle.data.dataset import Clip, Dataset
from ossicle.data.features import Facts, Recording, Stretch, extract_all
from ossicle.data.groups import group_clips
from ossicle.errors import AudioError, DataError
from ossicle.progress import Note, Progress


class Corpus:
    """Reads every file once, names those that fail, and goes on without them."""

    def __init__(
        self, dataset: Dataset, frontend: Frontend, *, jobs: int | None, progress: Progress
    ) -> None:
        self.dataset = dataset
        self._extract = functools.partial(extract_all, jobs=jobs, progress=progress)
        listed = [
            *dataset.clips,
            *(Clip(path=path, labels=()) for path in dataset.unmarked),
            *(Clip(path=path, labels=(), split="test") for path in dataset.unmarked_test),
        ]
        paths = [clip.path for clip in listed]
        problems = {p: _wrong_kind(p, frontend) for p in paths if is_array(p) != frontend.arrays}
        results = self._extract([path for path in paths if path not in problems], frontend)
        problems |= {p: str(error) for p, error in results.items() if isinstance(error, AudioError)}
        good = {path: result for path, result in results.items() if isinstance(result, Recording)}
        self.bands = _most_common([recording.facts.bands for recording in good.values()])
        for path, recording in good.items():
            if recording.facts.bands != self.bands:
                problems[path] = (
                    f"{path}: has {recording.facts.bands} bands, and the others {self.bands}. "
                    "Save each array as bands × frames."
                )
            for warning in recording.facts.warnings:
                progress(Note(f"{path}: {warning}", warning=True))
        self._features = {frontend: good}
        self.facts: dict[Path, Facts] = {path: good[path].facts for path in good}
        failures = list(problems.values())
        clips = []
        for clip in listed:
            if clip.path in problems:
                continue
            if (clip.start_s or 0) < self.facts[clip.path].seconds:
                clips.append(clip)
                continue
            failures.append(
                f"{clip.path}: a mark starts at {clip.start_s} s, after the recording ends. "
                "Check that its times are in seconds."
            )
        self.failures = tuple(failures)
        for failure in failures:
            progress(Note(failure, warning=True))
        if not clips:
            raise DataError(f"{dataset.root}: none of its clips can be read. Check the files.")
        self.clips, self.grouping = group_clips(clips, [self.digest(clip) for clip in clips])
        self.marks = self.clips  # as they were given
        if dataset.annotated:
            seconds = {path: facts.seconds for path, facts in self.facts.items()}
            expanded = marks.expand(self.marks, dataset.unlabelled, seconds)
            stretches = marks.split_recordings(expanded)
            self.clips = tuple(stretches or expanded)
            if stretches:
                self.grouping += "; being so few, each is cut into long stretches, kept apart"

    def digest(self, clip: Clip) -> str:
        """Identifies the decoded audio of the clip's file."""
        return self.facts[clip.path].digest

    def known_by(self, clip: Clip) -> set[str]:
        """Digests of the clip's file, of which one matches in another format or on any machine."""
        return {self.digest(clip), self.facts[clip.path].file_digest}

    def seconds(self, clip: Clip) -> float:
        whole = self.facts[clip.path].seconds
        return (whole if clip.end_s is None else min(clip.end_s, whole)) - (clip.start_s or 0)

    def warn_of_low_rates(self, frontend: Frontend, progress: Progress) -> None:
        """One line for all the files that cannot fill the front end's bands."""
        rates = {path: facts.rate_hz for path, facts in self.facts.items()}
        low = sorted((hz, path) for path, hz in rates.items() if not frontend.is_filled_at(hz))
        if low and not frontend.arrays:
            rate_hz, path = low[0]
            name = f"{path} (the lowest of {len(low):,} such files)" if len(low) > 1 else path
            progress(Note(low_rate_warning(name, rate_hz, frontend), warning=True))

    def stretches(
        self, clips: Sequence[Clip], frontend: Frontend, *, at_least_s: float = 0
    ) -> list[Stretch]:
        """The clips' features under any front end; a short mark with some of its context."""
        known = next(iter(self._features.values()))
        if not frontend.arrays:
            known = self._features.setdefault(frontend, {})
        missing = [clip.path for clip in clips if clip.path not in known]
        for path, result in self._extract(missing, frontend).items() if missing else ():
            if isinstance(result, AudioError):
                raise result
            known[path] = result
        return [
            _part(known[clip.path].stretch, marks.widened(clip, at_least_s), frontend.step_s)
            for clip in clips
        ]


def _part(whole: Stretch, clip: Clip, step_s: float) -> Stretch:
    stop = whole.frames if clip.end_s is None else round(clip.end_s / step_s) + 1
    return whole.part(round((clip.start_s or 0) / step_s), stop)


def _most_common(values: list[int]) -> int:
    return Counter(values).most_common(1)[0][0] if values else 0


def _wrong_kind(path: Path, frontend: Frontend) -> str:
    kinds = ("audio", ".npy log-mels") if frontend.arrays else (".npy log-mels", "audio")
    return f"{path}: holds {kinds[0]}, and the model is for {kinds[1]}. The two cannot be mixed."
