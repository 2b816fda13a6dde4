"""Turns a text into a vector, with a sentence-embedding model in ONNX form."""

import os
import zlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import CompiledTokenizer, Tokenizer, Truncation

from backup.errors import HansardError
from memory.index.filters import storable
from memory.meaning.download import ModelFiles

_MAX_TOKENS = 256  # what all-MiniLM-L6-v2 was made for
_MAX_CHARACTERS = 2_000
_WORTH_OPTIMISING = 100


class EmbeddingModel:
    def __init__(self, files: ModelFiles) -> None:
        self._files = files
        try:
            # Loading is most of a search's time, so its two halves run side by side.
            with ThreadPoolExecutor(1) as pool:
                loading = pool.submit(lambda: (_tokenizer(files), _fingerprint(files)))
                self._session = _session(files, optimised=False)
                self._tokenizer, self.fingerprint = loading.result()
            self._inputs = [one.name for one in self._session.get_inputs()]
            self.dimensions = len(self.embed("a trial"))
        except Exception as error:  # Both libraries raise plain exceptions.
            reason = str(error).strip().partition("\n")[0][:200]
            hint = "Put a sentence-embedding model there. If Hansard downloaded this one, delete the folder."
            raise HansardError(f"could not load the model in {files.tokenizer.parent}: {reason}", hint) from None

    def prepare_for(self, texts: int) -> None:
        """Optimising the model takes longer than a query does, and pays only over many texts."""
        if texts >= _WORTH_OPTIMISING:
            self._session = _session(self._files, optimised=True)

    def embed(self, text: str) -> NDArray[np.float32]:
        """A vector of length 1. Texts go one at a time, as a quantised model's results depend on their batch."""
        tokens = np.array([self._tokenizer.encode(storable(text[:_MAX_CHARACTERS])).ids], np.int64)
        given = {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}
        states = self._session.run(None, {name: given[name] for name in self._inputs})[0][0]
        vector: NDArray[np.float32] = states.mean(axis=0) if states.ndim > 1 else states
        return vector / np.float32(np.linalg.norm(vector) or 1)


def _session(files: ModelFiles, *, optimised: bool) -> Any:
    # Its official builds report to Microsoft unless this is set before they are loaded.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(str(files.weights), options, ["CPUExecutionProvider"])


def _tokenizer(files: ModelFiles) -> CompiledTokenizer:
    tokenizer = Tokenizer.from_file(str(files.tokenizer))
    tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=_MAX_TOKENS)
    return tokenizer.compile()


def _fingerprint(files: ModelFiles) -> str:
    """Vectors of different models cannot be compared, so each model gets a file of its own."""
    return f"{zlib.crc32(files.weights.read_bytes(), zlib.crc32(files.tokenizer.read_bytes())):08x}"
