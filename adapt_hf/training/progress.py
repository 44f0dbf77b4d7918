"""Training progress on standard error. Trainer's own callbacks print their logs to standard output."""

import sys
from dataclasses import dataclass
from typing import Any

from tqdm.auto import tqdm
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from ..console import is_verbose, progress_bar

IN_THE_BAR = ("task_loss", "mixed_loss", "kl", "curvature", "edge_share")


@dataclass
class Progress(TrainerCallback):
    """A bar, with the latest figures if verbose. Evaluations, and with `every_log` all logs, also get a line each."""

    every_log: bool
    description: str
    bar: Any = None

    def on_train_begin(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.bar = progress_bar(
            self.description, state.max_steps, initial=state.global_step, disable=not state.is_world_process_zero
        )

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        self.bar.update()

    def on_log(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        figures = {name: f"{value:.4g}" for name, value in kwargs["logs"].items() if isinstance(value, int | float)}
        if is_verbose() and (shown := {name: figures[name] for name in IN_THE_BAR if name in figures}):
            self.bar.set_postfix(shown, refresh=False)
        if state.is_world_process_zero and ("eval_loss" in figures or (self.every_log and "loss" in figures)):
            line = " ".join(f"{name}={value}" for name, value in figures.items())
            tqdm.write(f"step={state.global_step} {line}", file=sys.stderr)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
