"""From a data set to the jobs that train on it and measure it."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ossicle.audio.find import recordings_at
from ossicle.config import Settings
from ossicle.data.assemble import counted, some
from ossicle.data.check import findings
from ossicle.data.dataset import Clip, Dataset
from ossicle.data.splits import leaks, make_folds
from ossicle.errors import DataError
from ossicle.progress import Note, Progress
from ossicle.training.background import generate
from ossicle.training.job import STARTER, Example, Job, Lesson
from ossicle.workflows.adapt import RangeChooser, adapt
from ossicle.workflows.corpus import Corpus
from ossicle.workflows.parts import FINAL, Part, by_ends, by_folds, with_background

_FEW_BACKGROUNDS = 5


class Plan:
    """`parts` are the folds, then the one named FINAL that learns from all but the test clips."""

    def __init__(
        self,
        dataset: Dataset,
        settings: Settings,
        *,
        background: Path | None,
        keep_model: bool,
        jobs: int | None,
        progress: Progress,
    ) -> None:
        self._jobs, self._progress, self._keep_model = jobs, progress, keep_model
        for note in dataset.notes:
            progress(Note(note))
        _refuse_one_class(dataset, dataset.clips, background)
        if dataset.holds_arrays:
            settings = replace(settings, frontend=replace(settings.frontend, arrays=True))
        site = tuple(
            Clip(path=x, labels=()) for x in (recordings_at(background) if background else ())
        )
        dataset = replace(dataset, clips=dataset.clips + site)
        self.corpus = Corpus(dataset, settings.frontend, jobs=jobs, progress=progress)
        site_paths = {clip.path for clip in site}
        self.learn, test = self._separate(self.corpus.clips)
        _refuse_one_class(dataset, self.learn, None)
        self.classes = tuple(sorted({label for clip in self.learn for label in clip.labels}))
        if lost := sorted(set(dataset.classes) - set(self.classes)):
            raise DataError(
                f"{dataset.root}: no clip is left to learn from for {some(lost)}. "
                "Add readable clips that are not marked as test, or remove the class."
            )
        self.multi_label = any(len(clip.labels) > 1 for clip in self.corpus.clips)
        self.settings = adapt(settings, self.corpus, self.learn)
        self._describe()
        for finding in findings(self.corpus.marks, self.corpus.facts):
            if finding.serious:
                progress(Note(finding.text, warning=True))
        self.measured, self.method = True, f"the {len(test):,} clips marked as test"
        self.parts: list[Part] = []
        if not test or self.settings.recipe.calibrate:
            self.parts = self._folds(site_paths, reported=not test)
        if keep_model or test:
            self.parts.append(Part(FINAL, self.learn, test))
        self.frontends = [self.settings.frontend] * len(self.parts)
        if self.settings.recipe.follow_data:
            chooser = RangeChooser(self.settings.frontend, self.corpus, self.learn)
            self.frontends = [chooser.choose(part.training) for part in self.parts]
        self.corpus.warn_of_low_rates(self.frontends[-1], progress)

    def jobs(self, seed: int, lessons: Mapping[Clip, Lesson] | None = None) -> list[Job]:
        """A job for each part. `lessons` were made for the last part's front end."""
        generated = None
        if self.settings.recipe.background and self.settings.augment.mix_power:
            generated = generate(self.settings.frontend, jobs=self._jobs)
        jobs: list[Job] = []
        for part, frontend in zip(self.parts, self.frontends, strict=True):
            settings = replace(self.settings, frontend=frontend)
            examples = self._examples(part.training, settings, context=2)
            if lessons and frontend == self.frontends[-1]:
                pairs = zip(examples, part.training, strict=True)
                examples = tuple(replace(each, lesson=lessons.get(clip)) for each, clip in pairs)
            job = Job(
                name=FINAL if part.name == FINAL else f"fold-{len(jobs) + 1}",
                settings=settings,
                classes=self.classes,
                multi_label=self.multi_label,
                examples=examples,
                held_out=self._examples(part.held_out, settings, context=1),
                generated=generated,
                seed=seed,
            )
            jobs.append(job)
        return jobs

    def fingerprint(self, seed: int) -> str:
        """Equal only for plans that would give the same result."""
        parts = [
            [(self.corpus.digest(clip), clip.labels, clip.start_s, clip.end_s) for clip in side]
            for part in self.parts
            for side in (part.training, part.held_out)
        ]
        starter = STARTER.read_bytes() if self.settings.recipe.starter else b""
        return hashlib.sha256(
            msgspec.json.encode([self.settings, seed, self._keep_model, parts]) + starter
        ).hexdigest()

    def recordings(self) -> dict[str, int]:
        pairs = {(label, clip.group) for clip in self.corpus.clips for label in clip.labels}
        return dict(sorted(Counter(label for label, _ in pairs).items()))

    def _examples(
        self, clips: Sequence[Clip], settings: Settings, *, context: int
    ) -> tuple[Example, ...]:
        """A mark comes in the middle of `context` spans, so that crops of it can vary."""
        place = {name: index for index, name in enumerate(self.classes)}
        frontend, seconds = settings.frontend, context * settings.recipe.span_s
        cores = self.corpus.stretches(clips, frontend)
        wholes = self.corpus.stretches(clips, frontend, at_least_s=seconds)
        examples = []
        for clip, core, whole in zip(clips, cores, wholes, strict=True):
            start = core.first - whole.first
            focus = None if clip.room_s is None else (start, start + core.frames)
            targets = tuple(place[label] for label in clip.labels)
            examples.append(Example(whole, targets, focus, clip.presumed))
        return tuple(examples)

    def _separate(self, clips: Sequence[Clip]) -> tuple[list[Clip], list[Clip]]:
        leaking = set(leaks(clips))
        learn = [c for i, c in enumerate(clips) if c.split != "test" and i not in leaking]
        if leaking:
            groups = some(sorted({str(clips[index].group) for index in leaking}))
            text = f"{counted(len(leaking), 'clip')} share a recording or group with test clips"
            if {x for i in leaking for x in clips[i].labels} - {x for c in learn for x in c.labels}:
                raise DataError(
                    f"{self.corpus.dataset.root}: {text} ({groups}), which leaves a class nothing "
                    "to learn from. Keep each group on one side of the split."
                )
            self._progress(Note(f"Left out of training: {text} ({groups}).", warning=True))
        return learn, [clip for clip in clips if clip.split == "test"]

    def _folds(self, site_paths: set[Path], *, reported: bool) -> list[Part]:
        quiet = [clip for clip in self.learn if not clip.labels]
        if not self.corpus.dataset.annotated and len({c.group for c in quiet}) < _FEW_BACKGROUNDS:
            site_paths = {clip.path for clip in quiet}  # too few to be dealt out like a class
        site = [clip for clip in self.learn if clip.path in site_paths]
        clips = [clip for clip in self.learn if clip.path not in site_paths]
        folds = make_folds(clips)
        parts = by_folds(clips, folds)
        if not any(clip.labels for part in parts for clip in part.held_out):
            if reported:
                self.measured, self.method = False, "each class has only one recording"
                text = (
                    "Each class has only one recording, so accuracy cannot be measured, and the "
                    "model may have learnt the recording and not the sound. Add more recordings."
                )
                self._progress(Note(text, warning=True))
            return with_background(by_ends(clips, self.corpus), site, self.corpus)
        for note in folds.notes:
            self._progress(Note(note, warning=True))
        kept = with_background(parts, site, self.corpus)[: self.settings.recipe.folds]
        if reported:
            first = "" if len(kept) == len(parts) else f"the first {len(kept)} of "
            self.method = first + folds.description
        return kept

    def _describe(self) -> None:
        clips = self.corpus.clips
        counts = Counter(label for clip in clips for label in clip.labels or ["(background)"])
        sizes = [f"{name} {count:,}" for name, count in sorted(counts.items())]
        if len(sizes) > 20:
            sizes = [f"{min(counts.values()):,} to {max(counts.values()):,} a class"]
        minutes = sum(map(self.corpus.seconds, clips)) / 60
        classes = f"{len(self.classes)} class{'es' * (len(self.classes) > 1)}"
        for line in (
            f"Layout: {self.corpus.dataset.layout}",
            f"Clips: {len(clips):,} in {classes}, {minutes:,.1f} min ({', '.join(sizes)})",
            f"Grouping: {self.corpus.grouping}",
        ):
            self._progress(Note(line))
        if not self.settings.recipe.calibrate:
            self._progress(Note('This preset is not calibrated, and never answers "unknown".'))


def _refuse_one_class(dataset: Dataset, clips: Sequence[Clip], background: Path | None) -> None:
    kinds = {clip.labels for clip in clips} | ({()} if background or dataset.annotated else set())
    if len(kinds) < 2:
        raise DataError(
            f"{dataset.root}: there is nothing to tell apart, with fewer than two classes to learn "
            "from. Add another class, or recordings without the sound through --background."
        )
