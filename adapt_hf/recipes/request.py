"""What the user asked for: `fit`'s options, sorted by what they configure."""

import difflib
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from ..console import notice
from ..data.examples import Examples
from ..errors import AdaptError, UnusedOption
from ..options import RUN_GROUPS, DataOptions, ExtraOptions, HeadOptions, PoolOptions, RunOptions
from .methods import Method, parse_method

# Trainer options that `fit` sets itself, and the option of ours to use instead.
REPLACED = {"output_dir": "output", "resume_from_checkpoint": "resume", "do_predict": "the predict command"}


@dataclass(frozen=True)
class Request:
    """The three dicts hold only what was given, and `training` also what the mixup fixes.

    `first_format` marks a run that began under format version 1, before presets, and goes on as it would have then.
    """

    run: RunOptions
    data: DataOptions
    method: Method
    extras: dict[str, bool]
    head: dict[str, Any]
    training: dict[str, Any]
    first_format: bool = False
    pool: PoolOptions = PoolOptions()
    add_classes: bool = False

    def as_begun(self, stored: dict[str, Any] | None) -> Self:
        """With the encoder and preset in a stored run's settings, where none were given."""
        if not stored:
            return self
        run = replace(self.run, model=self.run.model or stored.get("model"))
        run = replace(run, preset=run.preset or stored.get("preset"))
        return replace(self, run=run, first_format=run.preset is None and run.prompt is None)

    def preset_for(self, rows: Examples) -> str:
        return self.run.preset or ("fast" if self.first_format and rows.kind != "speech" else "balanced")

    @classmethod
    def of(cls, options: dict[str, Any]) -> Self:
        rest = dict(options)
        run, data, pool = RunOptions.take(rest), DataOptions.take(rest), PoolOptions.take(rest)
        extras, head = ExtraOptions.take(rest).given(), HeadOptions.take(rest).given()
        method = parse_method(run.method)
        if run.preset and run.model:
            notice("--model replaces the preset's encoder, so the preset sets at most the recipe of auto.")
        groups = (*RUN_GROUPS, PoolOptions, method.arguments_class)
        known = {one.name for group in groups for one in fields(group) if one.init}
        for name, value in rest.items():
            if name in REPLACED:
                raise AdaptError(f"{name} is not an option here; use {REPLACED[name]}.")
            if name not in known:
                close = difflib.get_close_matches(name, known, n=1)
                hint = f" Did you mean {close[0]}?" if close else ""
                raise UnusedOption(f"The method {method.name()} has no option {name}.{hint}", [name])
            if name in method.mixup.settings and value != (fixed := method.mixup.settings[name]):
                raise UnusedOption(f"The method {method.mixup_name} fixes {name} at {fixed!r}.", [name])
        training = {name: value for name, value in rest.items() if value is not None}
        for name in ("max_steps", "num_train_epochs", "per_device_eval_batch_size"):
            if not training.get(name, 1) > 0:
                raise AdaptError(f"{name} is {training[name]}; give a number above 0, or leave it out.")
        for name in ("per_device_train_batch_size", "gradient_accumulation_steps"):
            if training.get(name, 1) < 1:
                raise AdaptError(f"{name} is {training[name]}; give 1 or more.")
        return cls(run, data, method, extras, head, {**method.mixup.settings, **training}, pool=pool)
