"""Pushing a model or an export to the Hub, in one commit.

A model is saved anew for it, so that no file that merely lay in its folder is sent.
"""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo, CommitOperationAdd, CommitOperationDelete, HfApi, RepoUrl, get_token
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from transformers import AutoFeatureExtractor, AutoTokenizer, PreTrainedModel

from ..console import notice
from ..errors import AdaptError
from .cards import CARD, Details, addressed, as_list, inheriting, is_bare, is_edited, record_of, stored_card, write_card
from .downloads import failure_reason, status_of
from .exports import GRAPH_FILES, SCRIPT, needed_files
from .files import MODEL_FILES, PROCESSOR_FILES, allowed_files, matches, save_model

LOG_IN = "Run `hf auth login` or set HF_TOKEN, with a token that may write."


@dataclass
class Repository:
    """`open` must come first. It completes `id` with the user's name."""

    id: str
    private: bool | None = None
    token: str | bool | None = None
    revision: str | None = None
    create_pr: bool = False

    def __repr__(self) -> str:
        return f"Repository({self.id!r})"  # without the token

    @property
    def api(self) -> HfApi:
        return HfApi(token=self.token)

    def open(self) -> None:
        """Create the repository if need be, and refuse now what the Hub would refuse after training."""
        if not (get_token() if self.token in (None, True) else self.token):
            raise AdaptError(f"Cannot push to {self.id}: there is no Hub token. {LOG_IN}")
        with self.explaining():
            created = self._create()
            if self.private and not created and not self.api.model_info(self.id).private:
                raise AdaptError(
                    f"{self.id} exists and is public, so nothing was sent. Make it private in its settings on the Hub, "
                    "or give another name."
                )
            if self.revision not in (None, "main") and not self.create_pr and not self.revision.startswith("refs/pr/"):
                self.api.create_branch(self.id, branch=self.revision, exist_ok=True)

    def _create(self) -> bool:
        try:
            # Not exist_ok, which also hides a refused token whenever the repository is public.
            self.id = self.api.create_repo(self.id, private=self.private).repo_id
        except HfHubHTTPError as error:
            if error.response.status_code == 409:
                self.id = self.id if "/" in self.id else RepoUrl(error.response.json()["url"]).repo_id
            elif error.response.status_code in (401, 402, 403):  # a token may write where it may not create
                try:
                    self.id = self.id if "/" in self.id else f"{self.api.whoami()['name']}/{self.id}"
                    self.api.auth_check(self.id, write=not self.create_pr)
                except HfHubHTTPError:
                    raise error from None
            else:
                raise
            return False
        return True

    def upload(
        self,
        files: Sequence[Path],
        card: bytes,
        message: str | None = None,
        description: str | None = None,
        root: Path | None = None,
    ) -> CommitInfo:
        """One commit, so that the repository holds either the earlier model or all of this one.

        The files go to its top, or with `root` to their paths from there.
        """
        names = {file.relative_to(root or file.parent).as_posix(): file for file in files}
        if "config.json" not in names:
            raise AdaptError(f"Cannot push to {self.id}: only a whole transformers model, with its config, is pushed.")
        replaced = MODEL_FILES + (PROCESSOR_FILES if names.keys() & PROCESSOR_FILES else ())
        with self.explaining():
            there = self.api.list_repo_files(self.id, revision=self.revision)
            if SCRIPT in names and any(matches(name, ("*.safetensors", "pytorch_model*.bin")) for name in there):
                raise AdaptError(
                    f"{self.id} holds a model's weights, which an export would replace, so nothing was sent. "
                    f"Give another name, such as {self.id}-onnx."
                )
            if SCRIPT in there and set(there) & set(GRAPH_FILES):
                replaced += (SCRIPT, *GRAPH_FILES)
            operations: list[Any] = [CommitOperationAdd(name, file) for name, file in names.items()]
            operations += [
                CommitOperationDelete(name) for name in there if name not in names and matches(name, replaced)
            ]
            if is_edited(card):
                operations.append(CommitOperationAdd(CARD, card))
            elif (earlier := self._card() if CARD in there else None) is not None and is_edited(earlier):
                notice(f"Keeping the {CARD} of {self.id}, which is not adapt-hf's. Delete it there to get a new card.")
            else:
                operations.append(CommitOperationAdd(CARD, addressed(inheriting(card, earlier), self.id)))
            return self.api.create_commit(
                self.id,
                operations,
                commit_message=message or "Upload model",
                commit_description=description,
                revision=self.revision,
                create_pr=self.create_pr,
            )

    def _card(self) -> bytes:
        # Not into the cache, where a newer commit that holds only a card would hide the cached model.
        with tempfile.TemporaryDirectory() as folder:
            return Path(self.api.hf_hub_download(self.id, CARD, revision=self.revision, cache_dir=folder)).read_bytes()

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except AdaptError:
            raise
        except HFValidationError as error:
            raise AdaptError(f"{self.id!r} cannot name a Hub repository. Give a name such as me/my-model.") from error
        except Exception as error:  # the client's connection errors change class with its HTTP library
            refused = (status := status_of(error)) in (401, 403)
            reason = f"the Hub refused the token ({status}). {LOG_IN}" if refused else failure_reason(error)
            raise AdaptError(f"Cannot push to {self.id}: {reason}") from error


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
    return repository.upload([folder / name for name in ("config.json", *needed_files(folder))], card, root=folder)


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
