"""The SetFit package, run as its paper describes: 20 iterations of pairs, batches of 16, one epoch at 2e-5."""

import math
import tempfile
from contextlib import nullcontext
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from datasets import Dataset
from transformers import set_seed

from adapt_hf.data.examples import Examples
from adapt_hf.recipes.arguments import gains_from_bf16
from adapt_hf.tasks.metrics import Classification
from adapt_hf.training.packing import without_padding

from .suites import Set

ITERATIONS, BATCH_SIZE = 20, 16


def setfit_steps(train: Examples) -> int:
    return math.ceil(2 * ITERATIONS * len(train) / BATCH_SIZE)


def hurried(encoder: Any) -> Any:
    """Our own packing and precision, in well under half the time. Timings are of SetFit as it comes, without this."""
    device, plain = encoder.device.type, encoder.forward

    # sentence-transformers calls `forward` itself, which would skip the hooks that pack.
    @torch.autocast(device, torch.bfloat16, enabled=gains_from_bf16(device, encoder.config.hidden_size))
    def forward(**inputs: Any) -> Any:
        with patch.object(encoder, "forward", plain), without_padding(encoder):
            return encoder(**inputs)

    return patch.object(encoder, "forward", forward)


def train_setfit(one: Set, train: Examples, seed: int, steps: int = -1, clock: Any = None) -> Any:
    from setfit import SetFitModel, Trainer, TrainingArguments

    set_seed(seed)
    model = SetFitModel.from_pretrained(one.encoder)
    model.model_body.max_seq_length = one.max_length
    encoder = model.model_body[0].auto_model
    rows = Dataset.from_dict({"text": train.column("text"), "label": train.column("label")})
    with tempfile.TemporaryDirectory() as folder, nullcontext() if clock else hurried(encoder):
        quiet = {"save_strategy": "no", "logging_strategy": "no", "report_to": "none", "show_progress_bar": False}
        args = TrainingArguments(folder, BATCH_SIZE, 1, steps, num_iterations=ITERATIONS, seed=seed, **quiet)
        Trainer(model, args, rows, callbacks=clock and [clock]).train()
    return model


def score_setfit(model: Any, test: Examples) -> dict[str, Any]:
    probabilities = np.asarray(model.predict_proba(test.column("text"), as_numpy=True), dtype=float)
    names = list(model.model_head.classes_)
    truth = [names.index(label) for label in test.column("label")]
    return Classification().compute(predictions=probabilities, references=truth, names=names)
