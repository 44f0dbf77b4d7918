"""A tiny model learns its teacher's probabilities for the pool, and is then compared with that teacher."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean

from ...console import notice
from ...data.examples import Examples
from ...errors import AdaptError
from ...models.losses import MULTI_LABEL
from ...recipes.distillation import TEACHER_EPOCHS, labelled_repeats
from ...recipes.plan import Distillation, Plan
from ...runtime.answers import Prediction
from ...tasks.text import SOFT_LABEL
from ..calibrating.student import match_confidence, match_thresholds, set_familiarity
from ..training import Run, TrainHooks, train
from .teacher import Teacher, pseudo_label

Answers = Sequence[Prediction | None]


def distil_tiny(
    plan: Plan,
    distillation: Distillation,
    rows: Examples,
    hooks: TrainHooks,
    teacher: Teacher,
    accuracy: Callable[[Teacher], float | None],
) -> Run:
    """`accuracy` gives what people's labels lead us to expect of the teacher, once it has answered."""
    pool, held = distillation.pool, distillation.held_out_pool
    if not (teacher.own or teacher.others):
        raise AdaptError("No teacher passed its exam. Give another --teacher, or none to learn from the default model.")
    teacher.own_fills_gaps = True
    every, teacher_speed = timed(teacher.answer, pool.followed_by(held))
    answers, on_held = every[: len(pool)], every[len(pool) :]
    taught = with_soft_labels(pool, answers, plan.outputs)
    if not taught:
        raise AdaptError(f"The teacher gave none of these labels to any row of {pool.source}. Give another teacher.")
    labelled = plan.task.conform(rows, list(plan.outputs)).repeated(labelled_repeats(len(rows), len(taught)))
    names = [plan.names.repeated(TEACHER_EPOCHS)] if plan.names else []
    record = replace(plan.record, teachers=teacher.records(), model_labelled_rows=len(taught))
    training = dict(distillation.training)
    if teacher.own:  # its probabilities are weighted already
        training.pop("class_weights", None)
    elif plan.calibrates:
        notice("The tiny model learns its teacher's probabilities, and is not calibrated on your labels.")
        record.settings = record.settings | {"calibrate": False}
    student = replace(plan, training=training, names=None, record=record)
    run = train(student, labelled.followed_by(taught, *names), hooks)

    multilabel = plan.task.problem_type == MULTI_LABEL
    if multilabel:
        match_thresholds(plan, run, pseudo_label(pool, answers))
    elif held:
        set_familiarity(run, held)
    own_answers = run.answer(held) if held else []
    if not (pairs := [(own, theirs) for own, theirs in zip(own_answers, on_held, strict=True) if theirs]):
        notice(f"{pool.source} has too few rows to hold some out, and to measure familiarity or agreement on them.")
        return run
    if plan.calibrates and not multilabel and (expected := accuracy(teacher)):
        # The student is right as often as its teacher, less the probability that it loses by answering otherwise.
        lost = fmean(theirs["score"] - theirs["scores"][own["label"]] for own, theirs in pairs)
        match_confidence(run, held, expected - lost)
    agreement = {"share": fmean(labels_in(own) == labels_in(theirs) for own, theirs in pairs), "rows": len(pairs)}
    agreement |= {"rows_a_second": timed(run.answer, pool)[1], "teacher_rows_a_second": teacher_speed}
    replace(record, agreement=agreement).store(run.model.config)
    return run


def labels_in(answer: Prediction) -> set[str]:
    return set(answer["labels"]) if "labels" in answer else {answer["label"]}


def timed(answer: Callable[[Examples], Answers], rows: Examples) -> tuple[Answers, float]:
    """The answers, and how many came in a second."""
    start = time.perf_counter()
    return answer(rows), len(rows) / (time.perf_counter() - start)


def with_soft_labels(rows: Examples, answers: Answers, outputs: Sequence[str]) -> Examples:
    """Those that have an answer."""
    chances = ([answer["scores"][name] for name in outputs] for answer in answers if answer)
    rows = pseudo_label(rows, answers)
    return replace(rows, rows=[row | {SOFT_LABEL: own} for row, own in zip(rows.rows, chances, strict=True)])
