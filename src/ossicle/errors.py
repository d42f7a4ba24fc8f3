"""Errors that a user can fix. Each message is one line: the file, the cause and the remedy."""

import importlib.util


class OssicleError(Exception):
    """The base of every error that Ossicle raises on purpose."""


class AudioError(OssicleError):
    """A recording cannot be read."""


class DataError(OssicleError):
    """A data set, a table or an annotation file cannot be used."""


class ModelError(OssicleError):
    """A model cannot be loaded, or cannot do what was asked."""


class SettingsError(OssicleError):
    """The call is wrong: an unknown preset, key or option, or a value out of range."""


class OutputError(OssicleError):
    """A result cannot be written, or would replace something."""


class TrainingError(OssicleError):
    """Training failed, so no model was saved."""


class WorkerLostError(TrainingError):
    """A training process was killed. What it had done is kept, to go on from."""


class MissingExtraError(OssicleError):
    """An optional part of Ossicle is not installed."""


_EXTRAS = {
    "train": ("torch", "onnx", "sklearn", "safetensors", "matplotlib", "jinja2", "pooch"),
    "teacher": ("torch", "transformers"),
    "mic": ("sounddevice",),
    "cluster": ("distributed",),
}


def require_extra(extra: str, purpose: str) -> None:
    """Raise `MissingExtraError` unless `extra` is installed. Imports nothing."""
    if any(importlib.util.find_spec(module) is None for module in _EXTRAS[extra]):
        raise MissingExtraError(
            f'{purpose} needs the "{extra}" extra. In the checkout, run: pip install ".[{extra}]"'
        )
