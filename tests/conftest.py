import os
import signal
from pathlib import Path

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

    return ossicle.train(sounds.recordings, sounds.model, settings={"steps": 80, "folds": 1})
