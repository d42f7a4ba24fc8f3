"""Time Ossicle beside YAMNet (int8, LiteRT), and print the ratios as Markdown. Linux and macOS.

OSSICLE_PEERS names the folder of yamnet.py. The row "train" needs OSSICLE_DATA, the folder that
holds esc10. Inputs are generated in a temporary folder, and take about 2 GB. Work on one thread
is timed in CPU seconds, and work on several by the wall clock.
"""

import argparse
import compileall
import itertools
import os
import re
import runpy
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from speed_inputs import Inputs, sound
from speed_timing import Figure, Work, contest, hardware, run, tables
from threadpoolctl import threadpool_limits

import ossicle

HERE = Path(__file__).resolve().parent
PEER = Path(os.environ.get("OSSICLE_PEERS", HERE / "../../shared/peers")) / "yamnet.py"
DATA = Path(os.environ.get("OSSICLE_DATA", HERE / "../../shared/data"))
OSSICLE = (sys.executable, "-m", "ossicle")
ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS")}
BASE_LIBRARIES = "av, msgspec, numpy, onnxruntime, soxr, typer"
# From a small process of its own, since a child's peak memory starts at its parent's.
PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
STUDY = "ssrp-temporal-pool --set=epochs=1"
ROWS = ("detect", "predict", "samples", "start", "cores", "listen", "formats", "growth", "steps")
SLOW_ROWS = ("train", "training_growth")
Figures = Iterator[Figure]


