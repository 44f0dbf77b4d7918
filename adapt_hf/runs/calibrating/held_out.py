"""A second, shorter run on half of the rows, which meets the other half as the real model will meet new ones."""

import math
from dataclasses import replace
from typing import NamedTuple

from ...console import without_notices
from ...data.examples import Examples
from ...data.sampling import held_indices, sample_rows
from ...errors import AdaptError
from ...recipes.plan import Plan
from ..training import Run, TrainHooks, train

# These bound the cost: the rows of both halves, and the held-out run's steps.
MOST_ROWS, MOST_STEPS = 600, 150
# A smaller half is not trained on.
FEWEST = 4


class HeldOut(NamedTuple):
    run: Run
    seen: Examples
    unseen: Examples


def held_out_run(plan: Plan, rows: Examples, run: Run, hooks: TrainHooks | None = None) -> HeldOut | None:
    """`run` is the plan's model of all the `rows`. `None` if they are too few to part."""
    quiet = {"disable_tqdm": bool(hooks and hooks.arguments.get("disable_tqdm"))}
    with without_notices():
        some = sample_rows(rows, MOST_ROWS, plan.seed)
        if not (held := held_half(some, plan.seed, [plan.task.reader.classes_of(row) for row in some.rows])):
            return None
        seen = some.without(held)
        short = shortened(plan, run, len(seen), len(rows))
        return HeldOut(train(short, seen, TrainHooks(quiet, description="Calibrating")), seen, some.select(held))


def held_half(rows: Examples, seed: int, classes: list[list[str]]) -> list[int]:
    """The rows to judge by, if enough are left to train on. Groups and identical inputs stay on one side."""
    try:
        held = held_indices(rows, 0.5, seed, classes)
    except AdaptError:
        return []
    return held if len(rows) - len(held) >= FEWEST else []


def shortened(plan: Plan, run: Run, rows: int, whole: int) -> Plan:
    """The plan with as many epochs on this many rows as it has on the `whole`."""
    assert run.trainer is not None
    done, names = plan.training.get("max_steps", run.trainer.state.max_steps), len(plan.names or ())
    steps = min(MOST_STEPS, math.ceil(done * (rows + names) / (whole + names)))
    schedule = {"max_steps": steps, "warmup_steps": run.trainer.args.get_warmup_steps(done) * steps // done}
    return replace(plan, training={**plan.training, **schedule, "dataloader_drop_last": False})
