"""Train a small sound classifier on your own recordings, and run it without torch."""

import importlib
from typing import TYPE_CHECKING

from ossicle.errors import OssicleError as OssicleError

if TYPE_CHECKING:
    from ossicle.runtime.analysis import Analysed as Analysed
    from ossicle.runtime.classifier import Classifier as Classifier
    from ossicle.runtime.classifier import Prediction as Prediction
    from ossicle.runtime.classifier import load as load
    from ossicle.runtime.events import Event as Event
    from ossicle.runtime.explain import Explanation as Explanation
    from ossicle.runtime.listening import Notice as Notice
    from ossicle.scoring.results import Evaluation as Evaluation
    from ossicle.studies.results import Study as Study
    from ossicle.training.run import Run as Run
    from ossicle.workflows.archive import detect_files as detect_files
    from ossicle.workflows.archive import predict_files as predict_files
    from ossicle.workflows.check import check_data as check_data
    from ossicle.workflows.demo import demo as demo
    from ossicle.workflows.describe import info as info
    from ossicle.workflows.evaluate import evaluate as evaluate
    from ossicle.workflows.explain import explain as explain
    from ossicle.workflows.export import Export as Export
    from ossicle.workflows.export import export as export
    from ossicle.workflows.study import study as study
    from ossicle.workflows.train import crossval as crossval
    from ossicle.workflows.train import train as train

# Each name is imported on first use, so that `ossicle --help` loads no numerical library.
_HOMES = {
    "Analysed": "runtime.analysis",
    "Classifier": "runtime.classifier",
    "Evaluation": "scoring.results",
    "Explanation": "runtime.explain",
    "Export": "workflows.export",
    "Event": "runtime.events",
    "Notice": "runtime.listening",
    "Prediction": "runtime.classifier",
    "Run": "training.run",
    "Study": "studies.results",
    "check_data": "workflows.check",
    "crossval": "workflows.train",
    "demo": "workflows.demo",
    "detect_files": "workflows.archive",
    "evaluate": "workflows.evaluate",
    "explain": "workflows.explain",
    "export": "workflows.export",
    "info": "workflows.describe",
    "load": "runtime.classifier",
    "study": "workflows.study",
    "predict_files": "workflows.archive",
    "train": "workflows.train",
}

if not TYPE_CHECKING:
    __all__ = ["OssicleError", *_HOMES]

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'ossicle' has no attribute {name!r}")
        return getattr(importlib.import_module(f"ossicle.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
