"""The files that make a published model. Whatever else lies beside them stays on the user's disk."""

import json
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from transformers import PreTrainedModel

from .. import models
from .integrity import seal_weights

CODE = tuple(file.name for file in Path(models.__file__).parent.glob("[!_]*.py"))
MODEL_FILES = ("config.json", "model.safetensors", "model-*-of-*.safetensors", "model.safetensors.index.json", *CODE)
TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json")
VOCABULARIES = ("vocab.json", "vocab.txt", "merges.txt", "bpe.codes", "dict.txt", "entity_vocab.json")
SENTENCEPIECES = ("sentencepiece.bpe.model", "sentencepiece.model", "spiece.model", "spm.model", "tokenizer.model")
PROCESSOR_FILES = (
    *TOKENIZER_FILES,
    *VOCABULARIES,
    *SENTENCEPIECES,
    "preprocessor_config.json",
    "processor_config.json",
)
# The endings of the keys under which transformers notes where it loaded something from.
PATH_KEYS = ("name_or_path", "_file", "cache_dir")


def matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def allowed_files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.iterdir() if matches(file.name, MODEL_FILES + PROCESSOR_FILES))


def save_model(model: PreTrainedModel, processor: Any, folder: Path, **options: Any) -> None:
    """All that loading needs. `options` go to the model's `save_pretrained`."""
    model.save_pretrained(folder, **options)
    if processor is not None:
        processor.save_pretrained(folder)
    finish_model(folder)


def finish_model(folder: Path) -> None:
    """Make a freshly saved model fit to leave this machine."""
    forget_paths(folder)
    seal_weights(folder, [file for file in allowed_files(folder) if file.name in PROCESSOR_FILES])


def forget_paths(folder: Path) -> None:
    """Take the user's folder names out of freshly saved configs."""

    def without_paths(stored: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in stored.items() if not (key.endswith(PATH_KEYS) and isinstance(value, str))}

    for file in folder.glob("*config.json"):
        stored = json.loads(file.read_bytes(), object_hook=without_paths)
        file.write_text(json.dumps(stored, indent=2) + "\n", encoding="utf-8")
