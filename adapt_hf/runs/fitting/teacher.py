"""`Teacher`: our own model and the teachers that passed their exam, as one source of labels for unlabelled rows."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from accelerate import PartialState

from ...data.examples import Examples
from ...recipes.distillation import row_keys
from ...recipes.plan import Distillation, Plan
from ...runtime.answers import Prediction
from ...scoring.judging import ACCURACY, MICRO_F1, Headline, tags_of
from ...storage.loading import encoder_config
from ..embedding import open_encoder
from ..machine import build_arguments
from ..predicting.distributed import SharedPredictor
from ..predicting.predictor import load
from ..teaching.asking import is_language_model
from ..teaching.exam import Answers, Grade, combined
from ..teaching.local import public_name
from ..teaching.prompt import Prompt
from ..teaching.teachers import Examined, language_teacher, model_teacher, passing
from ..training import Run

OWN_MODEL = "our own model"
# The second opinion is asked about this share of the pool, on which our own model is least sure, and so many at most.
DOUBTFUL_SHARE, MOST_DOUBTFUL = 0.5, 1_000


class PseudoLabel(NamedTuple):
    """A row's label or tags. Its `confidence` is only compared with those of the same `predicted` class."""

    fields: dict[str, Any]
    predicted: Hashable
    confidence: float


def pseudo_label_of(row: dict[str, Any], answer: Prediction) -> PseudoLabel:
    """Confidence is the margin, for classes."""
    if "value" in answer:
        return PseudoLabel({"label": answer["value"]}, None, 0)
    if "entities" in answer:
        found = answer["entities"]
        kind = min((one["label"] for one in found), default=None)
        return PseudoLabel({"tags": tags_of(row, found)}, kind, min((one["score"] for one in found), default=1))
    if "labels" in answer:
        labels = answer["labels"]
        given = [answer["scores"][name] for name in labels]
        others = [score for name, score in answer["scores"].items() if name not in labels]
        return PseudoLabel({"label": labels}, tuple(labels), min(given, default=1) - max(others, default=0))
    second, best = sorted(answer["scores"].values())[-2:]
    return PseudoLabel({"label": answer["label"]}, answer["label"], best - second)


def most_confident(labels: list[PseudoLabel | None], share: float) -> list[int]:
    """The same share of each class, so that the classes keep the shares that the teacher gave them."""
    by_class = defaultdict(list)
    for index, label in enumerate(labels):
        if label:
            by_class[label.predicted].append((-label.confidence, index))
    return sorted(index for own in by_class.values() for _, index in sorted(own)[: math.ceil(share * len(own))])


def pseudo_label(rows: Examples, answers: Answers, share: float = 1) -> Examples:
    """The most confident `share` of each predicted class, with the answers as labels."""
    found = [pseudo_label_of(row, answer) if answer else None for row, answer in zip(rows.rows, answers, strict=True)]
    labelled = [row | one.fields if one else row for row, one in zip(rows.rows, found, strict=True)]
    return replace(rows, rows=labelled).select(most_confident(found, share))


