"""What a plan becomes with unlabelled rows: a teacher labels them, and a student learns from all the rows."""

import math
import os
import random
from dataclasses import replace
from statistics import fmean

from ..data.examples import Examples, input_keys
from ..models.losses import MULTI_LABEL, SINGLE_LABEL
from .encoders import DOCUMENT_CHARS
from .plan import Lesson, Plan, Teaching
from .request import Request

# A student that sees what its teacher saw only copies it. With words missing, it has to learn from the others.
SELF_TAUGHT = Lesson(kept_share=0.7, dropped_words=0.25, epochs=1)
# A teacher that the user names knows more than the student, which does best to copy it.
COPYING = Lesson(kept_share=0.9, dropped_words=0, epochs=2)
# The labelled rows come as often as the teacher saw them, or until they are about this share of the student's.
TEACHERS_EPOCHS, LABELLED_SHARE = 4, 0.2
# Larger batches even out the teacher's mistakes.
BATCH, BATCH_SIZE = "per_device_train_batch_size", 32
FEWEST_STEPS = 20
# The student's familiarity is measured on rows that it does not learn from: a tenth of the pool, within these bounds.
FEWEST_SPARED, MOST_SPARED = 20, 200


def repeats_of(labelled: int, taught: int) -> int:
    return max(TEACHERS_EPOCHS, round(LABELLED_SHARE / (1 - LABELLED_SHARE) * taught / labelled))


def thinned(taught: Examples, share: float, seed: int) -> Examples:
    """Only single texts, since a missing word may change how a pair is related, or what is an entity."""
    if not (taught and share) or taught.kind != "text":
        return taught
    rng = random.Random(seed)
    texts = [" ".join(word for word in text.split() if rng.random() > share) or text for text in taught.texts]
    return replace(taught, rows=[row | {"text": text} for row, text in zip(taught.rows, texts, strict=True)])


def spared_rows(plan: Plan, pool: Examples) -> list[int]:
    count = min(MOST_SPARED, len(pool) // 10)
    abstains = plan.head and plan.task.problem_type == SINGLE_LABEL and pool.kind != "tagging"
    return (
        sorted(random.Random(plan.seed).sample(range(len(pool)), count)) if abstains and count >= FEWEST_SPARED else []
    )


def with_pool(plan: Plan, rows: Examples, pool: Examples, request: Request, teacher: Plan | str) -> Plan:
    """`teacher` is a trained model, or the plan to train one by."""
    training, spared = dict(plan.training), spared_rows(plan, pool)
    # In one epoch, a fresh student would not learn the rare labels of multi-label rows.
    lesson = COPYING if request.pool.teacher else SELF_TAUGHT._replace(warm=plan.task.problem_type == MULTI_LABEL)
    usual, names = training[BATCH], plan.names and plan.names.repeated(TEACHERS_EPOCHS)
    if BATCH not in request.training and pool.kind == "text" and fmean(map(len, pool.texts)) < DOCUMENT_CHARS:
        training[BATCH] = BATCH_SIZE
    if not {"max_steps", "num_train_epochs"} & set(request.training):
        taught = math.ceil(lesson.kept_share * (len(pool) - len(spared)))
        batch = training[BATCH] * training.get("gradient_accumulation_steps", 1) * int(os.environ.get("WORLD_SIZE", 1))
        steps = lesson.epochs * (taught + repeats_of(len(rows), taught) * len(rows) + len(names or ())) / batch
        training["max_steps"] = math.ceil(max(FEWEST_STEPS, steps, training["max_steps"] * usual / training[BATCH]))
    added = {"unlabelled_rows": len(pool), "teacher": request.pool.teacher and str(request.pool.teacher)}
    plan = plan.marked([pool.rows, input_keys(pool)], **added, student_steps=training.get("max_steps"))
    return replace(plan, teaching=Teaching(pool.without(spared), pool.select(spared), teacher, lesson, training, names))
