"""The recipe for unlabelled rows: a teacher labels them, and a student trains on those and on the labelled ones."""

import math
import random
from dataclasses import replace
from statistics import fmean

from ..data.examples import Examples, input_keys
from ..models.losses import MULTI_LABEL
from ..scoring.judging import ACCURACY
from ..storage.identity import input_digests
from .encoders import DOCUMENT_CHARS
from .plan import Distillation, Plan, SelfTrainingConfig
from .planning import rows_per_step
from .request import Request

# A student with its teacher's encoder and inputs would only copy it. Word dropout makes it learn from the other words.
SELF_TAUGHT = SelfTrainingConfig(kept_share=0.7, word_dropout=0.25, epochs=1)
# A teacher that the user names knows more than the student, which does best to copy it.
COPYING = SelfTrainingConfig(kept_share=0.9, word_dropout=0, epochs=2)
# The labelled rows are repeated as often as the teacher saw them, or until they are this share of the student's rows.
TEACHER_EPOCHS, LABELLED_SHARE = 4, 0.2
# Larger batches even out the teacher's mistakes.
BATCH, BATCH_SIZE = "per_device_train_batch_size", 32
FEWEST_STEPS = 20
# The student's familiarity is measured on a held-out tenth of the pool, within these bounds.
FEWEST_HELD_OUT, MOST_HELD_OUT = 20, 200


def labelled_repeats(labelled: int, pseudo_labelled: int) -> int:
    return max(TEACHER_EPOCHS, round(LABELLED_SHARE / (1 - LABELLED_SHARE) * pseudo_labelled / labelled))


def held_out_indices(plan: Plan, pool: Examples) -> list[int]:
    """None unless the model gives a familiarity, as our heads do for one class a row."""
    count = min(MOST_HELD_OUT, len(pool) // 10)
    if not plan.head or plan.task.headline != ACCURACY or count < FEWEST_HELD_OUT:
        return []
    return sorted(random.Random(plan.seed).sample(range(len(pool)), count))


def with_pool(plan: Plan, rows: Examples, pool: Examples, request: Request, teacher: Plan | str) -> Plan:
    """`teacher` is a trained model, or the plan to train one by."""
    training, held, named = dict(plan.training), held_out_indices(plan, pool), request.pool.teacher
    # In one epoch, a fresh student would not learn the rare labels of multi-label rows.
    config = COPYING if named else SELF_TAUGHT._replace(warm_start=plan.task.problem_type == MULTI_LABEL)
    if BATCH not in request.training and pool.kind == "text" and fmean(map(len, pool.texts)) < DOCUMENT_CHARS:
        training[BATCH] = BATCH_SIZE
    if not request.sets_length:
        taught = math.ceil(config.kept_share * (len(pool) - len(held)))
        epoch = taught + labelled_repeats(len(rows), taught) * len(rows) + TEACHER_EPOCHS * len(plan.names or ())
        without_pool = training["max_steps"] * plan.training[BATCH] / training[BATCH]
        steps = config.epochs * epoch / rows_per_step(training)
        training["max_steps"] = math.ceil(max(FEWEST_STEPS, steps, without_pool))
    plan = plan.depending_on(
        [pool.rows, input_keys(pool)],
        input_digests(teacher=named),
        unlabelled_rows=len(pool),
        teacher=named and str(named),
        student_steps=training.get("max_steps"),
    )
    return replace(plan, distillation=Distillation(pool.without(held), pool.select(held), teacher, config, training))
