"""All the training that a plan asks for: with unlabelled rows, a teacher and then its student."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..console import notice
from ..data.examples import Examples
from ..data.sampling import sample_rows
from ..errors import AdaptError
from ..models.losses import MULTI_LABEL
from ..recipes.plan import Plan
from ..recipes.student import repeats_of, thinned
from .calibrating.calibration import (
    MEASURED_ROWS,
    calibrate,
    logits_and_distances,
    match_thresholds,
    rescale,
    set_familiarity,
)
from .pool_labels import label_pool
from .predictor import Predictor, load
from .training import Oversight, Run, train

# A class that has only its name lies far from all real rows. This share of its usual gap to the answer is made up.
NAME_LIFT = 0.55


def train_as_planned(
    plan: Plan, rows: Examples, oversight: Oversight | None = None, teach: Callable[[Plan], Predictor] | None = None
) -> Run:
    """`rows` are the really labelled ones, and calibration rests on them alone.

    Args:
        teach: Trains the teacher by its plan, for a caller that keeps it on the disk.
    """
    oversight, seen, own, weights, answered = oversight or Oversight(), rows, plan, None, None
    if teaching := plan.teaching:
        quiet = Oversight({"disable_tqdm": bool(oversight.arguments.get("disable_tqdm"))}, description="Teacher")
        teach = teach or (lambda teacher: train_as_planned(teacher, rows, quiet))
        teacher = teach(teaching.teacher) if isinstance(teaching.teacher, Plan) else load(teaching.teacher)
        if isinstance(teaching.teacher, Plan) and not plan.record.rows:
            centre_on(teaching.pool, teacher)
        taught = label_pool(teacher, teaching.pool, plan.labels(rows), teaching.lesson.kept_share)
        seen = joined(plan, rows, thinned(taught, teaching.lesson.dropped_words, plan.seed))
        own = replace(plan, training=teaching.training, names=teaching.names)
        if plan.calibrates and plan.task.problem_type == MULTI_LABEL:
            answered = label_pool(teacher, sample_rows(teaching.pool, MEASURED_ROWS, 0), plan.labels(rows), 1)
        weights = teacher.model.state_dict() if teaching.lesson.warm else None
        del teacher
    run = train(own, seen, oversight, weights)
    if plan.record.rows:
        calibrate(plan, rows, run, oversight)
    if teaching and teaching.spared:
        set_familiarity(run, teaching.spared)
    lift_named(plan, seen, run)
    if answered:
        match_thresholds(plan, run, answered)
    return run


def joined(plan: Plan, rows: Examples, taught: Examples) -> Examples:
    if not taught:
        raise AdaptError(f"The teacher gave none of these labels to any row of {taught.source}. Give another teacher.")
    if plan.record.rows and len(taught) < len(rows):
        notice(f"{taught.source} adds fewer rows than are labelled already, so expect little from it.")
    rows = plan.task.conform(rows, list(plan.outputs)).repeated(repeats_of(len(rows), len(taught)))
    return replace(
        rows,
        rows=rows.rows + taught.rows,
        places=rows.places + taught.places,
        originals=rows.originals + taught.originals,
    )


def centre_on(pool: Examples, teacher: Predictor) -> None:
    """Some names lie nearer than others to any text at all. Take that head start away."""
    logits, _ = logits_and_distances(teacher, sample_rows(pool, MEASURED_ROWS, 0))
    rescale(teacher, 1.0, -logits.mean(0))


def lift_named(plan: Plan, rows: Examples, run: Run) -> None:
    """Give a listed class with no rows its chance. Otherwise it would answer only to its own name."""
    if not (plan.rowless and plan.head.get("head_type") in ("prototype", "linear")):
        return
    present = {name for row in rows.rows for name in plan.task.reader.classes_of(row)}
    lacking = np.array([name in plan.rowless and name not in present for name in plan.outputs])
    logits, _ = logits_and_distances(run, sample_rows(rows, MEASURED_ROWS, 0))
    gaps = (0 if plan.task.problem_type == MULTI_LABEL else logits.max(1, keepdims=True)) - logits
    rescale(run, 1.0, NAME_LIFT * gaps.mean(0) * lacking)
