"""Reads the runs of formats 1 and 2, which stored their settings but neither their plan nor the user's options."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from .identity import Identity, digest
from .record import publishable

# The settings of those formats that are not fields of the trainer's arguments.
NOT_TRAINING = (
    *("method", "model", "seed", "freeze", "max_length", "preset", "prompt", "calibrate", "name_rows", "add_classes"),
    *("bottleneck_size", "curvature", "samples", "pooling", "normalize", "window_tokens"),
    *("unlabelled_rows", "teacher", "student_steps"),
)
# The fields of a model's config that their plans could set.
HEAD_FIELDS = (
    *("head_type", "curvature", "train_curvature", "bottleneck_size", "classifier_hidden_size", "samples"),
    *("pooling", "pools_prompt", "dense", "normalize", "separator_id", "word_shapes", "pooled_layers"),
    *("window_tokens", "opening_tokens", "closing_tokens"),
)


def migrate_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had no presets, and did not group clips by speaker."""
    return settings if "preset" in settings else settings | {"preset": "fast", "group_column": ""}


def migrate_marker(marker: dict[str, Any], checkpoint: Path) -> dict[str, Any]:
    """A checkpoint's marker in today's format, completed from the checkpoint's other files."""
    if "options" in marker:
        return marker
    settings, config = marker["settings"], _read(checkpoint / "config.json")
    record, tokenizer = config.get("adapt_hf", {}), _read(checkpoint / "tokenizer_config.json")
    training = {name: value for name, value in settings.items() if name not in NOT_TRAINING}
    plan = {
        "head": {name: config[name] for name in HEAD_FIELDS if name in config and "head_type" in config},
        "freeze": settings["freeze"],
        "training": training,
        "calibrates": settings.get("calibrate", False),
        "name_rows": settings.get("name_rows", False),
        "tokenizer": tokenizer and {"prompt": tokenizer.get("prompt", ""), "length": tokenizer["model_max_length"]},
        "record": {name: record[name] for name in ("method", "settings") if name in record},
    }
    if "student_steps" in settings:
        batch = _read(checkpoint / "trainer_state.json").get("train_batch_size")
        steps = {"max_steps": settings["student_steps"]} if settings["student_steps"] else {}
        plan["student"] = {"training": training | steps | {"per_device_train_batch_size": batch}}
    return marker | {
        "options": _known_options(record),
        "settings": migrate_settings(settings),
        "digests": {},
        "plan": plan,
        "files": marker.get("files") or _usual_files(checkpoint, mixes="+" in settings["method"]),
    }


def is_same_run(record: dict[str, Any], now: Identity) -> bool:
    """Whether a finished model's fingerprint, which then covered the data and all settings, is that of this run."""
    version = 2 if "preset" in record["settings"] else 1
    published = publishable(now.settings)
    unpublished = {name: value for name, value in now.settings.items() if name not in published}
    settings = {"max_length": None, "prompt": None} | unpublished | record["settings"]
    settings |= {"method": record["method"].replace("aligned", "auto"), "model": now.settings["model"]}
    if version == 1:
        del settings["prompt"]
    stored = Identity(now.data, _known_options(record), migrate_settings(settings), {})
    same_data = record["fingerprint"] == digest({"format_version": version, "data": now.data, "settings": settings})
    return same_data and not now.changes_from(stored)


def _known_options(record: dict[str, Any]) -> dict[str, Any]:
    """Any other option that is given on resuming is held against the stored settings."""
    return {"method": record["requested_method"]} if record.get("requested_method") else {}


def _usual_files(checkpoint: Path, mixes: bool) -> dict[str, None]:
    """Format 1 recorded no checksums. A checkpoint with none of the optimizer's files is from `save_only_model`."""
    state = ["optimizer.pt", "scheduler.pt", "rng_state*.pth"]
    state *= any(any(checkpoint.glob(pattern)) for pattern in state)
    names = ["config.json", "model*.safetensors", "trainer_state.json", *state, *["mixup.safetensors"] * mixes]
    return dict.fromkeys(names)


def _read(path: Path) -> dict[str, Any]:
    """A damaged file reads as empty. The check of the checkpoint's files then names it."""
    with suppress(OSError, ValueError):
        return json.loads(path.read_bytes())
    return {}
