"""What `fit` writes about a run into the model's config, under `adapt_hf`."""

import os
from collections import Counter
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

from ..data.renaming import ModelRenames
from ..errors import AdaptError
from ..version import __version__

# Of the record and of checkpoints. A model's config has its own, which is never higher.
FORMAT_VERSION = 3
START_ANEW = "Give another --output, or --overwrite to start anew."


def check_format(stored: dict[str, Any], source: object, newest: int = FORMAT_VERSION) -> None:
    """Refuse what a later adapt-hf has stored."""
    if (version := stored.get("format_version", newest)) > newest:
        raise AdaptError(
            f"{source} has format version {version}, from a newer adapt-hf; this one ({__version__}) reads up to "
            f"version {newest}. Upgrade adapt-hf."
        )


def changes_between(then: dict[str, Any], now: dict[str, Any]) -> list[str]:
    """A phrase for each setting that differs. One that has a `NAME_digest` on both sides is compared by that."""
    changes = []
    for name in (name for name in then | now if not name.endswith("_digest")):
        values, digests = ((then.get(key), now.get(key)) for key in (name, f"{name}_digest"))
        first, second = digests if all(digests) else values
        if first != second and values[0] == values[1]:
            changes.append(f"the contents of {name} {now[name]} have changed")
        elif first != second:
            changes.append(f"{name} was {then.get(name, 'not given')}, now {now.get(name, 'not given')}")
    return changes


def publishable(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings that have a value and name no file."""
    return {key: value for key, value in settings.items() if value is not None and not _names_a_path(value)}


def _names_a_path(value: Any) -> bool:
    return os.sep in str(value) or (isinstance(value, str) and Path(value).is_file())


@dataclass
class Record:
    """It is published with the model, so it holds no training row and no local path.

    Attributes:
        task: `text`, `pair`, `tagging` or `speech`.
        method: What the run became, such as `adapt-vib`; `requested_method` is what was asked for, such as `auto`.
        base_model: The Hub id that training started from; for a local folder, the one in its own record, if any.
        columns: The user's column behind each input, which `predict` and `evaluate` look for first.
        rows: The number of training rows.
        settings: The options that shaped the model.
        scores: The summary scores, if there were rows to score.
        never_predicted: The classes that those rows have and that the model gave to none.
        scored_on: What those rows were, such as `a held-out share`.
        estimate: A rough guess at the main score, as in `Run`.
        language: The ISO 639 codes of the rows' languages, if known.
        fingerprint: A digest of the data and options, by which `resume` knows a finished run.
        digests: Of the starting model, the teacher and any other file that the run read, for the same purpose.
        traces: Of the training rows, and of an earlier model's: `evaluate` knows a set of them again by these.
        class_counts: How often each class or entity type was among the training rows' labels.
        renamed: The name that each former class has now, which is empty if it was dropped.
        model_labelled_rows: How many more rows it trained on, which got their labels from the `teachers`.
        teachers: Each one's `name` (`None` for our own model), the `rows` that it answered, and its `exam` if any.
        agreement: For a tiny model, the `share` of so many unseen `rows` on which it gave its teacher's answer, its
            `rows_a_second` and the `teacher_rows_a_second`.
    """

    task: str
    method: str
    base_model: str | None
    columns: dict[str, str]
    rows: int
    settings: dict[str, Any]
    scores: dict[str, Any] = field(default_factory=dict)
    scored_on: str | None = None
    language: list[str] = field(default_factory=list)
    fingerprint: str | None = None
    digests: dict[str, str] = field(default_factory=dict)
    requested_method: str | None = None
    estimate: dict[str, Any] = field(default_factory=dict)
    traces: list[dict[str, Any]] = field(default_factory=list)
    never_predicted: list[str] = field(default_factory=list)
    class_counts: dict[str, int] = field(default_factory=dict)
    renamed: dict[str, str] = field(default_factory=dict)
    model_labelled_rows: int = 0
    teachers: list[dict[str, Any]] = field(default_factory=list)
    agreement: dict[str, Any] = field(default_factory=dict)
    version: str = __version__
    format_version: int = FORMAT_VERSION

    @classmethod
    def of(cls, config: Any) -> Self | None:
        """The record in a config, or `None` for a model that `fit` did not train."""
        stored = getattr(config, "adapt_hf", None)
        return cls(**{key.name: stored[key.name] for key in fields(cls) if key.name in stored}) if stored else None

    def after(self, change: ModelRenames) -> Self:
        counts = Counter[str]()
        for name, count in self.class_counts.items():
            counts[change.of_classes.name(name)] += count
        return replace(self, class_counts={name: counts[name] for name in counts if name}, renamed=change.remembered)

    def store(self, config: Any) -> None:
        config.adapt_hf = asdict(self)
