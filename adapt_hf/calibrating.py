"""Honest probabilities without giving up a training row.

A fine-tuned encoder is right about all its own rows, so they say nothing about how sure it should be. The run is
rehearsed on one half of them, and the rehearsal's mistakes on the other half set the real model's temperature.
"""

import copy
import math
import tempfile
from collections import Counter
from typing import Any

import numpy as np
import torch
from transformers import PrinterCallback

from .console import notice, track, without_notices
from .data.examples import Examples
from .data.sampling import sample_rows
from .errors import AdaptError
from .planning import Plan
from .splitting import Splits
from .tasks.rowwise import RowTask, names_of
from .training.calibration import fit_calibration
from .training.trainer import AdaptTrainer

# These bound the cost: the rows of both halves, and a rehearsal's steps. From `ENOUGH` unseen rows on, the halves do
# not also change places. A half below `FEWEST` rows is not trained on.
MOST_ROWS, MOST_STEPS, ENOUGH, FEWEST = 600, 150, 150, 4
# A rehearsal keeps the run's arguments, but leaves no trace.
SILENT = {
    **dict.fromkeys(("eval_strategy", "save_strategy", "logging_strategy"), "no"),
    **dict.fromkeys(("eval_on_start", "load_best_model_at_end", "push_to_hub", "dataloader_drop_last"), False),
    "report_to": [],
    "disable_tqdm": True,
}


def copy_of(model: Any, processor: Any) -> Any:
    """It shares the attached processor and the frozen weights, which can be most of a multilingual encoder."""
    shared = [processor, *(weight for weight in model.parameters() if not weight.requires_grad)]
    return copy.deepcopy(model, {id(part): part for part in shared})


def folds_of(task: RowTask, rows: Examples, seed: int) -> list[tuple[Examples, Examples]]:
    """Rows to train on and rows to judge by. Groups and identical texts stay on one side."""
    try:
        halves = Splits(task, sample_rows(rows, MOST_ROWS, seed)).held_out(0.5, seed)
    except AdaptError:
        return []
    one, other = halves.train, halves.evaluation
    assert other is not None
    folds = [(one, other), (other, one)][: 1 if len(other) >= ENOUGH else 2]
    return [fold for fold in folds if len(fold[0]) >= FEWEST]


class Calibration:
    """Make it before training, since it keeps the model as it starts, and `apply` it afterwards."""

    def __init__(self, plan: Plan, trainer: AdaptTrainer) -> None:
        if trainer.args.fsdp or trainer.args.deepspeed:
            raise AdaptError("Calibration trains copies of the model, which sharding rules out. Give --no-calibrate.")
        assert isinstance(plan.splits.task, RowTask)
        self.plan, self.task, self.trainer = plan, plan.splits.task, trainer
        self.start = copy_of(plan.model, plan.processor)

    def guesses(self) -> tuple[float, float]:
        """New prototypes end up too sure of a few classes and too unsure of many, and ignore the classes' shares."""
        config, new = self.start.config, not self.start.head.started.any()
        return (0.35 * config.num_labels ** (1 / 3), 0.5) if new and config.head_type == "prototype" else (1.0, 0.0)

    def rehearse(self, seen: Examples, unseen: Examples) -> np.ndarray:
        """The logits for `unseen` after as many epochs on `seen` as the real run had on all its rows."""
        real, model, rows = self.trainer, copy_of(self.start, self.plan.processor), self.plan.encode_training(seen)
        steps = min(MOST_STEPS, math.ceil(real.state.max_steps * len(rows) / len(real.train_dataset)))
        warmup = real.args.get_warmup_steps(real.state.max_steps) * steps // real.state.max_steps
        with tempfile.TemporaryDirectory() as folder:
            args = copy.copy(real.args)
            vars(args).update(SILENT, output_dir=folder, max_steps=steps, warmup_steps=warmup)
            trainer = type(real)(model, args, real.data_collator, rows, processing_class=real.processing_class)
            trainer.remove_callback(PrinterCallback)
            trainer.train()
        return self.task.logits(model, self.plan.processor, unseen)

    def apply(self) -> None:
        model, rows, args = self.plan.model, self.plan.splits.train, self.trainer.args
        names = names_of(model.config)
        logits, targets = [np.empty((0, len(names)))], []
        with without_notices():
            for seen, unseen in track(folds_of(self.task, rows, args.seed), "Calibrating"):
                logits.append(self.rehearse(seen, unseen))
                targets += self.task.targets(unseen, model.config)
        if not targets:
            notice("There are too few distinct rows to check the probabilities on, so they are only a guess.")
        counts = Counter(() if args.class_weights else rows.column("label"))
        shares = np.array([counts[name] + 1 for name in names])
        factor, offsets = fit_calibration(np.concatenate(logits), np.array(targets), shares, *self.guesses())
        model.head.rescale(factor, torch.from_numpy(offsets).to(model.head.centre))
