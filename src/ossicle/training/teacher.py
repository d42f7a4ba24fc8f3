"""A large pretrained encoder from the model hub, as a function from samples to embeddings."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from torch import Tensor
from torch.nn import functional as F

from ossicle.errors import ModelError, require_extra
from ossicle.training.loop import has_bfloat16

DEFAULT_TEACHER = "openai/whisper-small"

# Later layers of a speech encoder keep the words and forget the sound.
_DEPTH_SHARE = 5 / 12
_FAMILIES = ("whisper", "wav2vec2", "hubert", "wavlm")
_LOAD_ERRORS = (OSError, ValueError, SafetensorError)


class Teacher:
    """The first `layer` transformer layers of a Whisper or wav2vec 2.0 encoder.

    `source` is a hub name or a folder. A clip is heard alone, not padded to Whisper's 30 s.
    """

    rate_hz = 16_000
    step_s = 0.02
    longest_s = 30  # longer clips are heard a piece at a time

    def __init__(self, source: str | Path = DEFAULT_TEACHER, *, layer: int | None = None) -> None:
        require_extra("teacher", "A teacher")
        model = _load(str(source))
        self._whisper = model.config.model_type == "whisper"
        self._encoder = model.encoder if self._whisper else model
        stack = model.encoder
        depth = len(stack.layers)
        self.layer = max(1, round(depth * _DEPTH_SHARE)) if layer is None else layer
        if not 1 <= self.layer <= depth:
            raise ModelError(f"{source}: has no layer {layer}. Choose one from 1 to {depth}.")
        stack.layers = stack.layers[: self.layer]
        self.width: int = model.config.hidden_size
        self._dtype = torch.bfloat16 if has_bfloat16(torch.device("cpu")) else torch.float32
        self._encoder.to(self._dtype).eval()
        if self._whisper:
            from transformers import WhisperFeatureExtractor

            extractor = WhisperFeatureExtractor(feature_size=model.config.num_mel_bins)
            self._filters = torch.from_numpy(extractor.mel_filters).float().T

    @torch.no_grad()
    def __call__(self, clips: NDArray[np.float32]) -> Tensor:
        """(batch, samples) at `rate_hz` -> float32 (batch, frames, `width`), `step_s` apart.

        Each clip is first brought to one peak level, so its gain does not matter.
        """
        x = torch.from_numpy(clips)
        x = 0.5 * x / x.abs().amax(dim=1, keepdim=True).clamp(min=1e-9)
        x = F.pad(x, (0, max(0, self.rate_hz // 10 - x.shape[1])))
        pieces = x.tensor_split(-(-x.shape[1] // (self.longest_s * self.rate_hz)), dim=1)
        encode = self._encode_whisper if self._whisper else self._encode_waveform
        return torch.cat([encode(piece) for piece in pieces], dim=1).float()

    def _encode_whisper(self, x: Tensor) -> Tensor:
        # The library's own forward pass accepts nothing but 30 s.
        spectrum = torch.stft(x, 400, 160, window=torch.hann_window(400), return_complex=True)
        power = spectrum.real.square() + spectrum.imag.square()
        mel = (self._filters @ power[..., :-1]).clamp(min=1e-10).log10()
        mel = torch.maximum(mel, mel.amax(dim=(1, 2), keepdim=True) - 8)
        encoder = self._encoder
        hidden = F.gelu(encoder.conv2(F.gelu(encoder.conv1(((mel + 4) / 4).to(self._dtype)))))
        hidden = hidden.mT.contiguous() + encoder.embed_positions.weight[: hidden.shape[-1]]
        for layer in encoder.layers:
            hidden = layer(hidden, None)
        return cast(Tensor, hidden)

    def _encode_waveform(self, x: Tensor) -> Tensor:
        hidden: Tensor = self._encoder(F.layer_norm(x, x.shape[1:]).to(self._dtype))[0]
        return hidden


def _load(source: str) -> Any:
    from transformers import AutoConfig, AutoModel

    def read(*, cached: bool) -> Any:
        config = AutoConfig.from_pretrained(
            source, local_files_only=cached, trust_remote_code=False
        )
        if config.model_type not in _FAMILIES:
            raise ModelError(
                f"{source}: is a {config.model_type} model, which cannot teach. "
                f"Choose one of the families {', '.join(_FAMILIES)}, such as {DEFAULT_TEACHER}."
            )
        return AutoModel.from_pretrained(source, local_files_only=cached, dtype=torch.float32)

    with _quiet():
        # The cache comes first, so that a machine with no network does not wait for timeouts.
        with contextlib.suppress(*_LOAD_ERRORS):
            return read(cached=True)
        try:
            return read(cached=False)
        except _LOAD_ERRORS as error:
            if Path(source).exists():
                raise ModelError(
                    f"{source}: is not a folder with a readable model. "
                    "Name one that holds config.json and model.safetensors."
                ) from error
            raise ModelError(
                f"{source}: is neither a folder nor cached, and the model hub did not supply it. "
                "Check the name and the network, or name a folder that holds the model."
            ) from error


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Keep the libraries' progress bars, retries and loading reports off the terminal."""
    from transformers.utils import logging as reporting

    loggers = [logging.getLogger(name) for name in ("transformers", "huggingface_hub")]
    levels, bars = [logger.level for logger in loggers], reporting.is_progress_bar_enabled()
    reporting.disable_progress_bar()
    for logger in loggers:
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
        if bars:
            reporting.enable_progress_bar()
