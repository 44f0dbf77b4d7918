"""Model cards: filled from the model and its record, and sealed, so that a user's edit can be told and kept."""

import hashlib
import json
import re
import string
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import transformers
from huggingface_hub import CardData, EvalResult, ModelCard, ModelCardData
from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from transformers import PreTrainedModel

from ..console import notice
from ..errors import AdaptError
from ..models.configuration_adapt import is_tiny
from ..models.losses import problem_of
from ..runtime.fields import field_names
from .record import Record

CARD = "README.md"
# Each pipeline has a template of its name, and this table of the models that it takes.
PIPELINES = {
    "text-classification": transformers.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING,
    "token-classification": transformers.MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING,
    "audio-classification": transformers.MODEL_FOR_AUDIO_CLASSIFICATION_MAPPING,
}
# The metadata that a card does not take over from an earlier model's.
OF_ONE_MODEL = ("base_model", "datasets", "language", "model-index", "pipeline_tag")
MARKUP = set(string.punctuation) - set(",.;()'-")
SEAL = "<!-- Written by adapt-hf, which leaves this file alone once you edit it. {} -->\n"


@dataclass
class Details:
    """What only the user can say about a model. `dataset` is a name; `datasets` are Hub ids."""

    title: str | None = None
    license: str | None = None
    tags: list[str] = field(default_factory=list)
    dataset: str | None = None
    datasets: list[str] = field(default_factory=list)
    dataset_config: str | None = None


