"""All the training that a plan asks for: with unlabelled rows, a teacher and then its student."""

import random
from dataclasses import replace

import numpy as np

from ...console import notice
from ...data.examples import Examples
from ...data.sampling import sample_rows
from ...errors import AdaptError
from ...models.losses import MULTI_LABEL
from ...recipes.distillation import TEACHER_EPOCHS, labelled_repeats
from ...recipes.plan import Distillation, Plan
from ..calibrating.calibration import calibrate
from ..calibrating.logits import logits_and_distances, rescale
from ..calibrating.student import MEASURED_ROWS, calibrate_student, match_thresholds, set_familiarity
from ..predicting.predictor import Predictor, load
from ..training import Run, TrainHooks, train
from .teacher import Teacher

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
    teacher = Teacher(model := teacher_model(plan, distillation, rows, hooks), plan.labels)
    pseudo_labelled = word_dropout(teacher.pseudo_label(pool, config.kept_share), config.word_dropout, plan.seed)
    all_rows = joined(plan, rows, pseudo_labelled)
    sets_thresholds = plan.calibrates and plan.task.problem_type == MULTI_LABEL
    sample = teacher.pseudo_label(sample_rows(pool, MEASURED_ROWS, 0)) if sets_thresholds else None
    weights = model.model.state_dict() if config.warm_start else None
    del teacher, model  # or it would stay in memory beside the student

    student = replace(plan, training=distillation.training, names=plan.names and plan.names.repeated(TEACHER_EPOCHS))
    run = train(student, all_rows, hooks, weights)
    if plan.record.rows:
        calibrate_student(plan, distillation, rows, run, hooks)
    if distillation.held_out_pool:
        set_familiarity(run, distillation.held_out_pool)
    lift_rowless(plan, all_rows, run)
    if sample:
        match_thresholds(plan, run, sample)
    return run


def teacher_model(plan: Plan, distillation: Distillation, rows: Examples, hooks: TrainHooks) -> Predictor:
    if not isinstance(own := distillation.teacher, Plan):
        return load(own)
    if hooks.train_teacher:
        model = hooks.train_teacher(own)
    else:
        model = train_as_planned(own, rows, TrainHooks(description="Teacher"))
    if not plan.record.rows:
        centre_on(distillation.pool, model)
    return model


def word_dropout(rows: Examples, share: float, seed: int) -> Examples:
    """Only for single texts, since a missing word may change how a pair is related, or what is an entity."""
    if not (rows and share) or rows.kind != "text":
        return rows
    rng = random.Random(seed)
    texts = [" ".join(word for word in text.split() if rng.random() > share) or text for text in rows.texts]
    return replace(rows, rows=[row | {"text": text} for row, text in zip(rows.rows, texts, strict=True)])


def joined(plan: Plan, rows: Examples, taught: Examples) -> Examples:
    """The labelled rows, repeated, and then those that the teacher labelled."""
    if not taught:
        raise AdaptError(f"The teacher gave none of these labels to any row of {taught.source}. Give another teacher.")
    if plan.record.rows and len(taught) < len(rows):
        notice(f"{taught.source} adds fewer rows than are labelled already, so expect little from it.")
    rows = plan.task.conform(rows, list(plan.outputs)).repeated(labelled_repeats(len(rows), len(taught)))
    return replace(
        rows,
        rows=rows.rows + taught.rows,
        places=rows.places + taught.places,
        originals=rows.originals + taught.originals,
    )


def centre_on(pool: Examples, teacher: Predictor) -> None:
    """For a teacher from names alone: subtract each class's mean logit, as some names lie near to any text at all."""
    logits, _ = logits_and_distances(teacher, sample_rows(pool, MEASURED_ROWS, 0))
    rescale(teacher, 1.0, -logits.mean(0))


def lift_rowless(plan: Plan, rows: Examples, run: Run) -> None:
    """Raise the bias of each listed class that has no rows, or it would be predicted only for its own name."""
    if not (plan.rowless and plan.head.get("head_type") in ("prototype", "linear")):
        return
    present = {name for row in rows.rows for name in plan.task.reader.classes_of(row)}
    lacking = np.array([name in plan.rowless and name not in present for name in plan.outputs])
    logits, _ = logits_and_distances(run, sample_rows(rows, MEASURED_ROWS, 0))
    gaps = (0 if plan.task.problem_type == MULTI_LABEL else logits.max(1, keepdims=True)) - logits
    rescale(run, 1.0, ROWLESS_LIFT * gaps.mean(0) * lacking)
