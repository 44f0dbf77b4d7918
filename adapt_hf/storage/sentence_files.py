"""How a sentence encoder was trained to be used, from the files that sentence-transformers saves beside it."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError, RemoteEntryNotFoundError
from torch import Tensor
from transformers import PreTrainedConfig
from transformers.modeling_utils import load_state_dict

from ..console import notice
from ..errors import AdaptError
from ..models.configuration_adapt import AdaptVIBConfig
from ..models.pooling import ACTIVATIONS, POOLINGS
from .downloads import latest_commit
from .loading import reading

# E5's prefix is stated in its cards alone. Its instruction-tuned models take none for a text that is not a query.
E5, E5_PROMPT = re.compile(r"(?i)(?<![a-z\d])e5-(small|base|large)(?![\w-]*instruct)"), "query: "
POOLING_FLAGS = {"cls_token": "cls", "max_tokens": "max", "mean_tokens": "mean", "weightedmean_tokens": "weightedmean"}
POOLED = ("pooling", "pools_prompt", "dense", "normalize")


@dataclass(frozen=True)
class Usage:
    """
    Attributes:
        config: The fields of our config that make the encoder's own vector.
        dense_folders: Where the weights of its dense layers are.
        prompt: What goes before each text. `None` leaves the tokenizer as it is.
        length: The tokens that it was trained on.
    """

    config: dict[str, Any] = field(default_factory=dict)
    dense_folders: tuple[str, ...] = ()
    prompt: str | None = None
    lower_case: bool = False
    length: int | None = None


def file_of(name: str, source: str, file: str) -> Path | None:
    """One of the files that transformers does not download. `source` is what `locate` gave for `name`."""
    if Path(name).expanduser().is_dir():
        return path if (path := Path(source, file)).is_file() else None
    revision = Path(source).name if source != name else None
    if (cached := try_to_load_from_cache(name, file, revision=revision)) is not None:
        return Path(cached) if isinstance(cached, str) else None
    try:
        with suppress(RemoteEntryNotFoundError):  # the download then notes in the cache that there is none
            latest_commit(name, file, brief=bool(revision), revision=revision)
        return Path(hf_hub_download(name, file, revision=revision))
    except Exception as error:  # the client's connection errors change class with its HTTP library
        if not (isinstance(error, HfHubHTTPError) and error.response.status_code == 404):
            notice(f"The Hub cannot be asked for {file} of {name}, so the encoder is used without that file.")
        return None


def read_usage(name: str, source: str, config: PreTrainedConfig) -> Usage:
    def read(file: str) -> Any:
        with reading(name, file):
            return json.loads(path.read_bytes()) if (path := file_of(name, source, file)) else {}

    if isinstance(config, AdaptVIBConfig):
        return Usage({key: getattr(config, key) for key in POOLED if config.pooling in POOLINGS})
    own_name = Path(Path(name).as_posix().partition("/snapshots/")[0]).name
    usage = Usage(prompt=E5_PROMPT if E5.search(own_name) and not hasattr(config, "adapt_hf") else None)
    if not (modules := read("modules.json")):
        return usage
    own, general = read("sentence_bert_config.json"), read("config_sentence_transformers.json")
    prompts = {key.lower(): prompt for key, prompt in general.get("prompts", {}).items()}
    # Harrier and its like expect an instruction, and have no default. That for similarity treats all texts alike.
    wanted = ("classification", str(general.get("default_prompt_name")).lower(), "sts_query")
    prompt = next(filter(None, map(prompts.get, wanted)), None)
    usage = Usage({}, (), prompt or usage.prompt, own.get("do_lower_case", False), own.get("max_seq_length"))
    for module in modules[1:]:
        kind, folder = module["type"].rpartition(".")[2], module["path"]
        settings = read(f"{folder}/config.json") if kind in ("Pooling", "Dense") else {}
        if kind in ("Pooling", "Dense") and not settings:
            raise AdaptError(f"{name} is incomplete: it has no {folder}/config.json. Copy or download it again.")
        if (longer := _followed_by(usage, kind, settings, folder)) is None:
            notice(f"{name} ends in a kind of {kind} that adapt-hf lacks, so it is used only up to {folder}.")
            break
        usage = longer
    return usage


def _followed_by(usage: Usage, kind: str, settings: dict[str, Any], folder: str) -> Usage | None:
    activation = settings.get("activation_function", "Tanh").rpartition(".")[2]
    if kind == "Normalize":
        return replace(usage, config=usage.config | {"normalize": True})
    if kind == "Pooling":
        flags = [key.removeprefix("pooling_mode_") for key, on in settings.items() if on and "pooling_mode_" in key]
        mode = settings.get("pooling_mode") or "+".join(POOLING_FLAGS.get(flag, flag) for flag in flags)
        config = {"pooling": mode, "pools_prompt": settings.get("include_prompt", True)}
        return replace(usage, config=config) if mode in POOLINGS else None
    if kind != "Dense" or activation not in ACTIVATIONS or settings.get("use_residual") or "normalize" in usage.config:
        return None
    layer = {key: settings[key] for key in ("in_features", "out_features", "bias")} | {"activation": activation}
    config = usage.config | {"dense": [*usage.config.get("dense", []), layer]}
    return replace(usage, config=config, dense_folders=(*usage.dense_folders, folder))


def dense_weights(name: str, source: str, folder: str) -> dict[str, Tensor]:
    with reading(name, folder):
        file = file_of(name, source, f"{folder}/model.safetensors") or file_of(
            name, source, f"{folder}/pytorch_model.bin"
        )
        if file is None:
            raise AdaptError(f"{name} is incomplete: {folder} has no weights. Copy or download it again.")
        return load_state_dict(str(file))
