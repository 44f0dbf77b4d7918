"""Finds a model by folder or Hub id, and turns each way that loading fails into one clear message."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from huggingface_hub.errors import HFValidationError, RemoteEntryNotFoundError
from transformers import CONFIG_MAPPING, AutoConfig, PreTrainedConfig, PreTrainedModel
from transformers.utils import logging

from ..errors import AdaptError, listed
from ..models.configuration_adapt import AdaptVIBConfig
from .downloads import cached_snapshot, hub_refusal, latest_commit, status_of
from .files import PROCESSOR_FILES
from .integrity import check_model
from .record import Record, check_format

WEIGHT_FILES = tuple(name + end for name in ("model.safetensors", "pytorch_model.bin") for end in ("", ".index.json"))
# The files of a tokenizer that hold no vocabulary.
TOKENIZER_SETTINGS = ("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json")
MAIN_FILES = {"weights file": "model.safetensors", "tokenizer or feature extractor": "tokenizer.json"}
OWN_CODE = "{} needs custom code, which adapt-hf never runs. Give an encoder that transformers itself has."


def locate(model: str | Path, refresh: bool = False) -> str:
    """What to hand to `from_pretrained`: a folder wherever there is one, so that nothing waits for the network.

    With `refresh`, a cached copy is used only if the Hub has nothing newer or does not answer.
    """
    name = str(model)
    if (folder := Path(name).expanduser()).is_dir():
        if not (folder / "config.json").is_file():
            unfinished = any(folder.glob("checkpoint-*"))
            cure = "Finish its training with --resume." if unfinished else "Give the folder that train wrote."
            raise AdaptError(f"{name} is not a complete model: it has no config.json. {cure}")
        return str(folder)
    unknown = f"There is no model {name}: it is neither a folder nor a Hub id that you can read."
    try:
        cached = _cached_folder(name)
        if cached and not refresh:
            return str(cached)
        latest = latest_commit(name, "config.json", brief=bool(cached))
    except HFValidationError:
        raise AdaptError(f"{unknown} Check the path.") from None
    except Exception as error:  # the client's connection errors change class with its HTTP library
        if cached:
            return str(cached)
        if refusal := hub_refusal(name, error):
            raise refusal from error
        if isinstance(error, RemoteEntryNotFoundError):
            raise AdaptError(f"{name} is not a transformers model: it has no config.json. Give another.") from error
        if status_of(error) in (401, 403, 404):
            raise AdaptError(f"{unknown} Check the name; a private model needs `hf auth login`.") from error
        raise AdaptError(
            f"The model {name} is not a folder, is not wholly in the cache, and the Hub cannot be reached to download "
            "it. Check the name and the network connection, or give a local folder."
        ) from error
    return str(cached) if cached and cached.name == latest else name


def _cached_folder(name: str) -> Path | None:
    if (folder := cached_snapshot(name)) is None:
        return None
    readable = any((folder / file).exists() for file in PROCESSOR_FILES if file not in TOKENIZER_SETTINGS)
    weights = weight_files(folder)
    return folder if readable and weights and all(file.exists() for file in weights) else None


def weight_files(folder: Path) -> list[Path]:
    """Those that transformers would read. An interrupted download leaves an index without some of its shards."""
    found = [folder / name for name in WEIGHT_FILES if (folder / name).exists()][:1]
    if found and found[0].suffix == ".json":
        return sorted({folder / name for name in json.loads(found[0].read_bytes())["weight_map"].values()})
    return found


@contextmanager
def reading(source: str, part: str) -> Iterator[None]:
    """Name the model and its part in whatever goes wrong. Each file format's library has its own exceptions."""
    try:
        yield
    except Exception as error:
        refusal = hub_refusal(source, error)
        if not refusal and part in MAIN_FILES and not Path(source).is_dir():
            try:  # transformers reports most refusals as a missing file, so ask the Hub itself
                latest_commit(source, MAIN_FILES[part], brief=True)
            except Exception as answer:
                refusal = hub_refusal(source, answer)
        if refusal:
            raise refusal from error
        if isinstance(error, AdaptError):
            raise
        if isinstance(error, ImportError):
            raise AdaptError(f"The {part} of {source} needs another package: {' '.join(str(error).split())}") from error
        if "trust_remote_code=True" in str(error):
            raise AdaptError(OWN_CODE.format(source)) from error
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise AdaptError(
            f"The {part} of {source} cannot be read: {cause}. If the model is damaged or incomplete, copy or download "
            "it again."
        ) from error


def read_config(source: str) -> PreTrainedConfig:
    with reading(source, "config.json"):
        stored, _ = PreTrainedConfig.get_config_dict(source)
        if "adapt_hf_export" in stored:
            raise AdaptError(f"{source} is an export, which can only predict. Give the model that it was made from.")
        check_format(stored, source)
        check_format(stored.get("adapt_hf") or {}, source)
        if (kind := stored.get("model_type")) and kind not in CONFIG_MAPPING and "auto_map" not in stored:
            raise AdaptError(f"{source} is a {kind} model, which this transformers lacks. Upgrade it, or give another.")
        return AutoConfig.from_pretrained(source, trust_remote_code=False)


def text_columns_of(model: str | Path | None) -> dict[str, str]:
    """The columns that a model of ours read its texts from."""
    record = Record.of(read_config(locate(model))) if model else None
    columns = record.columns if record and record.task in ("text", "pair") else {}
    return {field: names for field, names in columns.items() if field != "label"}


def encoder_config(config: PreTrainedConfig) -> PreTrainedConfig:
    return config.encoder_config if isinstance(config, AdaptVIBConfig) else config


def read_weights(
    model_class: Any, source: str, config: PreTrainedConfig, new_head: bool, **more: Any
) -> PreTrainedModel:
    """The model, unless weights are missing: transformers would fill them with random numbers and carry on."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # its table of missing weights; we check them here
    try:
        with reading(source, "weights file"):
            model, report = model_class.from_pretrained(
                source,
                config=config,
                output_loading_info=True,
                trust_remote_code=False,
                ignore_mismatched_sizes=new_head,
                **more,
            )
    finally:
        logging.set_verbosity(verbosity)
    missing = sorted([*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])])
    if new_head:
        encoder = f"{model.base_model_prefix}."
        optional = ("pooler", "masked_spec_embed")
        missing = [key for key in missing if key.startswith(encoder) and not any(part in key for part in optional)]
    if missing and "AutoModel" in (getattr(encoder_config(config), "auto_map", None) or {}):
        raise AdaptError(OWN_CODE.format(source))
    if missing:
        raise AdaptError(f"{source} is incomplete: its weights lack {listed(missing, 3)}. Copy or download it again.")
    if folder := Path(source) if Path(source).is_dir() else _cached_folder(source):
        with reading(source, "weights file"):
            check_model(source, folder, weight_files(folder))
    return model
