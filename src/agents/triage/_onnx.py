"""Finds and runs an ONNX sentence embedding model."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from agents._core.util import needs_extra
from agents.exceptions import UserError

with needs_extra("triage"):
    import huggingface_hub
    import numpy as np
    import onnxruntime  # type: ignore[import-untyped]
    import tokenizers

_MAX_TOKENS = 256


def locate(model: str | os.PathLike[str], file: str, revision: str | None) -> Path:
    """One of a model's files, from its folder or else from the hub, which shows progress."""
    folder = Path(model).expanduser()
    if not isinstance(model, str) or model.startswith((".", "~", "/")) or folder.is_dir():
        if not (folder / file).is_file():
            raise UserError(
                f"There is no {file} in {folder}. A model's folder holds tokenizer.json and an "
                "ONNX file, whose path in the folder is given as file=."
            )
        return folder / file
    try:
        return Path(huggingface_hub.hf_hub_download(model, file, revision=revision))
    except (OSError, ValueError, huggingface_hub.errors.EntryNotFoundError) as error:
        raise UserError(
            f"Could not get {file} of {model!r} from the Hugging Face hub. Check the names and "
            f"the network, or give OnnxEmbedder a folder that holds the model. The cause: {error}"
        ) from error


def _tokenizing(path: Path) -> Callable[[str], Any]:
    """LiteLLM holds tokenizers below 1.0, which has another API."""
    library: Any = tokenizers
    loaded = library.Tokenizer.from_file(str(path))
    if hasattr(loaded, "compile"):
        truncation = library.Truncation(_MAX_TOKENS)
        return partial(loaded.compile().encode, padding=None, truncation=truncation)
    loaded.no_padding()
    loaded.enable_truncation(_MAX_TOKENS)
    return partial(loaded.encode)


class Encoder:
    """A loaded model. Threads may share it."""

    def __init__(self, tokenizer: Path, weights: Path, pooling: str) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # More threads gain little on one short text, and they spin while idle.
        options.intra_op_num_threads = 1
        try:
            self._tokenize = _tokenizing(tokenizer)
            self._session = onnxruntime.InferenceSession(
                weights, options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # The libraries' errors have no narrower base.
            raise UserError(
                f"Could not load {weights} with {tokenizer}. If either is damaged, delete it and "
                f"download it again. The cause: {error}"
            ) from error
        self._inputs = [declared.name for declared in self._session.get_inputs()]
        self._pooling = pooling

    def encode(self, text: str) -> list[float]:
        tokens = self._tokenize(text)
        known = {
            "input_ids": tokens.ids,
            "attention_mask": tokens.attention_mask,
            "token_type_ids": tokens.type_ids,
        }
        feed = {name: np.array([known[name]], np.int64) for name in self._inputs if name in known}
        states = self._session.run(None, feed)[0][0]
        if states.ndim == 2:  # A vector for each token: the model has no pooling of its own.
            states = states.mean(axis=0) if self._pooling == "mean" else states[0]
        vector: list[float] = states.tolist()
        return vector
