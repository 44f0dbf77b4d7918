"""A plan's settings as the trainer's arguments on this machine."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch

from ..errors import AdaptError
from ..models.speech_encoders import FAMILIES
from ..recipes.methods import Method
from ..training.arguments import AdaptArguments
from ..training.packing import STACKS

NARROWEST_FOR_BF16 = 256
# The encoders that use every weight in every step, so that DDP need not look for unused ones.
WHOLLY_USED = (*STACKS, "albert", "modernbert")


def gains_from_bf16(device: str, width: int) -> bool:
    """Emulated bf16 is slower than fp32. On a CPU, so is casting the small matrices of an encoder this narrow."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device == "cpu" and width >= NARROWEST_FOR_BF16 and torch.cpu._is_avx512_bf16_supported()


def build_arguments(method: Method, settings: Mapping[str, Any], encoder: Any = None) -> AdaptArguments:
    """The trainer's arguments, with defaults that suit a short run of the encoder with this config on this machine."""
    use_cpu = settings.get("use_cpu", not torch.accelerator.is_available())
    device = "cpu" if use_cpu else "cuda" if torch.cuda.is_available() else "other"
    width, family = (encoder.hidden_size, encoder.model_type) if encoder else (0, None)
    launcher_sets_precision = "ACCELERATE_MIXED_PRECISION" in os.environ
    defaults: dict[str, Any] = {
        "use_cpu": use_cpu,
        "bf16": gains_from_bf16(device, width) and not settings.get("fp16") and not launcher_sets_precision,
        "disable_tqdm": False,  # left unset, it would follow the log level of transformers
        "dataloader_pin_memory": device == "cuda",
        "logging_steps": 10,
        "log_level_replica": "passive",  # or a launcher's other processes print the warnings that the first holds back
        # Unless the user sets a schedule, checkpoints go by the clock.
        "save_strategy": "steps" if "save_steps" in settings else "no",
        "ddp_broadcast_buffers": False,
    }
    if family in WHOLLY_USED or (family in FAMILIES and method.head != "finetune"):
        defaults["ddp_find_unused_parameters"] = False
    if "eval_steps" in settings:
        defaults["eval_strategy"] = "steps"
    if settings.get("load_best_model_at_end"):
        schedule = settings.get("eval_strategy", defaults.setdefault("eval_strategy", "epoch"))
        defaults["save_strategy"] = schedule
        if "eval_steps" in settings:
            defaults["save_steps"] = settings["eval_steps"]
    with refusing_options():
        return method.arguments_class(**{**defaults, **settings})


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
