"""How a task's rows meet its model: encoded, answered and scored. `data.readers` reads them; `recipes` plans."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from datasets import Dataset
from transformers import EvalPrediction, PreTrainedConfig, PreTrainedModel

from ..data.examples import Examples
from ..errors import AdaptError, UnusedOption
from ..models.losses import SINGLE_LABEL
from ..models.modeling_base import HeadedModel
from ..options import RunOptions
from ..runtime.answers import Prediction, row_answers
from ..scoring.scorecard import Scorecard
from ..storage.loading import encoder_config
from ..storage.sentence_files import Usage
from ..training.freezing import freeze_layers
from .scoring import Scoring

NEEDS_PAIRS = "Aligned pooling needs sentence pairs, and a tokenizer that separates them."


def names_of(config: PreTrainedConfig) -> list[str]:
    return [config.id2label[index] for index in range(config.num_labels)]


def label_fields(names: Sequence[str]) -> dict[str, Any]:
    return {"id2label": dict(enumerate(names)), "label2id": {name: index for index, name in enumerate(names)}}


class Base(NamedTuple):
    """The checkpoint that a run starts from, without its weights.

    Attributes:
        name: As the user gave it, while `source` is what `from_pretrained` takes.
        hub_id: Its own, or that of the model that it was trained from.
        renamed: If `config` has other classes than the weights, the new name of each stored output, or an empty one.
    """

    name: str
    source: str
    hub_id: str | None
    config: PreTrainedConfig
    processor: Any
    usage: Usage
    renamed: tuple[str, ...] = ()


class Task(Scoring, ABC):
    """Stateless. A processor is the task's tokenizer or feature extractor."""

    model_class: type[HeadedModel]
    stock_class: Any
    problem_type: str = SINGLE_LABEL
    #: How a trained model keeps the labels that new rows lack: by `FeatureReplay`, or else by `with_pseudo_labels`.
    replays_features = True

    @abstractmethod
    def supports_config(self, config: PreTrainedConfig) -> bool:
        """Whether a model with this config, ours or stock, does this task."""

    def outputs(self, examples: Examples) -> list[str]:
        """The names of the outputs that a model needs for these training rows."""
        return examples.labels

    def check_trainable(self, examples: Examples) -> None:
        present = sorted({name for row in examples.rows for name in self.reader.classes_of(row)})
        if len(present) < 2:
            raise AdaptError(
                f"{examples.source} has only one class ({', '.join(present)}), and training needs two or more. "
                "Add rows of another class, or name the right column with --label-column. To add this class to a "
                "trained --model, give --add-classes."
            )

    @abstractmethod
    def load_processor(self, model: str, config: PreTrainedConfig) -> Any: ...

    def configure(
        self, base: Base, examples: Examples, options: RunOptions, head: dict[str, Any] | None
    ) -> tuple[Base, dict[str, Any]]:
        """The base with the processor for these rows, and the config fields that go with it.

        Args:
            head: A new head's fields, which the result includes. Empty for a stock head, `None` for a trained one.
        """
        if options.prompt is not None:
            raise UnusedOption("A prompt goes before a text or a pair, and these rows are neither.", ["prompt"])
        if head and head.get("pooling") == "aligned":
            raise AdaptError(NEEDS_PAIRS)
        return base, head or {}

    def new_config(self, base: Base, fields: dict[str, Any], stock: bool = False) -> PreTrainedConfig:
        """For the base's encoder under a new head."""
        encoder, fields = copy.deepcopy(encoder_config(base.config)), {**fields, "problem_type": self.problem_type}
        vars(encoder).pop("adapt_hf", None)
        encoder.name_or_path = ""
        if not stock:
            return self.model_class.config_class(encoder_config=encoder, **fields)
        encoder.update(fields)
        return encoder

    def with_pseudo_labels(
        self, examples: Examples, kept: Sequence[str], model: PreTrainedModel, processor: Any
    ) -> Examples:
        """The rows, also labelled by the trained `model` wherever it finds one of its `kept` labels."""
        raise NotImplementedError

    def cut_rows(self, examples: Examples, processor: Any) -> list[str]:
        """The places of the rows whose end is not read."""
        return []

    def prepare(self, model: PreTrainedModel, processor: Any, examples: Examples) -> Any:
        """Fit a model that was just built, and its processor, to each other and the rows. Returns the processor."""
        return processor

    def export_settings(self, processor: Any, config: PreTrainedConfig) -> dict[str, Any]:
        """What an export needs to tokenize and answer as this task does."""
        return {}

    def further_inputs(self, model: PreTrainedModel, processor: Any) -> list[str]:
        """The model's inputs beside the token ids and their mask."""
        return []

    def freeze(self, model: PreTrainedModel, part: str) -> None:
        if part == "encoder":
            for module in (model.base_model, *getattr(model, "dense", ())):
                module.requires_grad_(False)
        elif part == "embeddings":
            model.get_input_embeddings().requires_grad_(False)
        elif part != "none":
            freeze_layers(model, int(part))

    @abstractmethod
    def encode(self, examples: Examples, processor: Any, config: PreTrainedConfig) -> Dataset:
        """The model's inputs, with `labels` if the rows are labelled."""

    def encode_training(
        self, examples: Examples, processor: Any, model: PreTrainedModel, mixed: bool = False
    ) -> Dataset:
        """The same for the training rows, once the model is built and frozen. They may be `mixed` by a mixup."""
        return self.encode(examples, processor, model.config)

    def with_features(self, examples: Examples, dataset: Any) -> Examples:
        """The rows, with whatever of their training `dataset` would spare a second run of the same plan some work."""
        return examples

    @abstractmethod
    def collator(self, processor: Any) -> Callable[[list[Any]], Any]: ...

    @abstractmethod
    def embed(self, model: PreTrainedModel, processor: Any, examples: Examples) -> torch.Tensor:
        """The features that the head scores, in order and on the CPU: a vector for each row, or each word to tag."""

    @abstractmethod
    def predict(self, model: PreTrainedModel, processor: Any, examples: Examples) -> list[Prediction]:
        """One prediction a row, in order, as `adapt-hf predict` prints it (without `input`)."""

    @abstractmethod
    def compute_metrics(self, prediction: EvalPrediction, config: PreTrainedConfig) -> dict[str, Any]:
        """Scores from a trainer's logits and labels, for evaluation during training."""


