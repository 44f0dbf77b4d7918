"""A repository on the Hub: claimed before training, then filled in one commit."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo, CommitOperationAdd, CommitOperationDelete, HfApi, RepoUrl, get_token
from huggingface_hub.errors import HfHubHTTPError, HFValidationError

from ..console import notice
from ..errors import AdaptError
from .cards import CARD, addressed, inheriting, is_edited
from .exports import GRAPH_FILES, SCRIPT
from .files import MODEL_FILES, PROCESSOR_FILES, matches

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
            causes = (error, error.__cause__)  # a failed upload of weights comes wrapped
            status = next((cause.response.status_code for cause in causes if isinstance(cause, HfHubHTTPError)), None)
            if status in (401, 403):
                reason = f"the Hub refused the token ({status}). {LOG_IN}"
            elif status == 429:
                reason = "the Hub has had too many requests from you (429). Wait a few minutes."
            elif status is not None and status >= 500:
                reason = f"the Hub failed with status {status}. Try again later."
            else:
                reason = " ".join(str(error).split())[:300].rstrip(".") + "."
            raise AdaptError(f"Cannot push to {self.id}: {reason}") from error
