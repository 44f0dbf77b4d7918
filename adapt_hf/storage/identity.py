"""What tells one run from another: its rows, the user's options, and the contents of the models that it reads."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from huggingface_hub.errors import HFValidationError

from .downloads import cached_snapshot
from .files import PROCESSOR_FILES
from .integrity import checksum_of
from .record import changes_between

# The files that loading a model reads, with those of sentence-transformers. Its card and checkpoints are not.
MODEL_CONTENTS = (
    *("config.json", "model*.safetensors", "pytorch_model*.bin", *PROCESSOR_FILES),
    *("modules.json", "sentence_bert_config.json", "config_sentence_transformers.json", "[0-9]_*/*.*"),
)


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=repr).encode()).hexdigest()


def as_json(value: Any) -> Any:
    """The value as it would be read back from a file."""
    return json.loads(json.dumps(value, default=str))


def input_digests(**names: str | Path | None) -> dict[str, str]:
    """What each option's model or file holds now, as in `{"model_digest": ...}`. A copy has the same digest.

    That of a Hub model is its commit, which is known once its config is cached.
    """
    digests = {f"{option}_digest": _contents(str(name)) for option, name in names.items() if name}
    return {key: value for key, value in digests.items() if value}


def _contents(name: str) -> str | None:
    if (path := Path(name).expanduser()).is_file():
        return checksum_of(path)
    if path.is_dir():
        files = (file for pattern in MODEL_CONTENTS for file in path.glob(pattern) if file.is_file())
        return digest({file.relative_to(path).as_posix(): checksum_of(file) for file in files})
    with suppress(HFValidationError):
        return snapshot.name if (snapshot := cached_snapshot(name)) else None
    return None


@dataclass(frozen=True)
class Identity:
    """All fields are JSON values.

    Attributes:
        data: A digest of the rows.
        options: What the user asked for, with the model and the preset filled in.
        settings: The same, laid over the recipe's defaults.
        digests: The contents behind the options that name a model or a file, from `input_digests`.
    """

    data: str
    options: dict[str, Any]
    settings: dict[str, Any]
    digests: dict[str, str]

    @classmethod
    def of(cls, marker: dict[str, Any]) -> Self:
        return cls(**{one.name: marker[one.name] for one in fields(cls)})

    @property
    def fingerprint(self) -> str:
        """For a published record, which may hold no path. It does not depend on the recipe."""
        return digest([self.data, self.options])

    def changes_from(self, stored: "Identity") -> list[str]:
        """Why this is another run than `stored`. A default that has changed between releases is no reason."""
        asked = [
            name
            for name in stored.options | self.options
            if stored.options.get(name, ...) != self.options.get(name, ...)
        ]
        names = [*asked, *(key.removesuffix("_digest") for key in self.digests)]
        then, now = ({name: one.settings.get(name) for name in names} | one.digests for one in (stored, self))
        if "method" in stored.options:  # `auto` is more than the head that it takes
            then["method"], now["method"] = stored.options["method"], self.options["method"]
        return ["the training data has changed"] * (stored.data != self.data) + changes_between(then, now)
