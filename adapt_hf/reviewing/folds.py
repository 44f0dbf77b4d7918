"""The cross-validation runs of a review: which rows each trains on, and with what plan."""

import math
import random
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from ..console import notice
from ..data.cells import counted
from ..data.splits import Splits
from ..errors import AdaptError
from ..recipes.plan import Plan
from ..tasks import TASKS

# The indices of rows that stay together: copies of one input, or the rows of one group.
Units = list[list[int]]
# The run on half of a fold's rows gets this share of a training's steps.
HALF_RUN_STEPS = 0.5


class Job(NamedTuple):
    """A run that trains on the rows `seen`, and answers the rows `unseen`."""

    name: str
    seen: list[int]
    unseen: list[int]
    plan: Plan


def stratified_folds(units: Units, classes: list[list[str]], count: int, seed: int) -> list[Units]:
    """`count` parts of whole units, each with about its share of every class. A unit counts as its rarest class.

    scikit-learn's `StratifiedGroupKFold` takes one class a row, and refuses classes that all have under `count` rows.
    Stored reviews do not list their folds, so the same seed must go on giving the same ones.
    """
    totals = Counter(name for unit in units for index in unit for name in set(classes[index]))

    def rarest(unit: list[int]) -> tuple[int, str]:
        return min(((totals[name], name) for index in unit for name in classes[index]), default=(len(classes) + 1, ""))

    parts: list[Units] = [[] for _ in range(count)]
    held, sizes = [Counter[str]() for _ in parts], [0] * count
    for unit in sorted(random.Random(seed).sample(units, len(units)), key=lambda unit: (rarest(unit), -len(unit))):
        name = rarest(unit)[1]
        part = min(range(count), key=lambda part: (held[part][name], sizes[part]))
        parts[part].append(unit)
        held[part].update(name for index in unit for name in set(classes[index]))
        sizes[part] += len(unit)
    return parts


def rows_in(units: Units) -> list[int]:
    return sorted(index for unit in units for index in unit)


def jobs_of(
    splits: Splits, units: Units, folds: int, plan: Plan, plan_for: Callable[[list[int]], Plan] | None = None
) -> tuple[list[Job], Job | None]:
    """The folds' runs, and one on half as many rows that shows what more labels are worth.

    `plan_for` gives the plan whose encoder is chosen by these rows alone.
    """
    rows, classes = splits.train, splits.classes
    kind = "group" if "group" in rows.rows[0] else "distinct row"
    cure = "Add rows" + ' from other groups, or ignore the groups with --group-column ""' * (kind == "group")
    if len(units) < 2:
        raise AdaptError(f"{rows.source} has only one {kind}, so none can be held out. {cure}.")
    if len(units) < folds:
        notice(f"{rows.source} has only {counted(len(units), kind)}, so there are {len(units)} folds and not {folds}.")
    parts = stratified_folds(units, classes, min(folds, len(units)), plan.seed)
    train_parts = [[unit for other in parts if other is not part for unit in other] for part in parts]
    if not all(_trainable(splits, rows_in(train_part)) for train_part in train_parts):
        raise AdaptError(
            f"{rows.source} is too small to cross-validate: with one fold held out, the other rows leave nothing to "
            f"tell apart. Each class needs two {kind}s or more. {cure}."
        )

    def job(name: str, own: Units, steps: float | None = None) -> Job:
        seen = rows_in(own)
        unseen = sorted(set(range(len(rows))).difference(seen))
        return Job(name, seen, unseen, with_steps(plan_for(seen) if plan_for else plan, steps or len(seen) / len(rows)))

    half = job("Half the rows", stratified_folds(train_parts[0], classes, 2, plan.seed)[0], HALF_RUN_STEPS)
    full = [job(f"Fold {number} of {len(parts)}", train_part) for number, train_part in enumerate(train_parts, 1)]
    return full, half if len(train_parts[0]) > 1 and _trainable(splits, half.seen) else None


def unlearned_classes(classes: list[list[str]], folds: list[Job]) -> list[set[str]]:
    """For each row, those of its `classes` that its fold's model had no training row of."""
    unlearned: dict[int, set[str]] = {}
    for fold in folds:
        learned = {name for index in fold.seen for name in classes[index]}
        unlearned |= {index: set(classes[index]) - learned for index in fold.unseen}
    return [unlearned[index] for index in range(len(classes))]


def with_steps(plan: Plan, share: float) -> Plan:
    """Scale the steps by `share`, so that a run on that share of the rows has as many epochs as the full run.

    A student keeps its steps, since its unlabelled rows are all still there.
    """
    if student := plan.distillation:
        own = student.teacher and with_steps(student.teacher, share)
        others = tuple(with_steps(one, share) if isinstance(one, Plan) else one for one in student.others)
        plan = replace(plan, distillation=student._replace(teacher=own, others=others))
    counts = {name: plan.training.get(name, 0) for name in ("max_steps", "warmup_steps")}
    fewer = {name: math.ceil(round(count * share, 6)) for name, count in counts.items() if count >= 1}
    return replace(plan, training={**plan.training, **fewer})


def _trainable(splits: Splits, seen: list[int]) -> bool:
    try:
        TASKS[splits.reader.name].check_trainable(splits.train.select(seen))
    except AdaptError:
        return False
    return True