class Bench:
    """A public method for each row."""

    def __init__(self, folder: Path, model: Path | None, rounds: int, scale: float) -> None:
        self.model, self.rounds = ossicle.load(model), rounds
        self.inputs = Inputs(folder, self.model.classes)
        self.using = ("--model", model) if model else ()
        self.long_s, self.many, self.scale = 3600 * scale, round(2000 * scale), scale
        self.peer = runpy.run_path(str(PEER))
        self.yamnet = self.peer["Yamnet"](embeddings=False)
        clip = self.inputs.recording(5)
        for warm_up in (self._ours("detect", clip), self._theirs(clip)):
            warm_up()

    def _command(self, *words: object, jobs: int = 1, **options: object) -> None:
        env = os.environ | {"OSSICLE_CACHE": str(self.inputs.unused())}
        run(*OSSICLE, *words, "--jobs", jobs, env=env, **options)

    def _ours(self, *words: object, jobs: int = 1) -> Work:
        return partial(self._command, *words, *self.using, jobs=jobs)

    def _theirs(self, path: Path) -> Work:
        files = sorted(path.rglob("*.*")) if path.is_dir() else [path]
        return partial(run, sys.executable, PEER, "time", *files, env=os.environ | ONE_THREAD)

    def _race(self, work: str, command: str, path: Path, **more: object) -> Figure:
        sides = {"peer": self._theirs(path), "Ossicle": self._ours(command, path)}
        return contest(work, sides, self.rounds, **more)

    def detect(self) -> Figures:
        work = f"`detect` on {self.long_s / 60:g} min of 48 kHz WAV, against the peer"
        yield self._race(work, "detect", self.inputs.recording(self.long_s), at_least=2)

    def predict(self) -> Figures:
        work = f"`predict` on {self.many:,} WAV clips of 5 s at 44.1 kHz, against the peer"
        yield self._race(work, "predict", self.inputs.clips(self.many), at_least=1.5)

    def samples(self) -> Figures:
        samples, size, net = sound(16_000, 0), self.peer["WINDOW"], self.yamnet._net

        def theirs() -> None:  # its `run` takes a file, so this is that method's last loop alone
            for window in samples[: 5 * size].reshape(5, size):
                net.set_tensor(self.yamnet._input, window)
                net.invoke()
                net.get_tensor(self.yamnet._output)

        calls = {"peer": theirs, "Ossicle": partial(self.model.predict, samples, 16_000)}
        for call in calls.values():
            call()
        sides = {name: lambda c=call: [c() for _ in range(50)] for name, call in calls.items()}
        work = "`Classifier.predict` on 5 s at 16 kHz, 50 times, against the peer"
        yield contest(work, sides, 3 * self.rounds, at_least=3)

    def start(self) -> Figures:
        clip = self.inputs.recording(5)
        python = partial(run, sys.executable, env=os.environ | ONE_THREAD)
        script = "import ossicle, sys; ossicle.load(*sys.argv[2:]).predict(sys.argv[1])"
        doors = {"CLI": self._ours("predict", clip)}
        doors["API"] = partial(python, "-c", script, clip, *self.using[1:])
        for door, first in doors.items():
            sides = {"Ossicle": first, "imports": partial(python, "-c", f"import {BASE_LIBRARIES}")}
            work = f"First prediction, {door}, over importing {BASE_LIBRARIES}"
            yield contest(work, sides, 2 * self.rounds, at_most=1.5)
        yield self._race("First prediction, CLI, against the peer", "predict", clip)
        peak = int(python("-c", PEAK, *OSSICLE, "predict", clip, *self.using).stdout.split()[-1])
        megabytes = peak * (1 if sys.platform == "darwin" else 1024) / 1e6
        yield Figure("First prediction, peak memory", [megabytes], unit=" MB", at_most=150)
        log = python("-X", "importtime", *OSSICLE[1:], "--help").stderr
        heavy = re.findall(r"\| +(numpy|onnxruntime|torch)$", log, re.MULTILINE)
        work = "Of NumPy, ONNX Runtime and torch, `--help` imports"
        yield Figure(work, [len(heavy)], ", ".join(heavy), unit="", at_most=0)

    def cores(self) -> Figures:
        for work, *words in (
            ("`predict` on a folder", "predict", self.inputs.clips(self.many)),
            ("`detect` on one long file", "detect", self.inputs.recording(self.long_s)),
        ):
            sides = {"one": self._ours(*words), "two": self._ours(*words, jobs=2)}
            work = f"Two cores against one, {work}"
            yield contest(work, sides, self.rounds, time.perf_counter, at_least=1.7)

        def detect(jobs: int) -> None:
            list(self.model.detect(self.inputs.recording(self.long_s), jobs=jobs))

        sides = {"one": partial(detect, 1), "two": partial(detect, 2)}
        work = "Two cores against one, `Classifier.detect` on one long file"
        yield contest(work, sides, self.rounds, time.perf_counter, at_least=1.7)

    def listen(self) -> Figures:
        """The first five seconds, which hold the start-up, are not counted."""
        words = map(str, (*OSSICLE, "listen", "-", "--rate", 48_000, *self.using))
        marks = []
        with psutil.Popen(list(words), stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as child:
            due = time.monotonic()
            for number in range(self.rounds + 1):
                for piece in np.split((sound(48_000, number) * 2**15).astype("<i2"), 100):
                    child.stdin.write(piece.tobytes())
                    child.stdin.flush()
                    due += 0.05
                    time.sleep(max(0, due - time.monotonic()))
                marks.append(sum(child.cpu_times()[:2]))
        work = "`listen` to 48 kHz PCM at its own pace, share of a core"
        yield Figure(work, (np.diff(marks) / 5 * 100).tolist(), unit="%", at_most=1)

    def formats(self) -> Figures:
        """Through the API file by file, and through the CLI all of a format at once."""
        seconds = max(5, 60 * self.scale)
        for suffix in ("wav", "flac", "mp3", "ogg"):
            paths = []
            for rate_hz, channels in itertools.product((16_000, 44_100, 48_000), (1, 2)):
                paths.append(path := self.inputs.recording(seconds, rate_hz, channels, suffix))
                sides = {"peer": partial(self.yamnet.run, path)}
                sides["Ossicle"] = lambda path=path: list(self.model.detect(path, jobs=1))
                sides["Ossicle"]()  # the first file of a format loads its decoder
                column = f"{rate_hz / 1000:g} kHz {'mono' if channels == 1 else 'stereo'}"
                yield contest(f"{suffix.upper()}, {seconds:g} s", sides, self.rounds, column=column)
            work = f"`detect` on 18 {suffix.upper()} files of {seconds:g} s, of all six kinds below"
            yield self._race(f"{work}, against the peer", "detect", self.inputs.linked(3 * paths))

    def _grow(self, command: str, small: Work, large: Work, **more: object) -> Figure:
        work, sides = f"Ten times the input, {command}", {"large": large, "small": small}
        return contest(work, sides, self.rounds, at_most=11, **more)

    def growth(self) -> Figures:
        def explain(path: Path) -> None:
            self._ours("explain", path, "-o", self.inputs.unused(".png"))()

        def listen(path: Path) -> None:
            with path.open("rb") as pipe:
                self._command("listen", "-", *self.using, stdin=pipe)

        clips, recording, few = self.inputs.clips, self.inputs.recording, max(10, self.many // 100)
        for command, work, make, size in (
            ("predict", lambda path: self._ours("predict", path)(), clips, self.many // 10),
            ("detect", lambda path: self._ours("detect", path)(), recording, self.long_s / 10),
            ("listen", listen, recording, 60 * self.scale),
            ("evaluate", lambda path: self._ours("evaluate", path)(), clips, few),
            ("data check", partial(self._command, "data", "check"), clips, few),
            ("explain", explain, recording, 5),
        ):
            yield self._grow(f"`{command}`", *(partial(work, make(size * n)) for n in (1, 10)))

    def steps(self) -> Figures:
        text = run(sys.executable, HERE / "training_speed.py", self.inputs.clips(200)).stdout
        plain, *ours = map(float, re.findall(r"([\d.]+) s a step", text))
        goal = 2 if "bfloat16 instructions: True" in text else 1
        for precision, step, bound in zip(("auto", "float32"), ours, (goal, 1), strict=True):
            work = f"Steps of `ssrp-t`, precision {precision}, against a plain float32 loop"
            detail = f"plain {plain} s, Ossicle {step} s"
            yield Figure(work, [plain / step], detail, at_least=bound)

    def train(self) -> Figures:
        """By the wall clock, start-up included, from an empty cache."""
        script = "import ossicle, sys; print(ossicle.train(*sys.argv[1:]).step_seconds)"
        env = os.environ | {"OSSICLE_CACHE": str(self.inputs.unused())}
        started = time.perf_counter()
        done = run(sys.executable, "-c", script, DATA / "esc10", self.inputs.unused(), env=env)
        total, steps = time.perf_counter() - started, float(done.stdout)
        work = "`train` on ESC-10 on all cores, share outside the steps"
        detail = f"{total:.0f} s, {steps:.0f} s of them in steps"
        yield Figure(work, [100 * (1 - steps / total)], detail, unit="%", at_most=20)

    def training_growth(self) -> Figures:
        """Steps are fixed: left alone they grow as a square root, and would hide the rest."""

        def learn(words: list[str], count: int) -> None:
            data, output = self.inputs.clips(count), self.inputs.unused()
            self._command(*words, data, "-o", output, "--set=folds=1")

        sizes = [max(2 * len(self.model.classes), round(100 * self.scale)) * n for n in (1, 10)]
        for count in sizes:
            self.inputs.clips(count)
        for words in ("train --set=steps=20", "crossval --set=steps=20", f"study {STUDY}"):
            sides = (partial(learn, words.split(), count) for count in sizes)
            yield self._grow(f"`{words}`", *sides, clock=time.perf_counter)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", action="extend", choices=ROWS + SLOW_ROWS, help=f"default: {ROWS}")
    add("--repeats", type=int, default=3, help="rounds of each contest")
    add("--scale", type=float, default=1, help="shrinks the inputs, for a quick trial")
    add("--model", type=Path, help="default: the bundled one")
    args = parser.parse_args()
    if not PEER.exists():
        parser.error(f"{PEER} is missing. Set OSSICLE_PEERS to its folder.")
    compileall.compile_dir(Path(ossicle.__file__).parent, quiet=1)  # as installing a wheel does
    figures = []
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        bench = Bench(Path(folder), args.model, args.repeats, args.scale)
        try:
            for row in args.only or ROWS:
                started = time.perf_counter()
                figures += getattr(bench, row)()
                print(f"{row}: {time.perf_counter() - started:.0f} s", file=sys.stderr)
        finally:  # a failure or Ctrl-C keeps what was measured
            print(tables(figures) + hardware())


if __name__ == "__main__":
    main()
