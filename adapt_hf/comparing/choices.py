"""The methods of a comparison, and which of the user's options goes to which of them."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..console import notice, without_notices
from ..data.splits import Splits
from ..errors import AdaptError, UnusedOption, listed
from ..recipes.methods import parse_method
from ..runs.fitting import build_trainer
from ..storage.output import OutputFolder
from .trials import plan_for

_NO_MODELS = "compare keeps no models. Leave it out, and train the method that wins."
# Options of `train` that have no place here, by how their names start.
REFUSED = {
    "method": "give methods, a list that starts with the baseline.",
    "resume": "compare always resumes. Leave it out.",
    "load_best_model_at_end": "the rows that judge the methods must not choose their checkpoints. Leave it out.",
    **dict.fromkeys(("keep_checkpoints", "save_", "push_to_hub", "hub_", "private", "language"), _NO_MODELS),
}


def method_names(methods: str | Sequence[str]) -> list[str]:
    """Each method under one spelling, so that a resumed comparison knows it again."""
    given = methods.split(",") if isinstance(methods, str) else methods
    names = [parse_method(name).name("auto").removeprefix("finetune+") for name in given if name.strip()]
    if not names:
        raise AdaptError("There are no methods to compare. Give them with the baseline first, as in finetune,auto.")
    if twice := [name for name in dict.fromkeys(names) if names.count(name) > 1]:
        raise AdaptError(f"The methods name {listed(twice)} more than once. Give each once.")
    return names


def refuse_foreign(options: dict[str, Any]) -> None:
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise AdaptError("compare runs in one process. Start it without torchrun or accelerate launch.")
    for name in options:
        for start, reason in REFUSED.items():
            if name.startswith(start):
                raise AdaptError(f"{name} is not an option of compare: {reason}")


def share_out(options: dict[str, Any], methods: list[str], splits: Splits, seed: int) -> dict[str, dict[str, Any]]:
    """Each method's own options. Whatever `fit` would refuse before training is refused here, before any run."""
    shares = {method: dict(options) for method in methods}
    reasons: dict[str, UnusedOption] = {}
    for method, own in shares.items():
        while unused := _rehearse(splits, method, seed, own):
            for name in own.keys() & unused.names:
                del own[name]
                reasons[name] = unused
    for name, reason in reasons.items():
        takers = [method for method, own in shares.items() if name in own]
        if not takers:
            raise AdaptError(f"None of the methods compared takes {name}. {reason}")
        notice(f"{name} applies only to {listed(takers, len(takers))}.")
    return shares


def _rehearse(splits: Splits, method: str, seed: int, options: dict[str, Any]) -> UnusedOption | None:
    """Set a run up without training it, so that `fit`'s own checks decide what a method takes."""
    try:
        with without_notices(), tempfile.TemporaryDirectory() as scratch:
            plan = plan_for(splits, method, seed, options)
            two_rows = replace(plan.splits, train=splits.train.select([0, -1]))
            build_trainer(replace(plan, splits=two_rows), OutputFolder(scratch), seed)
    except UnusedOption as unused:
        if not options.keys() & unused.names:
            raise
        return unused
    return None
