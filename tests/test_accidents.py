"""Earlier runs, interruptions and kills, with real processes."""

import multiprocessing
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
import torch
from helpers import cli, command, on_a_full_disk

import ossicle
from ossicle.data.layouts import read_dataset
from ossicle.errors import OutputError, TrainingError
from ossicle.presets import load_settings
from ossicle.progress import silent
from ossicle.runtime import runfolder
from ossicle.training import loop
from ossicle.training.fit import initial_network
from ossicle.workflows.plan import Plan

BRIEF = {"steps": 40, "folds": 1}
FLAGS = ["--set", "steps=40", "--set", "folds=1"]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.fixture(scope="module")
def unbroken(sounds, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    ossicle.train(sounds.recordings, folder, settings=BRIEF)
    return (folder / "model.onnx").read_bytes()


@pytest.fixture
def earlier(sounds, tiny_run, tmp_path):
    return shutil.copytree(sounds.model, tmp_path / "run")


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGKILL", 9)])
def test_a_stopped_run_harms_nothing_and_resumes_to_the_same_model(sounds, earlier, unbroken, how):
    before, words = contents(earlier), ["train", sounds.recordings, "-o", earlier, *FLAGS]
    process = subprocess.Popen(command(*words, "--overwrite"), stderr=subprocess.PIPE, text=True)
    stop_at = np.random.default_rng(int(how)).integers(1, 40)
    while sum(path.stat().st_size for path in earlier.glob(".*/*.steps")) < stop_at:
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(how)
    assert "Traceback" not in process.communicate()[1]  # which also waits for its workers
    assert contents(earlier) == before
    with pytest.raises(OutputError, match="other data, settings or seed"):
        ossicle.train(sounds.recordings, earlier, settings=BRIEF, seed=1, resume=True)
    ossicle.train(sounds.recordings, earlier, settings=BRIEF, resume=True)
    assert (earlier / "model.onnx").read_bytes() == unbroken
    assert all(path.is_file() for path in earlier.iterdir())


@pytest.mark.parametrize("preset", ["default", "ssrp-gap"])
def test_a_checkpoint_gives_the_weights_of_an_unbroken_run(sounds, tmp_path, monkeypatch, preset):
    settings = load_settings(preset, {"steps": 6, "batch": 8, "folds": 1, "curve_points": 0})
    data = read_dataset(sounds.test)
    plan = Plan(data, settings, background=None, keep_model=False, jobs=1, progress=silent)
    [job] = plan.jobs(seed=0)
    monkeypatch.setattr(loop, "_CHECKPOINT_S", 0)

    def weights(name, on_step):
        torch.manual_seed(0)
        network = initial_network(job)
        loop.Loop(network, job).run(tmp_path / name, on_step)
        return network.state_dict()

    def interrupt(done):
        if done == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        weights("broken", interrupt)
    steps = []
    torch.testing.assert_close(
        weights("broken", steps.append), weights("whole", id), rtol=0, atol=0
    )
    assert steps == [4, 5, 6]


def test_a_killed_crossval_resumes_to_the_same_scores(sounds, tmp_path):
    words = ["crossval", sounds.test, "-o", tmp_path, "--set", "steps=15", "--set", "folds=3"]
    process = subprocess.Popen(command(*words), stderr=subprocess.DEVNULL)
    while not list(tmp_path.glob(".*/fold-*.result")):
        assert process.poll() is None
        time.sleep(0.01)
    process.kill()
    process.wait()
    settings = {"steps": 15, "folds": 3}
    resumed = ossicle.crossval(sounds.test, tmp_path, settings=settings, resume=True)
    assert resumed.outcomes == ossicle.crossval(sounds.test, settings=settings).outcomes


def test_a_killed_worker_costs_no_finished_fold(sounds, tmp_path):
    def kill_a_worker(update):
        if list(tmp_path.glob(".*/fold-*.result")):
            for worker in multiprocessing.active_children():
                worker.terminate()

    settings = {"steps": 15, "folds": 5}
    with pytest.raises(TrainingError, match="was killed"):
        ossicle.crossval(sounds.test, tmp_path, settings=settings, jobs=1, progress=kill_a_worker)
    assert list(tmp_path.glob(".*/fold-*.result"))


def test_another_seed_gives_another_model(sounds, unbroken, tmp_path):
    ossicle.train(sounds.recordings, tmp_path, settings=BRIEF, seed=1)
    assert (tmp_path / "model.onnx").read_bytes() != unbroken


def test_a_full_disk_keeps_the_earlier_run(sounds, earlier, monkeypatch):
    before, write = contents(earlier), runfolder.write

    def until_full(path, content):
        if path.name == runfolder.WEIGHTS:
            raise OutputError("No space left on device")
        write(path, content)

    monkeypatch.setattr(runfolder, "write", until_full)
    with pytest.raises(OutputError):
        ossicle.train(sounds.recordings, earlier, settings=BRIEF | {"steps": 2}, overwrite=True)
    assert contents(earlier) == before


def test_a_full_cache_keeps_the_earlier_run_and_no_half_entry(sounds, earlier, tmp_path):
    before, words = contents(earlier), ["train", sounds.test, "-o", earlier, "--overwrite"]
    assert "OSSICLE_CACHE" in on_a_full_disk(4096, *words, OSSICLE_CACHE=str(tmp_path / "cache"))
    assert contents(earlier) == before
    assert not any((tmp_path / "cache").iterdir())


def test_resume_starts_again_if_a_finished_run_lost_a_file(earlier):
    def begins():
        folder = runfolder.RunFolder(earlier, data=None, resume=True, overwrite=False)
        return folder.begin(runfolder.read_record(earlier).fingerprint)

    assert not begins()
    (earlier / runfolder.METRICS).unlink()
    assert begins()


def test_a_failed_run_removes_only_a_folder_that_it_made(tmp_path):
    for path in (tmp_path / "new", tmp_path):
        folder = runfolder.RunFolder(path, data=None, resume=False, overwrite=False)
        folder.begin("plan")
        folder.discard()
    assert list(tmp_path.iterdir()) == []


def test_an_earlier_run_needs_overwrite_which_spares_other_files(sounds, earlier):
    (earlier / "notes.txt").write_text("mine")
    before = contents(earlier)
    refused = cli("train", sounds.recordings, "-o", earlier)
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    assert contents(earlier) == before
    ossicle.train(sounds.recordings, earlier, settings=BRIEF | {"steps": 2}, overwrite=True)
    assert contents(earlier)["model.onnx"] != before["model.onnx"]
    assert contents(earlier)["notes.txt"] == b"mine"


def test_nothing_of_the_users_is_written_over(sounds, tmp_path):
    (tmp_path / "model.onnx").write_text("another program's")
    with pytest.raises(OutputError, match="not written by Ossicle"):
        ossicle.train(sounds.recordings, tmp_path, overwrite=True)
    with pytest.raises(OutputError, match="inside the data"):
        ossicle.train(sounds.recordings, sounds.recordings / "run")
