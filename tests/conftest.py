import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

settings.register_profile("ossicle", derandomize=True, deadline=None, max_examples=40)
settings.load_profile("ossicle")
# A shell ignores Ctrl-C for what it runs in the background, and our children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def real_data():
    """The folder of real recordings."""
    if "OSSICLE_DATA" not in os.environ:
        pytest.skip("needs real recordings: set OSSICLE_DATA")
    return Path(os.environ["OSSICLE_DATA"]).resolve()


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep tests out of the user's feature cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OSSICLE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def sounds(tmp_path_factory):
    """The demo's folders: `recordings` and `test` hold classes, `new` a file of each."""
    from ossicle.workflows.demo import prepare

    return prepare(tmp_path_factory.mktemp("sounds"))


@pytest.fixture(scope="session")
def tiny_run(sounds, private_cache):
    """A short run on `sounds.recordings`, saved at `sounds.model`. Do not change that folder."""
    import ossicle

    return ossicle.train(sounds.recordings, sounds.model, settings={"steps": 180, "folds": 1})


@pytest.fixture
def cluster(tmp_path_factory):
    """A real Dask scheduler and two workers on loopback, in a working folder of their own."""
    distributed, folder = pytest.importorskip("distributed"), tmp_path_factory.mktemp("cluster")
    with contextlib.ExitStack() as stack:

        def dask(*words):
            local = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
            command = [sys.executable, "-m", "dask", *words, *local]
            process = subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        scheduler, address = dask("scheduler", "--port=0", "--scheduler-file=scheduler.json"), None
        while not address:
            assert scheduler.poll() is None
            time.sleep(0.05)
            with contextlib.suppress(OSError, ValueError):
                address = json.loads((folder / "scheduler.json").read_text())["address"]
        worker = ("worker", address, "--nthreads=1", "--no-nanny", "--local-directory=.")
        doomed, _ = dask(*worker), dask(*worker)
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            yield SimpleNamespace(address=address, client=client, doomed=doomed)
