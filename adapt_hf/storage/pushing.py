"""Pushing a model that is in memory. It is saved anew, so that no file that merely lay beside it can go along."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo
from transformers import AutoFeatureExtractor, AutoTokenizer, PreTrainedModel

from ..console import notice
from ..errors import AdaptError
from .cards import Details, as_list, inheriting, is_bare, is_edited, record_of, stored_card, write_card
from .exports import EXPORT_FILES
from .files import allowed_files, save_model
from .hub import Repository


def attach(model: PreTrainedModel, processor: Any, folder: Path | None = None) -> None:
    """Have `model.push_to_hub` send this processor, and the card in `folder`."""
    model.push_to_hub = partial(push_with, model, processor, folder)


def push_with(
    model: PreTrainedModel,
    processor: Any,
    folder: Path | None,
    repo_id: str,
    *,
    commit_message: str | None = None,
    commit_description: str | None = None,
    private: bool | None = None,
    token: str | bool | None = None,
    revision: str | None = None,
    create_pr: bool = False,
    max_shard_size: int | str = "50GB",
    tags: str | list[str] | None = None,
) -> CommitInfo:
    """`folder` is where the model was saved: a card there is sent, unless `tags` ask for a new one."""
    repository = Repository(repo_id, private, token, revision, create_pr)
    repository.open()
    card = stored_card(folder) if folder else None
    if card is None or is_bare(card) or (tags and not is_edited(card)):
        card = inheriting(write_card(model, record_of(model), Details(tags=as_list(tags))).encode(), card)
    elif tags:
        notice("The tags were not added: the card is one that you edited. Add them to its metadata.")
    with repository.explaining(), tempfile.TemporaryDirectory() as staging:
        save_model(model, processor, Path(staging), max_shard_size=max_shard_size)
        return repository.upload(allowed_files(Path(staging)), card, commit_message, commit_description)


def push_export(folder: Path, repo_id: str, private: bool | None = None) -> CommitInfo:
    """The export's own files, as they are."""
    if (card := stored_card(folder)) is None:
        raise AdaptError(f"{folder} has no README.md to publish as its card. Write one, or export the model again.")
    repository = Repository(repo_id, private)
    repository.open()
    return repository.upload([folder / name for name in EXPORT_FILES if (folder / name).exists()], card, root=folder)


def own_processor(model: PreTrainedModel) -> Any:
    """The processor of the checkpoint that the model was loaded from."""
    reads_text = model.main_input_name == "input_ids"
    name, loader = ("tokenizer", AutoTokenizer) if reads_text else ("feature extractor", AutoFeatureExtractor)
    processor: Any
    try:
        processor = loader.from_pretrained(model.name_or_path, trust_remote_code=False) if model.name_or_path else None
    except (OSError, ValueError):
        processor = None
    fits = processor is not None and processor.model_input_names[0] == model.main_input_name
    # Without its files, a tokenizer still loads, with only the special tokens.
    if not fits or (reads_text and len(processor) <= len(processor.all_special_tokens)):
        notice(f"No {name} came with this model, and loading needs one. Send yours with its own push_to_hub.")
        return None
    notice(f"Sending the {name} of {model.name_or_path}. If you changed yours, send it with its own push_to_hub.")
    return processor
