"""Splits a padded batch into groups of like length. On a CPU, padding costs as much as text does."""

from collections.abc import Iterator
from typing import Any

import torch

# What one more pass through the encoder costs, in tokens: it reads all the weights and adds to all their gradients.
PASS_COST = 48


def pass_cost(model: Any) -> float:
    """A trained embedding table adds to it: each pass fills and adds a gradient as large as the whole table."""
    table = model.get_input_embeddings().weight
    rest = sum(parameter.numel() for parameter in model.parameters()) - table.numel()
    return PASS_COST * (1 + table.requires_grad * table.numel() / rest)


def group_ends(lengths: list[int], per_pass: float) -> list[int]:
    """Where to cut rising lengths so that padded tokens and passes together cost the least."""
    best: list[tuple[float, list[int]]] = [(0, [])]
    for end, longest in enumerate(lengths, 1):
        best.append(
            min((cost + per_pass + (end - start) * longest, [*ends, end]) for start, (cost, ends) in enumerate(best))
        )
    return best[-1][1]


def length_groups(batch: dict[str, Any], model: Any) -> Iterator[dict[str, Any]]:
    """The groups, each cut to its longest row; or the batch itself, unless it is plainly tokens and labels."""
    mask = batch.get("attention_mask")
    tokens = [name for name in batch if name != "labels"]
    if (
        mask is None
        or "input_ids" not in batch
        or any(getattr(batch[name], "shape", 0) != mask.shape for name in tokens)
    ):
        yield batch
        return
    if batch["labels"].shape == mask.shape and not batch["labels"].is_floating_point():
        tokens.append("labels")
    # Only the right is cut, so no token's position changes.
    lengths, order = (mask * torch.arange(1, mask.shape[1] + 1)).amax(1).sort(stable=True)
    start = 0
    for end in group_ends(lengths.tolist(), pass_cost(model)):
        rows, width = order[start:end], int(lengths[end - 1])
        yield {name: value[rows, :width] if name in tokens else value[rows] for name, value in batch.items()}
        start = end
