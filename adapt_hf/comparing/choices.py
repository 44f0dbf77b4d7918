"""The methods of a comparison, and which of the user's options goes to which of them."""

import os
from collections.abc import Sequence
from typing import Any

from ..console import notice, without_notices
from ..data.splits import Splits
from ..errors import AdaptError, UnusedOption, listed
from ..recipes.methods import parse_method
from ..recipes.request import Request
from ..runs.fitting.preflight import checked_plan

_NO_MODELS = "compare keeps no models. Leave it out, and train the method that wins."
# Options of `train` that have no place here, by how their names start.
REFUSED = {
    "method": "give methods, a list that starts with the baseline.",
    "allow_seen": "rows that were trained on cannot judge the methods. Leave it out.",
    "resume": "compare always resumes. Leave it out.",
    "load_best_model_at_end": "the rows that judge the methods must not choose their checkpoints. Leave it out.",
    **dict.fromkeys(
        ("unlabel", "pool_rows", "teacher", "instructions", "labels"), "compare judges methods on labelled rows alone."
    ),
    **dict.fromkeys(("keep_checkpoints", "save_", "push_to_hub", "hub_", "private", "language"), _NO_MODELS),
}


def method_names(methods: str | Sequence[str]) -> list[str]:
    """Each method under one spelling, so that a resumed comparison knows it again."""
    given = methods.split(",") if isinstance(methods, str) else methods
    names = [parse_method(name).name().removeprefix("finetune+") for name in given if name.strip()]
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


def options_by_method(
    options: dict[str, Any], methods: list[str], splits: Splits, seed: int, begun: dict[str, Any]
) -> dict[str, dict[str, Any]]:
    """Each method's own options. Whatever `fit` would refuse before training is refused here, before any run."""
    by_method = {method: dict(options) for method in methods}
    reasons: dict[str, UnusedOption] = {}
    for method, own in by_method.items():
        while unused := _unused(splits, {**own, "method": method, "seed": seed}, begun):
            for name in own.keys() & unused.names:
                del own[name]
                reasons[name] = unused
    for name, reason in reasons.items():
        takers = [method for method, own in by_method.items() if name in own]
        if not takers:
            raise AdaptError(f"None of the methods compared takes {name}. {reason}")
        notice(f"{name} applies only to {listed(takers, len(takers))}.")
    return by_method


def _unused(splits: Splits, options: dict[str, Any], begun: dict[str, Any]) -> UnusedOption | None:
    try:
        with without_notices():
            checked_plan(splits, Request.of(options).as_begun(begun))
    except UnusedOption as unused:
        if not options.keys() & unused.names:
            raise
        return unused
    return None
