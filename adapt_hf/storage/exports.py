"""Telling an export from a model in torch, by folder or Hub id. It needs neither torch nor onnxruntime."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ..errors import AdaptError

SCRIPT, FLOAT_GRAPH, INT8_GRAPH = "predict.py", "onnx/model.onnx", "onnx/model_quantized.onnx"
# A graph of over 1 GB has its weights in a second file.
GRAPH_FILES = tuple(name + end for name in (FLOAT_GRAPH, INT8_GRAPH) for end in ("", "_data"))
# All that an export may hold, but for its card. The config is last, as it is written last.
EXPORT_FILES = (*GRAPH_FILES, SCRIPT, "tokenizer.json", "tokenizer_config.json", "config.json")


def export_settings(folder: Path) -> Any:
    """How to run the export in the folder, or `None` if it holds none."""
    try:
        return json.loads((folder / "config.json").read_bytes())["adapt_hf_export"]
    except (OSError, ValueError, TypeError, KeyError):
        return None


def is_export(folder: Path) -> bool:
    return export_settings(folder) is not None


def find_export(model: str | Path) -> Path | None:
    """The export's folder, downloaded if need be. `None` for all else, including what cannot be found.

    A whole cached copy is used if the Hub has nothing newer or does not answer.
    """
    if (folder := Path(model).expanduser()).is_dir():
        return folder if is_export(folder) else None
    from .downloads import cached_snapshot, latest_commit

    name, cached, latest = str(model), None, None
    with suppress(Exception):  # loading it as a model then names the fault
        if (cached := cached_snapshot(name)) and not is_export(cached):
            return None
        latest = latest_commit(name, SCRIPT, brief=True)
    if cached and latest in (None, cached.name) and all((cached / file).exists() for file in needed_files(cached)):
        return cached
    return download_export(name) if latest else None


def needed_files(folder: Path) -> list[str]:
    settings = export_settings(folder)
    tokenizer = ["tokenizer.json", "tokenizer_config.json"] * ("pad_token_id" in settings)
    return [SCRIPT, *tokenizer, *(name for name in GRAPH_FILES if name in settings.get("crc32", ()))]


def download_export(name: str) -> Path | None:
    """File by file, since `snapshot_download` lists the repository without a time limit."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    from .downloads import failure_reason, hub_refusal

    try:
        if not is_export(folder := Path(hf_hub_download(name, "config.json")).parent):
            return None
        with suppress(EntryNotFoundError):
            hf_hub_download(name, "README.md", revision=folder.name)
        for file in needed_files(folder):
            hf_hub_download(name, file, revision=folder.name)
    except Exception as error:  # the client's connection errors change class with its HTTP library
        raise hub_refusal(name, error) or AdaptError(f"Cannot download {name}: {failure_reason(error)}") from error
    return folder


@contextmanager
def needing_onnx() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if not (error.name or "").startswith("onnx"):
            raise
        raise AdaptError(
            f"Exports need the extra onnx, and {error.name} is not installed. In your clone of adapt-hf, run: "
            "pip install '.[onnx]'"
        ) from None
