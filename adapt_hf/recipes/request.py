"""What the user asked for: `fit`'s options, sorted by what they configure."""

import difflib
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from ..console import notice
from ..errors import AdaptError, UnusedOption
from ..options import RUN_GROUPS, DataOptions, ExtraOptions, HeadOptions, PoolOptions, RunOptions, is_url
from ..storage.identity import digest
from .methods import Method, parse_method

# Trainer options that `fit` sets itself, and the option of ours to use instead.
REPLACED = {"output_dir": "output", "resume_from_checkpoint": "resume", "do_predict": "the predict command"}

# Trainer options that leave the model as it is, by how their names start. They may change when a run is resumed.
INCIDENTAL = ("save_", "log", "hub_", "push_to_hub", "report_to", "run_name", "disable_tqdm", "dataloader_num_workers")


@dataclass(frozen=True)
class Request:
    """The three dicts hold only what was given, and `training` also what the mixup fixes."""

    run: RunOptions
    data: DataOptions
    method: Method
    extras: dict[str, bool]
    head: dict[str, Any]
    training: dict[str, Any]
    pool: PoolOptions = PoolOptions()
    add_classes: bool = False

    @property
    def preset(self) -> str:
        return self.run.preset or "balanced"

    @property
    def sets_length(self) -> bool:
        return "max_steps" in self.training or "num_train_epochs" in self.training

    @property
    def model_training(self) -> dict[str, Any]:
        """The given training arguments that shape the model."""
        return {name: value for name, value in self.training.items() if not name.startswith(INCIDENTAL)}

    def model_options(self) -> dict[str, Any]:
        """All the options that shape the model, but for those that choose its rows."""
        shaping = ("freeze", "layers", "max_length", "prompt")
        own = {name: value for name, value in self.run.given().items() if name in shaping}
        own |= {"method": self.method.name(), "preset": self.preset, "seed": self.run.seed}
        own |= {**self.teacher_options(), "add_classes": self.add_classes}
        return own | self.head | self.extras | self.model_training

    def teacher_options(self) -> dict[str, str | None]:
        """As they may be stored and published: a server's address and the instructions only by their digests."""
        pool = self.pool
        teachers = ", ".join(f"server {digest(name)[:8]}" if is_url(name) else name for name in pool.teacher)
        given = {
            "teacher_model": pool.teacher_model,
            "instructions": pool.instructions and digest(pool.instructions)[:8],
        }
        return {"teacher": teachers or None} | {name: value for name, value in given.items() if value}

    def as_begun(self, stored: dict[str, Any] | None) -> Self:
        """With the encoder, preset and groups in a stored run's settings, where none were given."""
        if not stored:
            return self
        run = replace(self.run, preset=self.run.preset or stored["preset"])
        if not run.model:
            run = replace(run, model=stored.get("model"), layers=run.layers or stored.get("layers"))
        groups = stored.get("group_column") if self.data.group_column is None else self.data.group_column
        return replace(self, run=run, data=replace(self.data, group_column=groups))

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
