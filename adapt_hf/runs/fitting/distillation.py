"""All the training that a plan asks for: with unlabelled rows, a teacher and then its student."""

import random
from dataclasses import replace

import numpy as np

from ...console import notice
from ...data.examples import Examples
from ...data.sampling import sample_rows
from ...errors import AdaptError
from ...models.configuration_adapt import is_tiny
from ...models.losses import MULTI_LABEL
from ...recipes.distillation import POOL_SETTINGS, TEACHER_EPOCHS, labelled_repeats
from ...recipes.plan import Distillation, Plan
from ...scoring.judging import ACCURACY
from ..calibrating.calibration import calibrate
from ..calibrating.logits import logits_and_distances, rescale
from ..calibrating.student import MEASURED_ROWS, calibrate_student, match_biases, match_thresholds, set_familiarity
from ..predicting.predictor import Predictor
from ..training import Run, TrainHooks, train
from .teacher import Teacher, examined_teacher, pseudo_label
from .tiny import distil_tiny

# A class that was trained on its name alone has low logits for all real rows. Its bias gains this share of the mean gap
# between its logit and the top one.
ROWLESS_LIFT = 0.55


def train_as_planned(plan: Plan, rows: Examples, hooks: TrainHooks | None = None) -> Run:
    """`rows` are those that a person labelled. Calibration rests on them alone."""
    hooks = hooks or TrainHooks()
    if plan.distillation:
        return distil(plan, plan.distillation, rows, hooks)
    run = train(plan, rows, hooks)
    if plan.record.rows:
        calibrate(plan, rows, run, hooks)
    lift_rowless(plan, rows, run)
    return run


def distil(plan: Plan, distillation: Distillation, rows: Examples, hooks: TrainHooks) -> Run:
    pool, config = distillation.pool, distillation.config
    if not config.epochs:
        return without_pool(plan, train_as_planned(replace(plan, distillation=None), rows, hooks))
    teacher = teacher_for(plan, distillation, rows, hooks)
    if is_tiny(plan.base.config):
        return distil_tiny(plan, distillation, rows, hooks, teacher, expected_accuracy)
    all_failed = (distillation.others or config.second_opinion) and not teacher.others
    answers = [] if all_failed else teacher.answer(pool)
    if not any(answers):
        if not teacher.own:
            raise AdaptError(
                f"The teacher gave none of these labels to any row of {pool.source}. Give another teacher."
            )
        notice(f"No teacher is of use, so {pool.source} is not used. The model is that of the labelled rows alone.")
        return without_pool(plan, teacher.own)
    taught = word_dropout(pseudo_label(pool, answers, config.kept_share), config.word_dropout, plan.seed)
    all_rows = joined(plan, rows, taught)
    record = replace(plan.record, teachers=teacher.records(), model_labelled_rows=len(taught))
    weights = teacher.own.model.state_dict() if teacher.own and config.warm_start else None
    estimate, accuracy = teacher.own.estimate if teacher.own else {}, expected_accuracy(teacher)
    del teacher  # or it would stay in memory beside the student

    names = plan.names and plan.names.repeated(TEACHER_EPOCHS)
    run = train(replace(plan, training=distillation.training, names=names, record=record), all_rows, hooks, weights)
    run.estimate = estimate
    answered = sample_rows(pseudo_label(pool, answers), MEASURED_ROWS, 0)
    if config.word_dropout and pool.kind == "text" and plan.task.headline == ACCURACY and has_biases(plan):
        match_biases(plan, run, answered)
    if plan.record.rows:
        calibrate_student(plan, distillation, rows, run, hooks, accuracy)
    if distillation.held_out_pool:
        set_familiarity(run, distillation.held_out_pool)
    lift_rowless(plan, all_rows, run)
    if plan.calibrates and plan.task.problem_type == MULTI_LABEL:
        match_thresholds(plan, run, answered)
    return run


def teacher_for(plan: Plan, distillation: Distillation, rows: Examples, hooks: TrainHooks) -> Teacher:
    """Trains our own model and any encoder among the teachers, and holds the exam."""

    def trained(own: Plan) -> Run:
        if hooks.train_teacher:
            run = hooks.train_teacher(own)
        else:
            run = train_as_planned(own, rows, TrainHooks(description="Teacher"))
        assert isinstance(run, Run)
        if not plan.record.rows:
            centre_on(distillation.pool, run)
        return run

    return examined_teacher(plan, distillation, rows, trained)


def expected_accuracy(teacher: Teacher) -> float | None:
    """A student's, by people's labels alone: between our calibrated model's mean confidence and the best exam."""
    if not (teacher.own and teacher.own.estimate and (own := teacher.own_confidence)):
        return None
    return (own + max([own, *(one.grade.score for one in teacher.others if one.grade)])) / 2


def without_pool(plan: Plan, run: Run) -> Run:
    """The run, with a record that claims no unlabelled rows."""
    settings = {name: value for name, value in plan.record.settings.items() if name not in POOL_SETTINGS}
    replace(plan.record, settings=settings).store(run.model.config)
    return run


def word_dropout(rows: Examples, share: float, seed: int) -> Examples:
    """Only for single texts, since a missing word may change how a pair is related, or what is an entity."""
    if not (rows and share) or rows.kind != "text":
        return rows
    rng = random.Random(seed)
    texts = [" ".join(word for word in text.split() if rng.random() > share) or text for text in rows.texts]
    return replace(rows, rows=[row | {"text": text} for row, text in zip(rows.rows, texts, strict=True)])


def joined(plan: Plan, rows: Examples, taught: Examples) -> Examples:
    """The labelled rows, repeated, and then those that the teacher labelled."""
    # A name is a fair example of a text, but not of a pair or a sentence with entities.
    repeats = labelled_repeats(len(rows), len(taught)) if plan.record.rows or rows.kind == "text" else 1
    return plan.task.conform(rows, list(plan.outputs)).repeated(repeats).followed_by(taught)


def centre_on(pool: Examples, teacher: Predictor) -> None:
    """For a teacher from names alone: subtract each class's mean logit, as some names lie near to any text at all."""
    logits, _ = logits_and_distances(teacher, sample_rows(pool, MEASURED_ROWS, 0))
    rescale(teacher, 1.0, -logits.mean(0))


def has_biases(plan: Plan) -> bool:
    """Whether its head can be rescaled."""
    return plan.head.get("head_type") in ("prototype", "linear")


def lift_rowless(plan: Plan, rows: Examples, run: Run) -> None:
    """Raise the bias of each listed class that has no rows, or it would be predicted only for its own name."""
    if not (plan.rowless and has_biases(plan)):
        return
    present = {name for row in rows.rows for name in plan.task.reader.classes_of(row)}
    lacking = np.array([name in plan.rowless and name not in present for name in plan.outputs])
    logits, _ = logits_and_distances(run, sample_rows(rows, MEASURED_ROWS, 0))
    gaps = (0 if plan.task.problem_type == MULTI_LABEL else logits.max(1, keepdims=True)) - logits
    rescale(run, 1.0, ROWLESS_LIFT * gaps.mean(0) * lacking)
