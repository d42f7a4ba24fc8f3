"""A training step of `ssrp-t`: Ossicle's loop against a plain float32 PyTorch loop.

    python benchmarks/training_speed.py ESC10_FOLDER

Both run on one thread, in processes of their own, and are timed in CPU seconds. Ossicle's time
includes reading and augmenting the batch; the plain loop is handed a batch that is ready.
"""

import argparse
import multiprocessing
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional as F

from ossicle import parallel
from ossicle.data.layouts import read_dataset
from ossicle.presets import load_settings
from ossicle.progress import silent
from ossicle.training.fit import initial_network
from ossicle.training.job import Job
from ossicle.training.loop import Loop, has_bfloat16
from ossicle.workflows.plan import Plan

BATCH, WARM_UP, TIMED = 64, 4, 6


def seconds_a_step(step: Callable[[int], object]) -> float:
    torch.set_num_threads(1)
    times = []
    for number in range(WARM_UP + TIMED):
        started = time.process_time()
        step(number)
        times.append(time.process_time() - started)
    return statistics.median(times[WARM_UP:])


def ours(job: Job) -> float:
    return seconds_a_step(Loop(initial_network(job), job).step)


def plain() -> float:
    """The same network, written as the paper describes it."""

    def block(inputs: int, outputs: int) -> nn.Module:
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))

    pool, drop = nn.AvgPool2d(2), nn.Dropout(0.5)
    trunk = nn.Sequential(block(1, 32), pool, block(32, 64), pool, block(64, 128))
    head = nn.Sequential(drop, nn.Linear(1280, 128), nn.ReLU(), drop, nn.Linear(128, 10))
    optimiser = torch.optim.SGD([*trunk.parameters(), *head.parameters()], 0.1, 0.9)
    x, y = torch.randn(BATCH, 1, 40, 431), torch.randint(10, (BATCH,))

    def step(number: int) -> None:
        pooled = F.avg_pool2d(trunk(x), (1, 2), stride=1).topk(4).values.mean(-1)
        optimiser.zero_grad()
        F.cross_entropy(head(pooled.flatten(1)), y).backward()
        optimiser.step()

    return seconds_a_step(step)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    dataset = read_dataset(parser.parse_args().data)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        slow = pool.submit(plain).result()
    print(f"plain float32: {slow:.3f} s a step, {BATCH / slow:.0f} clips a second")
    print(f"bfloat16 instructions: {has_bfloat16(torch.device('cpu'))}")
    for precision in ("auto", "float32"):
        settings = load_settings("ssrp-t", {"precision": precision, "device": "cpu", "folds": 1})
        plan = Plan(dataset, settings, background=None, keep_model=False, jobs=1, progress=silent)
        with parallel.processes(1) as pool:
            quick = pool.submit(ours, plan.jobs(seed=0)[0]).result()
        print(f"Ossicle, precision={precision}: {quick:.3f} s a step, {slow / quick:.1f}× as fast")


if __name__ == "__main__":
    main()
