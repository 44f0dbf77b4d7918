"""The encoder's view of a set of rows, without dropout or gradients."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence, Sized
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import Any

import torch
from torch import Tensor, nn

from ..console import track
from ..models.losses import is_target
from .threads import on_free_cores

Row = Mapping[str, Any]
Collate = Callable[[list[Row]], Mapping[str, Any]]


def backbone(model: Any) -> Any:
    """The model without its head. The stock Whisper classifier names itself as its base model."""
    return model.get_encoder() if model.base_model is model else model.base_model


def some_rows(dataset: Any, limit: int) -> list[Row]:
    """All rows, or a fixed sample of a large dataset, or the start of a stream."""
    if isinstance(dataset, torch.utils.data.IterableDataset) or not isinstance(dataset, Sized):
        return list(islice(dataset, limit))
    indices = sorted(random.Random(0).sample(range(len(dataset)), min(limit, len(dataset))))
    return [dataset[index] for index in indices]  # type: ignore[index]


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    with on_free_cores(model), ExitStack() as undo:
        if model.training:  # visiting every module twice takes a quarter as long as answering one row
            undo.callback(model.train)
            model.eval()
        yield


def like_length_batches(
    model: nn.Module, rows: Sequence[Row], collate: Collate, batch_size: int, description: str
) -> Iterator[tuple[list[int], dict[str, Any]]]:
    """Row indices and their batch on the model's device, with rows of like length together to save padding.

    The model is in evaluation mode while the batches are consumed.
    """
    lengths = [max((len(cell) for cell in row.values() if isinstance(cell, Sized)), default=0) for row in rows]
    batches: list[list[int]] = []
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        # Few rows of uneven length would otherwise be mostly padding.
        if not batches or len(batches[-1]) == batch_size or 1.3 * lengths[index] + 16 < lengths[batches[-1][0]]:
            batches.append([])
        batches[-1].append(index)
    device = next(model.parameters()).device
    with evaluating(model):
        for indices in track(batches, description):
            batch = collate([rows[index] for index in indices])
            yield indices, {name: cell.to(device) if torch.is_tensor(cell) else cell for name, cell in batch.items()}


@torch.no_grad()
def row_features(model: Any, rows: Sequence[Row], collate: Collate, batch_size: int) -> Tensor:
    """One vector a row, in order and on the CPU, from one of our models or a stock one."""
    order, vectors = [], []
    for indices, batch in like_length_batches(model, rows, collate, batch_size, "Embedding"):
        batch.pop("labels", None)
        features = model.embed(**batch) if hasattr(model, "embed") else backbone(model)(**batch)[0]
        if features.ndim == 3:
            mask = batch.get("attention_mask")
            if mask is None or mask.shape != features.shape[:2]:
                mask = features.new_ones(features.shape[:2])
            features = (features * mask[..., None]).sum(1) / mask.sum(1, keepdim=True).clamp(min=1)
        order += indices
        vectors.append(features.float().cpu())
    return torch.cat(vectors)[torch.tensor(order).argsort()]


@torch.no_grad()
def labelled_features(model: Any, rows: Sequence[Row], collate: Collate, batch_size: int) -> tuple[Tensor, Tensor]:
    """What our model's head scores, and its target, for every labelled row (or token)."""
    features, targets = [], []
    for _, batch in like_length_batches(model, rows, collate, batch_size, "Starting the head"):
        labels = batch.pop("labels")
        kept = is_target(labels, model.head.problem)
        features.append(model.embed(**batch)[kept].float())
        targets.append(labels[kept])
    return torch.cat(features), torch.cat(targets)
