"""Training on long rows: a frozen pass finds the windows that tell the labels apart, and a few of them are drawn."""

import math
from collections.abc import Iterator
from typing import Any

import torch
from datasets import Dataset
from torch import Tensor
from torch.nn import functional as F

from ..console import notice, track
from ..models.losses import SINGLE_LABEL
from ..training.features import evaluating

# A training row has at most this many windows, and a long text gives at most this many training rows.
WINDOWS_A_ROW, MOST_DRAWS = 2, 4
# Relevance is fitted to whole rows up to this many windows, if they are at least this many rows.
FITTED_WINDOWS, FEWEST_ROWS = 8_000, 6
# Standard deviations of relevance to try, within a row.
SHARPNESSES = (0, 0.5, 1, 2, 4)


def are_documents(long: list[bool]) -> bool:
    """Whether enough rows are long to learn which of their windows matter."""
    return sum(long) >= max(FEWEST_ROWS, len(long) / 10)


def ridge(inputs: Tensor, penalty: float) -> Tensor:
    """The matrix that gives a ridge regression's weights from its targets, for centred inputs of any scale."""
    gram = inputs.T @ inputs
    return torch.linalg.solve(gram + (penalty * gram.trace() / len(gram) + 1e-12) * torch.eye(len(gram)), inputs.T)


def left_out_error(vectors: Tensor, targets: Tensor) -> float:
    """Of a ridge regression, with each row left out in turn."""
    inputs = vectors - vectors.mean(0)
    hat = inputs @ ridge(inputs, inputs.shape[1] / len(inputs)) + 1 / len(inputs)
    return ((targets - hat @ targets) / (1 - hat.diagonal()[:, None])).square().mean().item()


def fit_relevance(rows: list[Tensor], targets: Tensor) -> Tensor:
    """From each row's window vectors. A window matters if rows with like labels have one like it, and others do not.

    That evidence is noisy, and needs the label. Regressing it on the vectors gives a direction that any row can use.
    """
    counts, targets = [len(row) for row in rows], targets - targets.mean(0)
    owners, vectors = torch.repeat_interleave(torch.tensor(counts)), torch.cat(rows)
    units = F.normalize(vectors - vectors.mean(0), dim=1)
    nearest = torch.stack([(units @ own.T).amax(1) for own in units.split(counts)], 1)
    alike = (targets @ targets.T).fill_diagonal_(0)
    alike = (alike - alike.sum(1, keepdim=True) / (len(rows) - 1)).fill_diagonal_(0)
    evidence = (nearest * F.normalize(alike, p=1, dim=1)[owners]).sum(1)
    within = torch.cat([row - row.mean(0) for row in rows])
    direction = ridge(within, 1.0) @ evidence
    direction /= (within @ direction).std().clamp(min=1e-12)

    def error(sharpness: float) -> float:
        return left_out_error(torch.stack([(sharpness * row @ direction).softmax(0) @ row for row in rows]), targets)

    return min(SHARPNESSES, key=error) * direction


@torch.no_grad()
def drawn_windows(model: Any, dataset: Dataset, most: int) -> Dataset:
    """The training rows with at most `most` windows each. A model without a relevance gets one on the way."""
    config, windows, generator = model.config, model.windows, torch.Generator().manual_seed(torch.initial_seed())
    opening, size = config.opening_tokens, config.window_tokens - config.opening_tokens - config.closing_tokens
    lengths = [len(row["input_ids"]) for row in dataset.select_columns("input_ids")]
    counts = [1 + math.ceil(max(0, length - config.window_tokens) / size) for length in lengths]
    if max(counts) == 1:
        return dataset
    if sum(counts) > len(counts) + FITTED_WINDOWS:
        notice(f"Long rows are read whole, {sum(lengths):,} tokens in all. --max-length cuts them, to save time.")

    def split(index: int) -> Tensor:
        ids = torch.tensor([dataset[index]["input_ids"]])
        return windows.split(ids, torch.ones_like(ids))[0] if counts[index] > 1 else ids

    def vectors_of(index: int) -> Tensor:
        with evaluating(model):
            return model.window_vectors(ids := split(index).to(model.device), torch.ones_like(ids))

    known: dict[int, Tensor] = {}
    if not windows.relevance.any() and are_documents([count > 1 for count in counts]):
        order = torch.randperm(len(counts), generator=generator)
        fitted = order[
            : max(FEWEST_ROWS, int((torch.tensor(counts)[order].cumsum(0) <= FITTED_WINDOWS).sum()))
        ].tolist()
        known = {index: vectors_of(index) for index in track(fitted, "Reading long rows")}
        targets = torch.tensor(dataset[fitted]["labels"])
        targets = F.one_hot(targets) if model.head.problem == SINGLE_LABEL else targets.view(len(fitted), -1)
        windows.relevance.copy_(fit_relevance([row.cpu() for row in known.values()], targets.float()))
    draws = min(MOST_DRAWS, round(sum(math.ceil(count / most) for count in counts) / len(counts)))

    def drawn(index: int) -> Iterator[dict[str, Any]]:
        stored, ids, weights = dataset[index], split(index), torch.ones(counts[index])
        if counts[index] > most and windows.relevance.any():
            weights = windows.weights(known[index] if index in known else vectors_of(index)).cpu() + 1e-6
        for _ in range(draws):
            chosen = torch.multinomial(weights, min(most, len(ids)), generator=generator).sort().values
            row = torch.cat(
                [ids[0, :opening], ids[chosen, opening : opening + size].flatten(), ids[0, opening + size :]]
            )
            # The mask and the token types are the same throughout a single text.
            others = {name: cell if name == "labels" else cell[:1] * len(row) for name, cell in stored.items()}
            yield others | {"input_ids": row.tolist()}

    return Dataset.from_list([row for index in track(range(len(counts)), "Choosing windows") for row in drawn(index)])
