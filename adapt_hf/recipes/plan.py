"""A `Plan`: all that training needs besides the rows. `planning.py` makes one."""

import copy
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from types import MappingProxyType
from typing import Any, NamedTuple, Self

from transformers import PreTrainedConfig

from ..data.examples import Examples
from ..storage.identity import Identity, digest
from ..storage.record import FORMAT_VERSION, Record, publishable
from ..tasks.base import Base, Task, label_fields
from ..tasks.text_inputs import with_length
from ..tasks.tokenizing import with_prompt
from .methods import Method
from .names import rows_of_names


class SelfTrainingConfig(NamedTuple):
    """How a student learns from a teacher's labels.

    Attributes:
        kept_share: The share of each predicted class to train on, most confident rows first.
        word_dropout: The share of a text's words that the student does not see.
        epochs: With 0, the pool would not help, and no student is trained.
        warm_start: Whether the student starts from its teacher's weights.
        second_opinion: The language model that is asked where the user names no teacher.
    """

    kept_share: float
    word_dropout: float
    epochs: int
    warm_start: bool = False
    second_opinion: str | None = None


class Distillation(NamedTuple):
    """The part of a plan that uses unlabelled rows.

    Attributes:
        held_out_pool: Unlabelled rows that the student does not train on, to measure it by.
        teacher: The plan of our own model of the labelled rows. Without such rows, a named teacher needs none.
        training: The student's training arguments. The plan's own are for a run on the labelled rows alone.
        others: The user's teachers: each a model's name or a URL, or for an encoder the plan to train it by.
        descriptions: Of the classes, for a language model. So are `instructions`, and `teacher_model` for a server.
        labelled_keys: Of all labelled rows, also those to score on, by `row_keys`.
    """

    pool: Examples
    held_out_pool: Examples
    teacher: "Plan | None"
    config: SelfTrainingConfig
    training: Mapping[str, Any]
    others: "tuple[Plan | str, ...]" = ()
    descriptions: Mapping[str, str | None] = MappingProxyType({})
    instructions: str | None = None
    teacher_model: str | None = None
    labelled_keys: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Plan:
    """A request laid over a recipe.

    Attributes:
        continued: Whether the base is a trained model whose head is kept.
        kept: Its classes or entity types that the rows do not teach, and that it must not forget.
        outputs: The names of the trained model's outputs.
        head: The config fields of a new head, or those of a trained one that change; none for the stock one.
        training: Fields of the trainer's arguments.
        names: The labels' names as training rows.
        record: What the saved model says about this run.
        identity: What a stored run must share with this one to be resumed.
        rowless: The classes that the user listed and no row has.
    """

    task: Task
    method: Method
    base: Base = field(compare=False)
    continued: bool
    kept: tuple[str, ...]
    outputs: tuple[str, ...]
    head: Mapping[str, Any]
    freeze: str
    seed: int
    training: Mapping[str, Any]
    names: Examples | None
    calibrates: bool
    lifts_rare_labels: bool
    record: Record
    identity: Identity
    rowless: tuple[str, ...] = ()
    distillation: Distillation | None = None

    def __post_init__(self) -> None:
        for name in ("head", "training"):
            object.__setattr__(self, name, MappingProxyType(dict(getattr(self, name))))

    @property
    def labels(self) -> list[str]:
        return self.task.labels(self.outputs)

    def config(self) -> PreTrainedConfig:
        """A new copy of the config that the model is loaded with."""
        if not self.continued:
            return self.task.new_config(self.base, {**label_fields(self.outputs), **self.head}, stock=not self.head)
        (config := copy.deepcopy(self.base.config)).update(dict(self.head))
        return config

    def depending_on(self, data: Any, digests: dict[str, Any] | None = None, **settings: Any) -> Self:
        """With more data, digests and settings in its identity and record."""
        old = self.identity
        identity = Identity(
            digest([old.data, data]), old.options, old.settings | settings, old.digests | (digests or {})
        )
        record = replace(self.record, settings=self.record.settings | publishable(settings))
        record.fingerprint, record.digests = identity.fingerprint, identity.digests
        return replace(self, identity=identity, record=record)

    def marker(self) -> dict[str, Any]:
        """What each checkpoint stores: the identity, and the recipe's choices, which a later release may change."""
        processor, student = self.base.processor, self.distillation
        plan = {
            **{name: getattr(self, name) for name in ("freeze", "calibrates", "lifts_rare_labels")},
            "head": dict(self.head),
            "training": dict(self.training),
            "name_rows": self.names is not None,
            "record": {"method": self.record.method, "settings": self.record.settings},
        }
        if hasattr(processor, "model_max_length"):
            plan["tokenizer"] = {
                "prompt": processor.init_kwargs.get("prompt", ""),
                "length": processor.model_max_length,
            }
        if student:
            plan["student"] = {"training": dict(student.training), "config": student.config._asdict()}
        return {"format_version": FORMAT_VERSION, **asdict(self.identity), "plan": plan}

    def resumed(self, marker: dict[str, Any], rows: Examples) -> Self:
        """With the hyperparameters in a checkpoint's metadata (`marker`), as defaults may have changed since."""
        stored, base, student = marker["plan"], self.base, self.distillation
        # JSON does not keep the type of every value, so the user's own are taken as they were given now.
        given = {name: value for name, value in self.training.items() if name in self.identity.options}
        if saved := stored.get("tokenizer"):
            base = base._replace(processor=with_length(with_prompt(base.processor, saved["prompt"]), saved["length"]))
        if student:
            earlier = {"second_opinion": None, "epochs": student.config.epochs or 1}  # where a format lacks them
            config = student.config._replace(**earlier | stored["student"].get("config", {}))
            student = student._replace(config=config, training=stored["student"]["training"] | given)
        names = None
        if stored["name_rows"]:
            names = self.names or rows_of_names(self.task.conform(rows, list(self.outputs)), {})
        return replace(
            self,
            **{name: stored[name] for name in ("head", "freeze", "calibrates", "lifts_rare_labels") if name in stored},
            base=base,
            training=stored["training"] | given,
            names=names,
            distillation=student,
            record=replace(self.record, **stored["record"]),
            identity=replace(self.identity, settings=marker["settings"] | {"model": base.name}),
        )
