"""The interface behind which each task keeps all that is particular to it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from datasets import Dataset
from transformers import EvalPrediction, PreTrainedConfig, PreTrainedModel

from ..data.audit import looks_english
from ..data.examples import Examples
from ..data.labels import match_labels
from ..data.table import DataOptions, Table
from ..errors import AdaptError
from ..models.losses import SINGLE_LABEL
from ..models.modeling_base import HeadedModel
from .judging import Call, Headline, Judgement

Prediction = dict[str, Any]
BATCH_SIZE = 16
AUTO_HEAD = "adapt-vib"


@dataclass
class Recipe:
    """A task's defaults for one run. The user's options override them.

    Attributes:
        training: Fields of the trainer's arguments.
        config: Fields of our model's config.
        freeze: What `Task.freeze` keeps fixed.
        extras: The fields of `ExtraOptions` that this run can take, and whether each is on.
        tunes_probe: Whether the probe's head only starts the run, which then trains the encoder too.
    """

    training: dict[str, Any]
    config: dict[str, Any] = field(default_factory=dict)
    freeze: str = "none"
    extras: dict[str, bool] = field(default_factory=dict)
    tunes_probe: bool = False


class Task(ABC):
    """Stateless. A processor is the task's tokenizer or feature extractor."""

    #: The name that a saved model records, and the values of `--task` that select the task.
    name: str
    choices: tuple[str, ...]
    model_class: type[HeadedModel]
    stock_class: Any
    problem_type: str = SINGLE_LABEL
    headline = Headline("accuracy", "accuracy")

    @abstractmethod
    def recognises(self, table: Table, options: DataOptions) -> bool:
        """Whether labelled rows are this task's, when the user has not said."""

    @abstractmethod
    def made(self, config: PreTrainedConfig) -> bool:
        """Whether a model with this config, ours or stock, does this task."""

    @abstractmethod
    def read(self, table: Table, options: DataOptions, labelled: bool = True) -> Examples:
        """Checked rows. Unlabelled ones are for prediction: all are kept, in order."""

    def kind(self, examples: Examples) -> str:
        """The task as `inspect` reports it."""
        return self.name

    def classes_of(self, row: dict[str, Any]) -> list[str]:
        """A row's classes, once for each time they occur in it. Counts, shots and held-out shares follow these."""
        return [row["label"]]

    def outputs(self, examples: Examples) -> list[str]:
        """The names of the outputs that a model needs for these training rows."""
        return examples.labels

    def check_trainable(self, examples: Examples) -> None:
        present = sorted({name for row in examples.rows for name in self.classes_of(row)})
        if len(present) < 2:
            raise AdaptError(
                f"{examples.source} has only one class ({', '.join(present)}), and training needs two or more. "
                "Add rows of another class, or name the right column with --label-column."
            )

    def conform(self, examples: Examples, outputs: list[str]) -> Examples:
        """Labelled rows in the terms of a model with these outputs; refuses labels that it does not know."""
        return match_labels(examples, outputs)

    @abstractmethod
    def default_model(self, examples: Examples) -> str:
        """The encoder to use when the user names none."""

    @abstractmethod
    def load_processor(self, model: str, config: PreTrainedConfig, max_length: int | None = None) -> Any:
        """The processor of `model`, whose encoder has `config`. A length limit is saved with it."""

    def prepare(self, model: PreTrainedModel, processor: Any, examples: Examples) -> Any:
        """Fit a model that was just built, and its processor, to each other and the rows. Returns the processor."""
        return processor

    def language(self, examples: Examples) -> list[str]:
        """The rows' language for the card, where it can be told."""
        texts = [row.get("text") or " ".join(row.get("tokens", ())) for row in examples.rows]
        return ["en"] if looks_english(texts) else []

    def warnings(self, examples: Examples, processor: Any, model: str) -> list[str]:
        """What the user should know about this encoder on these rows."""
        return []

    def auto_head(self, examples: Examples, encoder: PreTrainedConfig) -> str:
        """The head behind `auto`, unless a mixup or an option of the head calls for `AUTO_HEAD`."""
        return AUTO_HEAD

    def name_rows(self, examples: Examples) -> Examples | None:
        """The labels' names as training rows, if they say anything."""
        return None

    def recipe(self, examples: Examples, encoder: PreTrainedConfig, head: str, auto: bool) -> Recipe:
        """Defaults for a `head` (`stock` or a `head_type`); `auto` is free to differ from the method that it names."""
        epoch = math.ceil(len(examples) / BATCH_SIZE)
        return Recipe(
            {
                # A probe starts at its fit, so one pass is enough.
                "max_steps": epoch if head == "linear" else max(60, 4 * epoch),
                "per_device_train_batch_size": BATCH_SIZE,
                "per_device_eval_batch_size": 2 * BATCH_SIZE,
                "learning_rate": 1e-4 * min(1, 384 / encoder.hidden_size),
                "head_learning_rate": 1e-3,
                "warmup_steps": 0.1,
            }
        )

    def freeze(self, model: PreTrainedModel, part: str) -> None:
        if part == "encoder":
            model.base_model.requires_grad_(False)
        elif part == "embeddings":
            model.get_input_embeddings().requires_grad_(False)
        elif part != "none":
            raise AdaptError(f"freeze is {part!r}; choose none, embeddings or encoder.")

    @abstractmethod
    def encode(self, examples: Examples, processor: Any, config: PreTrainedConfig) -> Dataset:
        """The model's inputs, with `labels` if the rows are labelled."""

    def encode_training(self, examples: Examples, processor: Any, model: PreTrainedModel) -> Dataset:
        """The same for the training rows, once the model is built and frozen."""
        return self.encode(examples, processor, model.config)

    @abstractmethod
    def collator(self, processor: Any) -> Callable[[list[Any]], Any]: ...

    @abstractmethod
    def predict(self, model: PreTrainedModel, processor: Any, examples: Examples) -> list[Prediction]:
        """One prediction a row, in order, as `adapt-hf predict` prints it (without `input`)."""

    @abstractmethod
    def metric(self) -> Any:
        """A new `OfflineMetric`. Import it here: `evaluate` is slow to load, and `predict` does not need it."""

    @abstractmethod
    def evaluate(self, model: PreTrainedModel, processor: Any, examples: Examples, metric: Any) -> dict[str, Any]:
        """Add the rows to `metric`, for the scores that `adapt-hf evaluate --json` prints (without `rows`)."""

    def judge(self, row: dict[str, Any], prediction: Prediction) -> Judgement:
        """A labelled row's part in the `headline` score."""
        call = Call(row["label"], prediction["label"], prediction["score"])
        return Judgement(int(call.truth == call.predicted), 1, [call])

    @abstractmethod
    def compute_metrics(self, prediction: EvalPrediction, config: PreTrainedConfig) -> dict[str, Any]:
        """Scores from a trainer's logits and labels, for evaluation during training."""
