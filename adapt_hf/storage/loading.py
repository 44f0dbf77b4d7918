"""Finds a model by folder or Hub id, and turns each way that loading fails into one clear message."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from huggingface_hub import get_hf_file_metadata, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from transformers import AutoConfig, PreTrainedConfig, PreTrainedModel
from transformers.utils import logging

from ..errors import AdaptError, listed
from ..models.configuration_adapt import AdaptVIBConfig
from .record import check_format

# Seconds to wait for the Hub: briefly when a cached copy can stand in, longer when nothing can.
REFRESH_WAIT, DOWNLOAD_WAIT = 2, 15
WEIGHT_FILES = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin")
PROCESSOR_FILES = ("tokenizer.json", "vocab.txt", "preprocessor_config.json")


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
        url = hf_hub_url(name, "config.json")
        latest = get_hf_file_metadata(url, timeout=REFRESH_WAIT if cached else DOWNLOAD_WAIT).commit_hash
    except HFValidationError:
        raise AdaptError(f"{unknown} Check the path.") from None
    except Exception as error:  # the client's connection errors change class with its HTTP library
        if cached:
            return str(cached)
        if isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403, 404):
            raise AdaptError(f"{unknown} Check the name; a private model needs `hf auth login`.") from error
        raise AdaptError(
            f"The model {name} is not a folder, is not in the cache, and the Hub cannot be reached to download it. "
            "Check the name and the network connection, or give a local folder."
        ) from error
    return str(cached) if cached and cached.name == latest else name


def _cached_folder(name: str) -> Path | None:
    hf_hub_url(name, "config.json")  # refuses what cannot be a Hub id
    config = try_to_load_from_cache(name, "config.json")
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    complete = all(any((folder / file).exists() for file in files) for files in (WEIGHT_FILES, PROCESSOR_FILES))
    return folder if complete else None


@contextmanager
def reading(source: str, part: str) -> Iterator[None]:
    """Name the model and its part in whatever goes wrong. Each file format's library has its own exceptions."""
    try:
        yield
    except AdaptError:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise AdaptError(
            f"The {part} of {source} cannot be read: {cause}. If the model is damaged or incomplete, copy or download "
            "it again."
        ) from error


def read_config(source: str) -> PreTrainedConfig:
    with reading(source, "config.json"):
        stored, _ = PreTrainedConfig.get_config_dict(source)
        check_format(stored, source)
        check_format(stored.get("adapt_hf") or {}, source)
        return AutoConfig.from_pretrained(source, trust_remote_code=False)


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
    if missing:
        raise AdaptError(f"{source} is incomplete: its weights lack {listed(missing, 3)}. Copy or download it again.")
    return model
