"""What `fit` writes about a run into the model's config, under `adapt_hf`."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

from transformers import PreTrainedConfig

from .errors import AdaptError
from .models.configuration_adapt import FORMAT_VERSION
from .version import __version__


def check_format(stored: dict[str, Any], source: object) -> None:
    """Refuse what a later adapt-hf has stored."""
    if (version := stored.get("format_version", FORMAT_VERSION)) > FORMAT_VERSION:
        raise AdaptError(
            f"{source} has format version {version}, from a newer adapt-hf; this one ({__version__}) reads up to "
            f"version {FORMAT_VERSION}. Upgrade adapt-hf."
        )


@dataclass
class Record:
    """It is published with the model, so it holds no training row and no local path.

    Attributes:
        task: `text`, `pair`, `tagging` or `speech`.
        base_model: The encoder's Hub id, or `None` for a local folder.
        columns: The user's column behind each input, which `predict` and `evaluate` look for first.
        rows: The number of training rows.
        settings: The options that shaped the model.
        scores: The summary scores, if there were rows to score.
        scored_on: What those rows were, such as `a held-out share`.
        fingerprint: A digest of the data and settings, by which `resume` knows a finished run.
    """

    task: str
    method: str
    base_model: str | None
    columns: dict[str, str]
    rows: int
    settings: dict[str, Any]
    scores: dict[str, Any] = field(default_factory=dict)
    scored_on: str | None = None
    fingerprint: str | None = None
    version: str = __version__
    format_version: int = FORMAT_VERSION

    @classmethod
    def of(cls, config: PreTrainedConfig) -> Self | None:
        """The record in a config, or `None` for a model that `fit` did not train."""
        stored = getattr(config, "adapt_hf", None)
        return cls(**{key.name: stored[key.name] for key in fields(cls) if key.name in stored}) if stored else None

    def store(self, config: PreTrainedConfig) -> None:
        config.adapt_hf = asdict(self)
