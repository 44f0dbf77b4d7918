"""Checkpoints that survive a kill: saved by the clock and on a signal, and marked only once they are whole."""

import json
import os
import re
import shutil
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from .resuming import MARKER, checksums

SECONDS_BETWEEN_CHECKPOINTS = 60


class Interrupted(KeyboardInterrupt):
    """Training stopped on a signal, after saving a checkpoint."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.signal_number = signal_number


def flush(folder: Path) -> None:
    """`fsync` a folder's files, so that a marker written afterwards never survives a power cut without them."""
    for file in filter(Path.is_file, folder.rglob("*")):
        with file.open("r+b") as opened:
            os.fsync(opened.fileno())


def checkpoints_in(folder: Path) -> list[Path]:
    """Oldest first, whole or not."""
    found = [
        path for path in folder.glob("checkpoint-*") if re.fullmatch(r"checkpoint-\d+", path.name) and path.is_dir()
    ]
    return sorted(found, key=lambda path: int(path.name.rpartition("-")[2]))


def remove_checkpoint(checkpoint: Path) -> None:
    (checkpoint / MARKER).unlink(missing_ok=True)  # first, so that a half-removed checkpoint does not pass for whole
    shutil.rmtree(checkpoint)


@contextmanager
def handling_signals(handler: Callable[[int, Any], None]) -> Iterator[None]:
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)


@contextmanager
def deferring_signals() -> Iterator[list[int]]:
    """Ctrl-C and SIGTERM are only added to this list. A second Ctrl-C stops at once."""
    received: list[int] = []

    def defer(number: int, frame: object) -> None:
        # Under torchrun one Ctrl-C arrives twice: from the terminal and from the launcher.
        if number == signal.SIGINT and number in received and not torch.distributed.is_initialized():
            raise KeyboardInterrupt
        received.append(number)

    with handling_signals(defer):
        yield received


@dataclass
class Checkpoints(TrainerCallback):
    """Must be the last callback, so that the marker follows all that the others save.

    `marker` is stored with each checkpoint. `at_end` saves the last step too, for a run that then calibrates.
    """

    accelerator: Accelerator
    marker: dict[str, Any]
    keep: int | None
    by_clock: bool
    at_end: bool
    signals: list[int]
    saved_step: int = 0
    stopping: bool = False
    last_save: float = field(default_factory=time.monotonic)

    def on_train_begin(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.saved_step = state.global_step

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        due = self.by_clock and time.monotonic() - self.last_save > SECONDS_BETWEEN_CHECKPOINTS
        # Summed over the processes, because all must save together.
        votes = self.accelerator.reduce(torch.tensor([due, bool(self.signals)], device=args.device).int(), "sum")
        # What is due at an epoch's end comes after this step's save, and a resumed run would skip it.
        epoch_work = "epoch" in (args.eval_strategy, args.save_strategy) and state.epoch.is_integer()
        if state.global_step < state.max_steps and not epoch_work:
            self.stopping = bool(votes[1])
            control.should_save |= bool(votes.any())

    def on_epoch_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        control.should_save |= self.at_end and self.saved_step < state.max_steps <= state.global_step

    def on_save(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        checkpoint = Path(args.output_dir) / f"checkpoint-{state.global_step}"
        self.accelerator.wait_for_everyone()
        if args.should_save:
            flush(checkpoint)
            draft = checkpoint / f"{MARKER}.part"
            draft.write_text(json.dumps({**self.marker, "files": checksums(checkpoint)}, default=str))
            draft.replace(checkpoint / MARKER)
            for old in checkpoints_in(checkpoint.parent)[: -self.keep] if self.keep else []:
                if str(old) != state.best_model_checkpoint:
                    remove_checkpoint(old)
        self.accelerator.wait_for_everyone()
        self.last_save, self.saved_step = time.monotonic(), state.global_step
        if self.stopping:
            raise Interrupted(
                f"Stopped after step {state.global_step} of {state.max_steps} and saved {checkpoint}. "
                "Run the same command with --resume to go on.",
                self.signals[-1] if self.signals else signal.SIGTERM,
            )
