"""A run's options: sorted by what they configure, checked, and laid over the task's recipe."""

import difflib
import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from typing import Any, Self

import torch

from ..data.table import DataOptions
from ..errors import AdaptError, UnusedOption, listed
from ..tasks.base import Recipe
from ..training.arguments import AdaptArguments
from .methods import Method

# A recipe's steps shrink with a larger batch (or more processes), but not below this many.
FEWEST_STEPS = 60
NARROWEST_FOR_BF16 = 256
# Trainer options that `fit` sets itself, and the option of ours to use instead.
REPLACED = {"output_dir": "output", "resume_from_checkpoint": "resume", "do_predict": "the predict command"}


@dataclass(frozen=True)
class HeadOptions:
    """Config fields of our heads that a user may set."""

    bottleneck_size: int | None = field(default=None, metadata={"help": "the width of the head's code"})
    curvature: float | None = field(default=None, metadata={"help": "the starting curvature, not the data's"})
    samples: int | None = field(default=None, metadata={"help": "codes drawn for each training row (default 5)"})
    pooling: str | None = field(default=None, metadata={"help": "mean, cls or, for pairs, aligned"})


@dataclass(frozen=True)
class ExtraOptions:
    """What `auto` does around the training of texts. The named methods do it only when asked."""

    calibrate: bool = field(default=True, metadata={"help": "set the probabilities by rehearsing on half the rows"})
    name_rows: bool = field(default=True, metadata={"help": "also train on each label's name, as one more text"})


def names_in(options: type) -> set[str]:
    return {option.name for option in fields(options) if option.init}


@dataclass(frozen=True)
class Options:
    """The options that the user gave, without defaults."""

    data: DataOptions
    head: dict[str, Any]
    extras: dict[str, bool]
    training: dict[str, Any]

    @classmethod
    def sort(cls, given: dict[str, Any], method: Method) -> Self:
        classes = (DataOptions, HeadOptions, ExtraOptions, method.mixup.trainer.arguments_class)
        groups = [names_in(group) for group in classes]
        known = set().union(*groups)
        for name, value in given.items():
            if name in REPLACED:
                raise AdaptError(f"{name} is not an option here; use {REPLACED[name]}.")
            if name not in known:
                close = difflib.get_close_matches(name, known, n=1)
                hint = f" Did you mean {close[0]}?" if close else ""
                raise UnusedOption(f"The method {method.name('auto')} has no option {name}.{hint}", [name])
            if value != method.mixup.settings.get(name, value):
                fixed = method.mixup.settings[name]
                raise UnusedOption(f"The method {method.mixup_name} fixes {name} at {fixed!r}.", [name])
        data, *others = (
            {name: value for name, value in given.items() if name in group and value is not None} for group in groups
        )
        return cls(DataOptions(**data), *others)


def training_settings(recipe: Recipe, method: Method, given: dict[str, Any]) -> dict[str, Any]:
    """The recipe's training arguments, then the method's, then the user's."""
    for name in ("max_steps", "num_train_epochs", "per_device_eval_batch_size"):
        if not given.get(name, 1) > 0:
            raise AdaptError(f"{name} is {given[name]}; give a number above 0, or leave it out.")
    settings = {**recipe.training, **method.mixup.settings, **given}
    if "max_steps" in recipe.training and "max_steps" not in given:
        steps = settings.pop("max_steps")
        if "num_train_epochs" not in given:
            growth = _rows_a_step(settings) * int(os.environ.get("WORLD_SIZE", 1)) / _rows_a_step(recipe.training)
            settings["max_steps"] = max(min(steps, FEWEST_STEPS), math.ceil(steps / growth))
    return settings


def extra_settings(recipe: Recipe, given: dict[str, bool], continued: bool) -> dict[str, bool]:
    """The extras that are on. A trained model may have seen the rows, so they cannot be trusted to calibrate it."""
    if unusable := sorted(name for name, wanted in given.items() if wanted and name not in recipe.extras):
        raise UnusedOption(
            f"This run has no use for {listed(unusable)}. calibrate is for one class a text or pair, under probe or a "
            "prototype head; name_rows likewise, but not for pairs.",
            unusable,
        )
    chosen = {**recipe.extras, **({"calibrate": False} if continued else {}), **given}
    return {name: True for name, wanted in chosen.items() if wanted}


def _rows_a_step(settings: dict[str, Any]) -> int:
    for name in ("per_device_train_batch_size", "gradient_accumulation_steps"):
        if settings.get(name, 1) < 1:
            raise AdaptError(f"{name} is {settings[name]}; give 1 or more.")
    return settings.get("per_device_train_batch_size", 8) * settings.get("gradient_accumulation_steps", 1)


def gains_from_bf16(device: str, width: int) -> bool:
    """Emulated bf16 is slower than fp32. On a CPU, so is casting the small matrices of an encoder this narrow."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device == "cpu" and width >= NARROWEST_FOR_BF16 and torch.cpu._is_avx512_bf16_supported()


def build_arguments(method: Method, settings: dict[str, Any], output: str, seed: int, width: int) -> AdaptArguments:
    """The trainer's arguments, with defaults that suit a short run of an encoder of this width on this machine."""
    use_cpu = settings.get("use_cpu", not torch.accelerator.is_available())
    device = "cpu" if use_cpu else "cuda" if torch.cuda.is_available() else "other"
    defaults: dict[str, Any] = {
        "use_cpu": use_cpu,
        "bf16": gains_from_bf16(device, width) and not settings.get("fp16"),
        "dataloader_pin_memory": device == "cuda",
        "logging_steps": 10,
        # Unless the user sets a schedule, checkpoints go by the clock.
        "save_strategy": "steps" if "save_steps" in settings else "no",
        "ddp_broadcast_buffers": False,
    }
    if "eval_steps" in settings:
        defaults["eval_strategy"] = "steps"
    if settings.get("load_best_model_at_end"):
        schedule = settings.get("eval_strategy", defaults.setdefault("eval_strategy", "epoch"))
        defaults["save_strategy"] = schedule
        if "eval_steps" in settings:
            defaults["save_steps"] = settings["eval_steps"]
    with refusing_options():
        return method.mixup.trainer.arguments_class(**{**defaults, **settings}, output_dir=output, seed=seed)


@contextmanager
def refusing_options(while_true: Callable[[], bool] = lambda: True) -> Iterator[None]:
    """transformers and torch refuse a bad option, or one whose package is missing, only as they set a run up."""
    try:
        yield
    except AdaptError:
        raise
    except (ValueError, ImportError, RuntimeError) as error:
        if not while_true():
            raise
        raise AdaptError(f"Training cannot start with these options: {' '.join(str(error).split())}") from error
