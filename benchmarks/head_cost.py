"""What the `adapt-vib` head adds to a training step of BERT-base.

    python benchmarks/head_cost.py

The difference between two whole steps is smaller than their noise, so the head's work is timed alone: pooling, head,
loss, backward pass and its part of the optimiser's step. The batch is small, which counts against the head.
"""

import time
from collections.abc import Callable
from statistics import median
from unittest.mock import patch

import torch
from transformers.modeling_outputs import BaseModelOutput

from adapt_hf import AdaptVIBConfig, BertForAdaptVIB

ROWS, TOKENS, LABELS = 8, 32, 6


def step_seconds(loss: Callable[[], torch.Tensor], module: torch.nn.Module, steps: int) -> float:
    optimizer, seconds = torch.optim.AdamW(module.parameters(), 1e-5, fused=True), []
    for _ in range(1 + steps):
        start = time.process_time()
        loss().backward()
        torch.nn.utils.clip_grad_norm_(module.parameters(), 1)
        optimizer.step()
        optimizer.zero_grad()
        seconds.append(time.process_time() - start)
    return median(seconds[1:])


def main() -> None:
    model = BertForAdaptVIB(AdaptVIBConfig(num_labels=LABELS)).train()
    ids, labels = torch.randint(1000, (ROWS, TOKENS)), torch.randint(LABELS, (ROWS,))
    encoder = step_seconds(lambda: model.base_model(ids)[0].mean(), model.base_model, 3)
    states = BaseModelOutput(model.base_model(ids)[0].detach().requires_grad_())
    with patch.object(model.base_model, "forward", return_value=states):
        head = step_seconds(lambda: model(ids, labels=labels).loss, model.head, 20)
    print(f"The head adds {head / encoder:.1%} to a step of {ROWS} rows of {TOKENS} tokens.")


if __name__ == "__main__":
    main()
