"""A trained model that answers under the names of `--rename-labels`."""

from collections import defaultdict
from dataclasses import dataclass, replace

from ...data.examples import Examples
from ...data.renaming import ModelRenames
from ...errors import AdaptError
from ...runtime.answers import Prediction
from ...storage.record import Record
from .base import BasePredictor


@dataclass
class RenamedPredictor(BasePredictor):
    own: BasePredictor
    change: ModelRenames

    def __post_init__(self) -> None:
        self.task, self.processor = self.own.task, self.own.processor
        if not self.change.classes:
            raise AdaptError("--rename-labels drops every class of the model. Keep some.")

    @property
    def record(self) -> Record | None:
        return self.own.record and self.own.record.after(self.change)

    @property
    def outputs(self) -> list[str]:
        return list(dict.fromkeys(filter(None, self.task.renamed_outputs(self.own.outputs, self.change.of_classes))))

    def cut_rows(self, examples: Examples) -> list[str]:
        return self.own.cut_rows(examples)

    def answer(self, examples: Examples) -> list[Prediction]:
        inputs = [{name: row[name] for name in row if name != "label"} for row in examples.rows]
        return list(map(self._renamed, self.own.answer(replace(examples, rows=inputs))))

    def _renamed(self, answer: Prediction) -> Prediction:
        """A merged class has the sum of its parts' probabilities or, if a row may have several labels, the highest."""
        renames = self.change.of_classes
        if "entities" in answer:
            entities = (one | {"label": renames.name(one["label"])} for one in answer["entities"])
            return answer | {"entities": [one for one in entities if one["label"]]}
        parts = defaultdict(list)
        for name, chance in answer["scores"].items():
            parts[renames.name(name)].append(chance)
        parts.pop("", None)
        if "labels" in answer:
            scores = {name: max(own) for name, own in parts.items()}
            return answer | {"labels": renames.names(answer["labels"]), "scores": scores}
        total = sum(map(sum, parts.values())) or 1
        scores = {name: sum(own) / total for name, own in parts.items()}
        return answer | {"label": max(scores, key=scores.__getitem__), "score": max(scores.values()), "scores": scores}
