"""Telling an export from a model in torch, by folder or Hub id. It needs neither torch nor onnxruntime."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import AdaptError

SCRIPT, FLOAT_GRAPH, INT8_GRAPH = "predict.py", "onnx/model.onnx", "onnx/model_quantized.onnx"
# A graph of over 2 GB has its weights in a second file.
GRAPH_FILES = tuple(name + end for name in (FLOAT_GRAPH, INT8_GRAPH) for end in ("", "_data"))
# All that an export may hold, but for its card. The config is last, as it is written last.
EXPORT_FILES = (*GRAPH_FILES, SCRIPT, "tokenizer.json", "tokenizer_config.json", "config.json")
HUB_WAIT = 2


def is_export(folder: Path) -> bool:
    try:
        return "adapt_hf_export" in json.loads((folder / "config.json").read_bytes())
    except (OSError, ValueError, TypeError):
        return False


def find_export(model: str | Path) -> Path | None:
    """The export's folder, downloaded if need be. `None` for all else, including what cannot be found."""
    if (folder := Path(model).expanduser()).is_dir():
        return folder if is_export(folder) else None
    import huggingface_hub as hub

    name, config = str(model), None
    with suppress(Exception):  # loading it as a model then names the fault
        if not isinstance(config := hub.try_to_load_from_cache(name, "config.json"), str):
            hub.get_hf_file_metadata(hub.hf_hub_url(name, SCRIPT), timeout=HUB_WAIT)
            config = hub.hf_hub_download(name, "config.json")
    if not isinstance(config, str) or not is_export(Path(config).parent):
        return None
    try:
        folder = Path(hub.snapshot_download(name, allow_patterns=[*EXPORT_FILES, "README.md"], etag_timeout=HUB_WAIT))
    except Exception as error:  # the client's connection errors change class with its HTTP library
        raise AdaptError(f"Cannot download the export {name}: {' '.join(str(error).split())[:300]}") from error
    return folder if is_export(folder) else None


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
