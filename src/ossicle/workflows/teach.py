"""Have the teacher hear the training clips once, on the workers, before any fold begins."""

from collections import defaultdict
from concurrent.futures import Executor

from msgspec.structs import replace

from ossicle.data.cache import cache_folder
from ossicle.data.dataset import Clip
from ossicle.progress import Note, Progress, Step
from ossicle.training.job import Lesson, prepare_lessons
from ossicle.workflows.plan import Plan

_BUDGET_S = 12_000  # of audio for the teacher to hear: a few minutes' work
_MOST_COPIES = 24


def teach(
    plan: Plan, executor: Executor, *, threads: int, progress: Progress
) -> dict[Clip, Lesson]:
    """A lesson for each labelled clip that is learnt from, if the recipe has a teacher."""
    recipe, corpus, frontend = plan.settings.recipe, plan.corpus, plan.frontends[-1]
    if not recipe.teacher:
        return {}
    if frontend.sample_rate_hz != plan.settings.frontend.sample_rate_hz:
        progress(Note("The teacher does not hear this range of frequencies, and is left out."))
        return {}
    files = defaultdict(list)
    for clip in plan.learn:
        if clip.labels:
            files[clip.path].append(clip)
    window_s = recipe.detect_s
    once_s = sum(min(corpus.seconds(clip), window_s) for own in files.values() for clip in own)
    futures = [
        executor.submit(
            prepare_lessons,
            path.absolute(),
            corpus.digest(own[0]),
            [(clip.start_s or 0, (clip.start_s or 0) + corpus.seconds(clip)) for clip in own],
            settings=replace(plan.settings, frontend=frontend),
            copies=min(max(round(_BUDGET_S / once_s), 2), _MOST_COPIES),
            threads=threads,
            folder=cache_folder(),
        )
        for path, own in files.items()
    ]
    lessons: dict[Clip, Lesson] = {}
    for done, (own, future) in enumerate(zip(files.values(), futures, strict=True), 1):
        lessons.update(zip(own, future.result(), strict=True))
        progress(Step("Asking the teacher", done, len(futures)))
    return lessons
