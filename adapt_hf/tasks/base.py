"""How a task's rows meet its model: encoded, answered and scored. `data.readers` reads them; `recipes` plans."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from datasets import Dataset
from transformers import EvalPrediction, PreTrainedConfig, PreTrainedModel

from ..data.examples import Examples
from ..errors import AdaptError
from ..models.losses import SINGLE_LABEL
from ..models.modeling_base import HeadedModel
from ..runtime.answers import Prediction as Prediction
from ..training.freezing import freeze_layers
from .scoring import Scoring


class Task(Scoring, ABC):
    """Stateless. A processor is the task's tokenizer or feature extractor."""

    model_class: type[HeadedModel]
    stock_class: Any
    problem_type: str = SINGLE_LABEL

    @abstractmethod
    def made(self, config: PreTrainedConfig) -> bool:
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

    def cut_rows(self, examples: Examples, processor: Any) -> list[str]:
        """The places of the rows whose end is not read."""
        return []

    def prepare(self, model: PreTrainedModel, processor: Any, examples: Examples) -> Any:
        """Fit a model that was just built, and its processor, to each other and the rows. Returns the processor."""
        return processor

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
    def predict(self, model: PreTrainedModel, processor: Any, examples: Examples) -> list[Prediction]:
        """One prediction a row, in order, as `adapt-hf predict` prints it (without `input`)."""

    @abstractmethod
    def compute_metrics(self, prediction: EvalPrediction, config: PreTrainedConfig) -> dict[str, Any]:
        """Scores from a trainer's logits and labels, for evaluation during training."""
