"""Where the embedding model's files are, and fetching them from the hub."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

from backup.context import Context
from backup.errors import HansardError, Remedy

HUB_MODEL = "Xenova/all-MiniLM-L6-v2"
HUB_MEGABYTES = 24
_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_TOKENIZER = "tokenizer.json"
_WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")


class ModelFiles(NamedTuple):
    tokenizer: Path
    weights: Path


def files_in(folder: Path) -> ModelFiles | None:
    weights = next((folder / name for name in _WEIGHTS if os.path.isfile(folder / name)), None)
    return ModelFiles(folder / _TOKENIZER, weights) if weights and os.path.isfile(folder / _TOKENIZER) else None


def download_folder(context: Context) -> Path:
    """It is beside the stores' caches, since it holds nothing of the user's for `forget` to remove."""
    return context.cache_dir.parent / "models" / HUB_MODEL.rpartition("/")[2]


def needs_download(context: Context) -> bool:
    return not context.config.search.model and files_in(download_folder(context)) is None


def model_files(context: Context) -> ModelFiles:
    """Never downloads."""
    named = context.config.search.model
    folder = Path(context.configured_path(named)) if named else download_folder(context)
    if files := files_in(folder):
        return files
    if named:
        hint = f"It needs {_TOKENIZER} and {_WEIGHTS[-1]}. Correct `search.model` in {context.config_file}."
        raise HansardError(f"{folder} holds no embedding model", hint)
    raise HansardError("the model for search by meaning has not been downloaded", remedy=Remedy.DOWNLOAD_MODEL)


def download_model(folder: Path) -> None:
    """The folder appears only when it is whole."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            draft = Path(scratch, "model")
            for name in (_TOKENIZER, _WEIGHTS[0]):
                hf_hub_download(HUB_MODEL, name, revision=_REVISION, local_dir=draft, token=False)
            shutil.rmtree(folder, ignore_errors=True)
            draft.replace(folder)
    except Exception as error:  # The hub's client passes on the errors of whichever HTTP library it uses.
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        hint = "Try again, or name a folder that has the model as `search.model` in the configuration."
        raise HansardError(f"could not download {HUB_MODEL}: {reason}", hint) from None
