"""The recipe for unlabelled rows: a teacher labels them, and a student trains on those and on the labelled ones."""

import math
import random
from dataclasses import replace
from statistics import fmean

from ..console import notice
from ..data.examples import Examples, input_keys
from ..data.label_list import name_texts
from ..data.spelling import label_key
from ..data.splits import Splits
from ..models.configuration_adapt import is_tiny
from ..models.losses import MULTI_LABEL
from ..options import is_url
from ..scoring.judging import ACCURACY
from ..storage.identity import digest, input_digests
from .by_task import FEW_CLASSES
from .encoders import DOCUMENT_CHARS
from .plan import Distillation, Plan, SelfTrainingConfig
from .planning import rows_per_step
from .request import Request
from .tiny import TINY_STUDENT

# A student with its teacher's encoder and inputs would only copy it. Word dropout makes it learn from the other words.
SELF_TAUGHT = SelfTrainingConfig(kept_share=0.7, word_dropout=0.25, epochs=1)
# A teacher that the user names knows more than the student, which does best to copy it.
COPYING = SelfTrainingConfig(kept_share=0.9, word_dropout=0, epochs=2)
# Most of these labels are still our own model's.
SECOND_OPINION = SELF_TAUGHT._replace(second_opinion="google/flan-t5-base")
# The default for a few English classes. Flan-T5 reads English, and would take far longer than a smaller encoder.
SECONDED_ENCODER = "intfloat/e5-base-v2"
# The labelled rows are repeated as often as the teacher saw them, or until they are this share of the student's rows.
TEACHER_EPOCHS, LABELLED_SHARE = 4, 0.2
# Larger batches even out the teacher's mistakes.
BATCH, BATCH_SIZE = "per_device_train_batch_size", 32
FEWEST_STEPS = 20
# The student's familiarity is measured on a held-out tenth of the pool, within these bounds.
FEWEST_HELD_OUT, MOST_HELD_OUT = 20, 200
# What a pool adds to a run's settings.
POOL_SETTINGS = ("unlabelled_rows", "student_steps", "teacher", "teacher_model", "instructions")


def row_keys(rows: Examples) -> list[str]:
    """Short digests of the rows' inputs, for the cache of a language model's answers."""
    return [digest(key)[:16] for key in input_keys(rows)]


def labelled_repeats(labelled: int, pseudo_labelled: int) -> int:
    return max(TEACHER_EPOCHS, round(LABELLED_SHARE / (1 - LABELLED_SHARE) * pseudo_labelled / labelled))


def held_out_indices(plan: Plan, pool: Examples) -> list[int]:
    """None unless the model gives a familiarity, as our heads do for one class a row, or is a tiny one."""
    count = min(MOST_HELD_OUT, len(pool) // 10)
    if not (is_tiny(plan.base.config) or (plan.head and plan.task.headline == ACCURACY)) or count < FEWEST_HELD_OUT:
        return []
    return sorted(random.Random(plan.seed).sample(range(len(pool)), count))


def chosen_config(plan: Plan, splits: Splits, pool: Examples, named: bool) -> SelfTrainingConfig:
    """`plan` is that of our own model."""
    if named:
        return COPYING
    if pool.kind == "speech" or len(pool) < plan.record.rows:
        why = "clips have gained nothing from one" if pool.kind == "speech" else "it has fewer rows than are labelled"
        notice(f"The pool {pool.source} is not used: without a --teacher, {why}.")
        return SELF_TAUGHT._replace(epochs=0)
    in_words = len(name_texts({name: splits.listed.get(name) for name in splits.train.labels})) == len(plan.labels)
    few_classes = pool.kind == "text" and plan.task.headline == ACCURACY and len(plan.labels) <= FEW_CLASSES
    if few_classes and in_words and plan.base.name == SECONDED_ENCODER:
        notice(f"{SECOND_OPINION.second_opinion} gives a second opinion, on this machine. It is a download of 1 GB.")
        return SECOND_OPINION
    # In one epoch, a fresh student would not learn the rare labels of multi-label rows.
    return SELF_TAUGHT._replace(warm_start=plan.task.problem_type == MULTI_LABEL)


def with_pool(plan: Plan, splits: Splits, request: Request, own: Plan | None, others: tuple[Plan | str, ...]) -> Plan:
    """`own` and `others` are the teachers, as in `Distillation`."""
    rows, pool, asked = splits.train, splits.pool, request.pool
    assert pool is not None
    training, held = dict(plan.training), held_out_indices(plan, pool)
    config = TINY_STUDENT if is_tiny(plan.base.config) else chosen_config(own or plan, splits, pool, bool(others))
    if BATCH not in request.training and pool.kind == "text" and fmean(map(len, pool.texts)) < DOCUMENT_CHARS:
        training[BATCH] = max(BATCH_SIZE, training[BATCH])
    if not request.sets_length:
        taught = math.ceil(config.kept_share * (len(pool) - len(held)))
        epoch = taught + labelled_repeats(len(rows), taught) * len(rows) + TEACHER_EPOCHS * len(plan.names or ())
        without_pool = training["max_steps"] * plan.training[BATCH] / training[BATCH]
        steps = config.epochs * epoch / rows_per_step(training)
        training["max_steps"] = math.ceil(max(FEWEST_STEPS, steps, without_pool))
    contents = [one for name in asked.teacher if not is_url(name) for one in input_digests(teacher=name).values()]
    plan = plan.depending_on(
        [pool.rows, input_keys(pool)],
        {"teacher_digest": digest(contents) if len(asked.teacher) > 1 else contents[0]} if contents else {},
        unlabelled_rows=len(pool),
        student_steps=training.get("max_steps"),
        **request.teacher_options(),
    )
    spelled = {label_key(name): name for name in plan.labels}
    distillation = Distillation(
        *(pool.without(held), pool.select(held), own, config, training, others),
        descriptions={spelled[label_key(name)]: text for name, text in splits.listed.items()},
        instructions=asked.instructions,
        teacher_model=asked.teacher_model,
        labelled_keys=frozenset(key for part in (rows, splits.evaluation) if part for key in row_keys(part)),
    )
    return replace(plan, distillation=distillation)
