"""Whether a checkpoint is still whole. Trainer passes over a missing part in silence, and trains another model."""

import json
import zipfile
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from .files import CODE, PROCESSOR_FILES
from .integrity import checksum, ends_in_zeros

MARKER = "adapt_run.json"
MIXUP_STATE = "mixup.safetensors"
TRAINER_STATE = "trainer_state.json"
# What `save_only_model` leaves out.
TRAINING_STATE = ("optimizer.pt", "scheduler.pt", "rng_state*.pth")
NOT_READ = (*CODE, *PROCESSOR_FILES, "training_args.bin", MARKER, f"{MARKER}.part")


def checksum_of(path: Path) -> str:
    with path.open("rb") as file:
        return checksum(file)


def checksums(checkpoint: Path) -> dict[str, str]:
    """Of each file that resuming reads."""
    files = sorted(path for path in checkpoint.rglob("*") if path.is_file() and path.name not in NOT_READ)
    return {path.relative_to(checkpoint).as_posix(): checksum_of(path) for path in files}


def read_marker(checkpoint: Path) -> dict[str, Any] | None:
    try:
        stored = json.loads((checkpoint / MARKER).read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return stored if isinstance(stored, dict) and {"settings", "data"} <= stored.keys() else None


def holds_only_model(checkpoint: Path, marker: dict[str, Any]) -> bool:
    if "files" in marker:
        return "scheduler.pt" not in marker["files"]
    return not any(path for pattern in TRAINING_STATE for path in checkpoint.glob(pattern))


def fault_of(checkpoint: Path, mixes: bool) -> str | None:
    """Why a run cannot go on from here. It also needs the best checkpoint so far, whose weights it may end with."""
    if fault := _own_fault(checkpoint, mixes):
        return fault
    best = json.loads((checkpoint / TRAINER_STATE).read_bytes()).get("best_model_checkpoint")
    if best and (name := Path(best).name) != checkpoint.name and _own_fault(checkpoint.with_name(name), mixes):
        return f"the best checkpoint before it, {name}, is damaged or missing"
    return None


def _own_fault(checkpoint: Path, mixes: bool) -> str | None:
    if (marker := read_marker(checkpoint)) is None:
        return f"its {MARKER} is damaged" if (checkpoint / MARKER).exists() else f"it has no {MARKER}"
    # The first release recorded no checksums.
    usual = ["config.json", "model*.safetensors", TRAINER_STATE, *TRAINING_STATE, *[MIXUP_STATE] * mixes]
    for name, saved in marker.get("files", dict.fromkeys(usual)).items():
        if not (paths := list(checkpoint.glob(name))):
            return f"it has no {name.replace('*', '')}"
        for path in paths:
            if not (checksum_of(path) == saved if saved else _looks_whole(path)):
                return f"its {path.name} is damaged"
    return None


def _looks_whole(path: Path) -> bool:
    try:
        if path.suffix == ".json":
            return bool(json.loads(path.read_bytes()))
        if path.suffix == ".safetensors":
            with safe_open(path, "pt"):
                return not ends_in_zeros(path)
        with zipfile.ZipFile(path) as archive:  # as torch saves, with a checksum for each tensor
            return archive.testzip() is None
    except (ValueError, SafetensorError, zipfile.BadZipFile):
        return False
