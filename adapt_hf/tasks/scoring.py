"""How each task's answers are held against its labels. It needs no model, so exports are scored without torch."""

from collections import Counter
from collections.abc import Sequence

from ..console import notice
from ..data import readers
from ..data.cells import quoted
from ..data.entities.rows import with_types
from ..data.examples import Examples
from ..data.matching import match_labels
from ..data.renaming import Renames
from ..data.spelling import label_key
from ..errors import AdaptError, listed
from ..runtime.entities import Decoder
from ..scoring.judging import ACCURACY, ENTITY_F1, MEAN_ERROR, MICRO_F1


class Scoring:
    """Of one class a text, unless a subclass says otherwise."""

    reader = readers.TEXT
    headline = ACCURACY

    def labels(self, outputs: Sequence[str]) -> list[str]:
        """The classes or entity types of a model with these outputs."""
        return list(outputs)

    def renamed_outputs(self, outputs: Sequence[str], renames: Renames) -> list[str]:
        """Each output's new name, which is empty if its class is dropped."""
        return list(map(renames.name, outputs))

    def conform(self, examples: Examples, outputs: list[str]) -> Examples:
        """Labelled rows in the terms of a model with these outputs; refuses labels that it does not know."""
        return match_labels(examples, outputs)


class SpeechScoring(Scoring):
    reader = readers.SPEECH


class MultiLabelScoring(Scoring):
    reader = readers.MULTILABEL
    headline = MICRO_F1


class RegressionScoring(Scoring):
    reader = readers.REGRESSION
    headline = MEAN_ERROR

    def labels(self, outputs: Sequence[str]) -> list[str]:
        return []

    def conform(self, examples: Examples, outputs: list[str]) -> Examples:
        return examples


class EntityScoring(Scoring):
    reader = readers.TAGGING
    headline = ENTITY_F1

    def labels(self, outputs: Sequence[str]) -> list[str]:
        return Decoder(outputs).types

    def renamed_outputs(self, outputs: Sequence[str], renames: Renames) -> list[str]:
        return [renames.tag(tag) if not tag[2:] or renames.name(tag[2:]) else "" for tag in outputs]

    def conform(self, examples: Examples, outputs: list[str]) -> Examples:
        """A small training set often lacks a rare type, so an unknown one is scored and reported, not refused."""
        types = self.labels(outputs)
        known = {label_key(name): name for name in types}
        counts = Counter(name for row in examples.rows for name in self.reader.classes_of(row))
        unknown = [f"{quoted(name)} ({count})" for name, count in counts.items() if label_key(name) not in known]
        if unknown and len(unknown) == len(counts):
            raise AdaptError(
                f"{examples.source} has only entity types unknown to the model: {listed(unknown)}. "
                f"The known types are {listed(types, 20)}. Rename them, or train with such entities."
            )
        if unknown:
            notice(
                f"{examples.source} has entity types unknown to the model, which count as missed: {listed(unknown)}."
            )
        return with_types(examples, {name: known.get(label_key(name), name) for name in counts if name not in types})


SCORINGS = {
    kind.reader.name: kind() for kind in (Scoring, SpeechScoring, MultiLabelScoring, RegressionScoring, EntityScoring)
}
