"""Honest probabilities without giving up a training row.

A fine-tuned encoder is right about all its own rows, so they say nothing about how sure it should be. The run is
rehearsed on one half of them, and the rehearsal's mistakes on the other half set the real model's temperature.
"""

import copy
import math
import tempfile
from collections import Counter
from contextlib import closing
from typing import Any

import numpy as np
import torch
from transformers import PrinterCallback

from ..console import notice, without_notices
from ..data.examples import Examples
from ..data.sampling import sample_rows
from ..data.splits import Splits
from ..errors import AdaptError
from ..recipes.plan import Plan
from ..tasks.rowwise import RowTask, names_of
from ..training.calibration import fit_calibration, margin
from ..training.progress import Progress
from ..training.trainer import AdaptTrainer

# These bound the cost: the rows of both halves, the rehearsal's steps, and the rows that a margin is measured on.
MOST_ROWS, MOST_STEPS, MARGIN_ROWS = 600, 150, 32
# A smaller half is not trained on.
FEWEST = 4
# Calibrated prototypes usually lead on their own training rows by this much, times the logarithm of the classes.
USUAL_MARGIN = 3.0
# The encoder learns a rare class's rows by heart, so unseen ones drift to the common classes by more than their shares
# warrant. Loss weights hardly change that, since the loss is near 0 either way.
USUAL_LEAN = -0.25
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


def halves_of(task: RowTask, rows: Examples, seed: int) -> Splits | None:
    """Rows to train on and rows to judge by, if there are enough. Groups and identical texts stay on one side."""
    try:
        halves = Splits(task, sample_rows(rows, MOST_ROWS, seed)).held_out(0.5, seed)
    except AdaptError:
        return None
    return halves if len(halves.train) >= FEWEST else None


class Calibration:
    """Make it before training, since it keeps the model as it starts, and `apply` it afterwards."""

    def __init__(self, plan: Plan, trainer: AdaptTrainer) -> None:
        if trainer.args.fsdp or trainer.args.deepspeed:
            raise AdaptError("Calibration trains copies of the model, which sharding rules out. Give --no-calibrate.")
        assert isinstance(plan.splits.task, RowTask)
        self.plan, self.task, self.trainer = plan, plan.splits.task, trainer
        self.start = copy_of(plan.model, plan.processor)

    def rehearse(self, seen: Examples) -> Any:
        """A copy of the model after as many epochs on `seen` as the real run had on all its rows."""
        real, model, rows = self.trainer, copy_of(self.start, self.plan.processor), self.plan.encode_training(seen)
        steps = min(MOST_STEPS, math.ceil(real.state.max_steps * len(rows) / len(real.train_dataset)))
        warmup = real.args.get_warmup_steps(real.state.max_steps) * steps // real.state.max_steps
        progress = Progress(not self.plan.training.get("disable_tqdm"), every_log=False, description="Calibrating")
        with tempfile.TemporaryDirectory() as folder, closing(progress):
            args = copy.copy(real.args)
            vars(args).update(SILENT, output_dir=folder, max_steps=steps, warmup_steps=warmup)
            trainer = type(real)(model, args, real.data_collator, rows, processing_class=real.processing_class)
            trainer.remove_callback(PrinterCallback)
            trainer.add_callback(progress)
            trainer.train()
        return model

    def margin_on(self, model: Any, rows: Examples) -> float:
        return margin(self.task.logits(model, self.plan.processor, sample_rows(rows, MARGIN_ROWS, 0)))

    def apply(self) -> None:
        """How far new prototypes draw apart depends on the steps, so each model's logits count in its own margins."""
        model, rows, args = self.plan.model, self.plan.splits.train, self.trainer.args
        names = names_of(model.config)
        relative = model.config.head_type == "prototype" and not self.start.head.started.any()
        logits, targets = np.empty((0, len(names))), []
        with without_notices():
            unit = self.margin_on(model, rows) if relative else 1.0
            if (halves := halves_of(self.task, rows, args.seed)) and halves.evaluation:
                rehearsed = self.rehearse(halves.train)
                logits = self.task.logits(rehearsed, self.plan.processor, halves.evaluation)
                targets = self.task.targets(halves.evaluation, model.config)
                if relative:
                    # With twice the rows, the real model is less unsure of unseen ones than the rehearsal is.
                    logits /= self.margin_on(rehearsed, halves.train) ** (2 / 3) * margin(logits) ** (1 / 3)
        if not targets:
            notice("There are too few distinct rows to check the probabilities on, so they are only a guess.")
        counts = Counter(rows.column("label"))
        shares = np.array([counts[name] + 1 for name in names])
        even = bool(args.class_weights)
        guesses = (USUAL_MARGIN * math.log(len(names)), USUAL_LEAN) if relative else (1.0, float(even))
        factor, offsets = fit_calibration(logits, np.array(targets), shares, *guesses)
        if even:
            # The judged rows have the data's own shares. Bayes' rule turns their odds into those of even classes.
            offsets -= np.log(shares / shares.mean())
        model.head.rescale(factor / unit, torch.from_numpy(offsets).to(model.head.centre))