def as_list(value: str | list[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else list(value or [])


def language_codes(given: str | list[str] | None) -> list[str]:
    """Checked here, since the Hub would refuse the card only after training."""
    codes = [code.strip().lower() for part in as_list(given) for code in part.split(",")]
    if not all(re.fullmatch(r"[a-z]{2,3}|multilingual", code) for code in codes):
        raise AdaptError(f"language is {given!r}; give ISO 639 codes, such as de or tr,en.")
    return codes


def hub_id(name: str | None) -> str | None:
    """`name`, unless it is a local path."""
    return name if name and re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name) and not Path(name).exists() else None


def prose(text: str) -> str:
    """Markdown that shows `text` as it is, within a line."""
    return "".join(f"&#{ord(char)};" if char in MARKUP else char for char in _one_line(text))


def literal(value: Any) -> str:
    """The same for a name or a value, set as code."""
    text = _one_line(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
    return f"`{text}`" if text.strip() and not set(text) & set("`|<>&[]") else f"<code>{prose(text)}</code>"


def _one_line(text: str) -> str:
    return "".join(ascii(char)[1:-1] if unicodedata.category(char) in ("Cc", "Zl", "Zp") else char for char in text)


def pipeline_of(model: PreTrainedModel) -> str | None:
    # By name: a model loaded as remote code has its own copy of each class.
    names, config = {cls.__name__ for cls in type(model).__mro__}, type(model.config)
    return next((tag for tag, table in PIPELINES.items() if config in table and table[config].__name__ in names), None)


def record_of(model: PreTrainedModel) -> Record:
    """The record that `fit` stored, or else the little that the model itself tells."""
    return Record.of(model.config) or Record("", "", hub_id(model.name_or_path), columns={}, rows=0, settings={})


def template(name: str) -> Template:
    templates = Environment(
        loader=PackageLoader(__package__), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters.update(literal=literal, prose=prose)
    return templates.get_template(f"{name}.md.jinja")


def write_card(model: PreTrainedModel, record: Record, details: Details | None = None) -> str:
    """The card of a model that lies in the current folder; `addressed` gives it a Hub id."""
    details, pipeline, config = details or Details(), pipeline_of(model), model.config
    head = model.head if hasattr(getattr(model, "head", None), "start_geometry") else None
    scores = {name: round(value, 4) for name, value in record.scores.items() if name != "rows"}
    title = details.title or (pipeline or "model").replace("-", " ").capitalize() + " with adapt-hf"
    results = [
        EvalResult(
            task_type=pipeline or "other",
            dataset_type=next(iter(details.datasets), "custom"),
            dataset_name=details.dataset or record.scored_on or "custom",
            dataset_config=details.dataset_config,
            metric_type=name,
            metric_value=value,
        )
        for name, value in scores.items()
    ]
    metadata = ModelCardData(
        base_model=record.base_model,
        datasets=details.datasets or None,
        eval_results=results or None,
        language=record.language or None,
        library_name="transformers",
        license=details.license,
        model_name=title if results else None,
        pipeline_tag=pipeline,
        tags=list(dict.fromkeys(["adapt-hf", *(model.model_tags or []), *details.tags])),
    )
    text = template(pipeline or "card").render(
        title=title,
        details=details,
        pipeline=pipeline,
        record=record,
        scores=scores,
        config=config,
        text_columns=field_names(record.columns.get("text", "text")),
        labels=[config.id2label[index] for index in range(config.num_labels)],
        problem=problem_of(config),
        tiny=is_tiny(config),
        ours=head is not None,
        curvature=getattr(model, "curvature", 0),
        geometry=None if head is None or not head.start_geometry.any() else head.start_geometry.tolist(),
    )
    return sealed(metadata, text)


def sealed(metadata: CardData, text: str) -> str:
    return _seal(f"---\n{metadata.to_yaml()}\n---\n\n{text.strip()}\n\n")


def _seal(card: str) -> str:
    return card + SEAL.format(hashlib.sha256(card.encode()).hexdigest()[:16])


def _unseal(card: str) -> str:
    return card.rpartition(SEAL.partition("{}")[0])[0]


def is_edited(card: bytes) -> bool:
    """Whether a person wrote or changed this card. Git's change of line endings is no edit."""
    text = card.decode(errors="replace").replace("\r\n", "\n")
    return text != _seal(_unseal(text)) and not is_bare(card)


def is_bare(card: bytes) -> bool:
    """Whether it has only metadata, like the one that the Hub writes for a new repository's licence."""
    try:
        return bool(card.strip()) and not ModelCard(card.decode().strip() + "\n").text.strip()
    except Exception:  # metadata that does not parse, which only a person writes
        return False


def inheriting(card: bytes, earlier: bytes | None) -> bytes:
    """An unedited card, with the metadata of the unedited one that it replaces, such as a licence."""
    if not earlier:
        return card
    new, old = (ModelCard(one.decode().replace("\r\n", "\n").strip() + "\n") for one in (card, earlier))
    own, kept = new.data.to_dict(), old.data.to_dict()
    if is_bare(earlier):
        own["tags"] = list(dict.fromkeys([*own.get("tags", []), *kept.get("tags", [])]))
    else:
        kept = {key: value for key, value in kept.items() if key not in OF_ONE_MODEL}
    return sealed(CardData(**own | {key: kept[key] for key in kept if key not in own}), _unseal(new.text)).encode()


def addressed(card: bytes, repo_id: str) -> bytes:
    """An unedited card, with a snippet that loads `repo_id`."""
    parsed = ModelCard(card.decode().replace("\r\n", "\n"))
    if parsed.data.get("base_model") == repo_id:  # a model that goes on from its own repository
        parsed.data["base_model"] = None
    text = re.sub(r"(?m)^model_id = .*$", f'model_id = "{repo_id}"', _unseal(parsed.text))
    return sealed(parsed.data, text).encode()


def stored_card(folder: Path) -> bytes | None:
    return (folder / CARD).read_bytes() if (folder / CARD).is_file() else None


def save_card(card: str, folder: Path, draft: Path | None = None) -> None:
    """Write the card of `folder`, into `draft` if its files are gathered there first."""
    if (old := stored_card(folder)) is not None and is_edited(old):
        notice(f"Keeping your {folder / CARD}, which may describe an earlier model. Remove it to get a new card.")
    else:
        ((draft or folder) / CARD).write_bytes(inheriting(card.encode(), old))