@dataclass
class Teacher:
    """
    Attributes:
        labels: The student's classes or entity types.
        own: The model of the labelled rows, or of the names, if one was trained.
        others: The teachers that passed.
        only_doubtful: Whether they are asked only about the rows that `own` is least sure of.
        own_fills_gaps: Whether a row that none of them answers keeps `own`'s answer.
        bf16: Whether `own` answers in that precision.
        answered: How many rows each has answered so far, by its name.
        own_confidence: The mean probability of `own`'s class on the latest rows, if it gives one.
    """

    labels: list[str]
    headline: Headline
    own: Run | None
    others: list[Examined]
    only_doubtful: bool = False
    own_fills_gaps: bool = False
    bf16: bool = False
    answered: Counter[str] = field(default_factory=Counter, init=False)
    own_confidence: float | None = field(default=None, init=False)

    def answer(self, rows: Examples) -> Answers:
        """Each row's probabilities or spans, as `predict` gives them or `None` for no answer, in every process."""
        if self.others and self.headline not in (ACCURACY, MICRO_F1):
            # Spans and numbers are not weighed: the teacher with the best exam gives them.
            sign = -1 if self.headline.is_error else 1
            return self._ask(max(self.others, key=lambda one: sign * one.grade.score if one.grade else -math.inf), rows)
        own = SharedPredictor(replace(self.own, bf16=self.bf16), PartialState()).answer(rows) if self.own else []
        if own:
            self.answered[OWN_MODEL] += len(rows)
            self.own_confidence = fmean(one["score"] for one in own) if self.headline == ACCURACY else None
        asked = doubtful(own) if self.only_doubtful else range(len(rows))
        ours = [own[index] for index in asked if own]
        opinions = [(self._ask(one, rows.select(asked), ours), one.grade) for one in self.others]
        if not opinions:
            return own
        if len(opinions) == 1 and not (self.own and self.own.record and self.own.record.rows):  # nothing to weigh by
            return opinions[0][0]
        thresholds = getattr(self.own.model.config, "label_thresholds", None) if self.own else None
        weighed = combined(ours, opinions, self.labels, self.headline == MICRO_F1, thresholds)
        found = dict(enumerate(own)) | dict(zip(asked, weighed, strict=True))
        gaps = own if own and self.own_fills_gaps else [None] * len(rows)
        return [found[index] or gap for index, gap in enumerate(gaps)]

    def _ask(self, teacher: Examined, rows: Examples, own: Sequence[Prediction] | None = None) -> Answers:
        answers = teacher.answer(rows, own)
        self.answered[teacher.name] += sum(answer is not None for answer in answers)
        return answers

    def records(self) -> list[dict[str, Any]]:
        """For `Record.teachers`."""
        grades = {one.name: one.grade for one in self.others if one.grade}
        exams = {
            name: {"name": self.headline.name, "value": one.score, "rows": one.rows} for name, one in grades.items()
        }
        return [
            {"name": None if name == OWN_MODEL else name, "rows": rows, "exam": exams.get(name)}
            for name, rows in self.answered.items()
        ]


def doubtful(answers: Sequence[Prediction]) -> list[int]:
    order = np.argsort([pseudo_label_of({}, answer).confidence for answer in answers], kind="stable")
    return sorted(order[: min(MOST_DOUBTFUL, math.ceil(DOUBTFUL_SHARE * len(order)))].tolist())


def examined_teacher(plan: Plan, distillation: Distillation, rows: Examples, train: Callable[[Plan], Run]) -> Teacher:
    """`train` trains a plan on the labelled `rows`. Language models go first, so that a wrong URL costs no training."""
    labels, headline = plan.labels, plan.task.headline
    labelled = plan.task.conform(rows, list(plan.outputs)) if plan.record.rows else None
    classes = {name: distillation.descriptions.get(name) for name in labels}
    prompt = Prompt(plan.task.reader.name, classes, distillation.instructions)
    scored = distillation.labelled_keys.difference(row_keys(rows))
    second_opinion = distillation.config.second_opinion
    # Reading the pool takes longer than training on it, so it is done in the precision of training.
    like = distillation.teacher or plan
    bf16 = build_arguments(like.method, like.training, encoder_config(like.base.config)).bf16
    with_names = second_opinion and not labelled
    frozen = replace(open_encoder(like.base.name, distillation.pool), bf16=bf16) if with_names else None
    teachers = [
        language_teacher(name, distillation.teacher_model, prompt, labelled, headline, scored, bf16, frozen)
        if is_language_model(name)
        else model_teacher(public_name(name), load(name), labels, labelled, plan.record.renamed)
        for name in [*distillation.others, second_opinion]
        if isinstance(name, str)
    ]
    for encoder in (one for one in distillation.others if isinstance(one, Plan)):
        run = train(encoder)
        graded = Grade(run.estimate["value"], run.estimate["rows"]) if run.estimate else None
        teachers.append(model_teacher(public_name(encoder.base.name), run, labels, None, {})._replace(grade=graded))
    own = train(distillation.teacher) if distillation.teacher else None
    passed = passing(teachers, headline, own.estimate if own else {}, headline in (ACCURACY, MICRO_F1))
    return Teacher(labels, headline, own, passed, only_doubtful=bool(second_opinion and labelled), bf16=bf16)
