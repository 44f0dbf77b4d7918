"""Whether a checkpoint is still whole. Trainer passes over a missing part in silence, and trains another model."""

import json
import zipfile
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from .files import CODE, PROCESSOR_FILES
from .integrity import checksum_of, ends_in_zeros
from .migration import migrate_marker
from .record import check_format

MARKER = "adapt_run.json"
MIXUP_STATE = "mixup.safetensors"
TRAINER_STATE = "trainer_state.json"
NOT_READ = (*CODE, *PROCESSOR_FILES, "training_args.bin", MARKER, f"{MARKER}.part")


def checksums(checkpoint: Path) -> dict[str, str]:
    """Of each file that resuming reads."""
    files = sorted(path for path in checkpoint.rglob("*") if path.is_file() and path.name not in NOT_READ)
    return {path.relative_to(checkpoint).as_posix(): checksum_of(path) for path in files}


def read_marker(checkpoint: Path) -> dict[str, Any] | None:
    """The run's identity and plan, and the checksums of the checkpoint's `files`. `None` if missing or damaged."""
    try:
        stored = json.loads((checkpoint / MARKER).read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    if not (isinstance(stored, dict) and {"settings", "data"} <= stored.keys()):
        return None
    check_format(stored, checkpoint)
    return migrate_marker(stored, checkpoint)


def fault_of(checkpoint: Path) -> str | None:
    """Why a run cannot go on from here. It also needs the best checkpoint so far, whose weights it may end with."""
    if fault := _own_fault(checkpoint):
        return fault
    best = json.loads((checkpoint / TRAINER_STATE).read_bytes()).get("best_model_checkpoint")
    if best and (name := Path(best).name) != checkpoint.name and _own_fault(checkpoint.with_name(name)):
        return f"the best checkpoint before it, {name}, is damaged or missing"
    return None


def _own_fault(checkpoint: Path) -> str | None:
    if (marker := read_marker(checkpoint)) is None:
        return f"its {MARKER} is damaged" if (checkpoint / MARKER).exists() else f"it has no {MARKER}"
    for name, saved in marker["files"].items():
        if not (paths := list(checkpoint.glob(name))):
            return f"it has no {name.replace('*', '')}"
        for path in paths:
            if not (checksum_of(path) == saved if saved else _looks_whole(path)):
                return f"its {path.name} is damaged"
    return None


def _looks_whole(path: Path) -> bool:
    """For a file whose checksum was not recorded."""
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