class RowTask(Task):
    """One answer a row. It is a class, unless a subclass overrides `problem_type`, `targets` and `label_of`."""

    prediction_batch_size = 32

    def targets(self, examples: Examples, config: PreTrainedConfig) -> list[Any]:
        """The rows' labels as the model's loss takes them."""
        index = {name: position for position, name in enumerate(names_of(config))}
        return [index[label] for label in examples.column("label")]

    def label_of(self, target: Any, names: list[str]) -> Any:
        """The inverse of `targets`, for one row."""
        return names[target]

    @abstractmethod
    def forward(self, model: PreTrainedModel, processor: Any, examples: Examples) -> Iterator[tuple[Any, Any]]:
        """The indices of each batch's rows, and the model's output for them."""

    @torch.inference_mode()
    def predict(self, model: PreTrainedModel, processor: Any, examples: Examples) -> list[Prediction]:
        names, thresholds = names_of(model.config), getattr(model.config, "label_thresholds", None)
        answers: dict[int, Prediction] = {}
        for indices, output in self.forward(model, processor, examples):
            own = {name: output[name].float().cpu().numpy() for name in ("logits", "familiarity") if name in output}
            found = row_answers(own["logits"], names, self.problem_type, own.get("familiarity"), thresholds)
            answers.update(zip(indices, found, strict=True))
        return [answers[index] for index in range(len(examples))]

    def compute_metrics(self, prediction: EvalPrediction, config: PreTrainedConfig) -> dict[str, Any]:
        names = names_of(config)
        rows = [{"label": self.label_of(target, names)} for target in prediction.label_ids]
        return Scorecard(names).add(rows, row_answers(prediction.predictions, names, self.problem_type)).scores()
