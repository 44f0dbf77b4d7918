"""Collators that wrap the user's own, and add what a mixup needs to each training batch."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor
from transformers import DataCollatorWithPadding

from ...errors import AdaptError
from .spans import number_sentences

# Keys of rows and batches that are for the trainer, and never reach the model.
SENTENCES = "mix_sentences"
ROW = "mix_row"
PARTNER = "mix_partner"


class WrappingCollator:
    """Wraps a collator, or pads with a tokenizer or feature extractor."""

    def __init__(self, collator: Any) -> None:
        self.collator: Callable[[list[Any]], Mapping[str, Any]] = (
            DataCollatorWithPadding(collator) if hasattr(collator, "pad") else collator
        )
        self.tokenizer = getattr(self.collator, "tokenizer", None)


class SSMixCollator(WrappingCollator):
    """Adds `mix_sentences`: the number of each token's sentence, and 0 for the tokens that must not move.

    Args:
        collator: The collator to wrap, or a tokenizer to pad with.
        tokenizer: Names the special tokens, if the collator has none. Without any, they are taken to be those that
            open and close the rows.
    """

    def __init__(self, collator: Any, tokenizer: Any = None) -> None:
        super().__init__(collator)
        known = (one for one in (tokenizer, self.tokenizer) if hasattr(one, "all_special_ids"))
        self.tokenizer = next(known, None)

    def __call__(self, rows: list[Any]) -> dict[str, Any]:
        batch = dict(self.collator(rows))
        if "input_ids" not in batch:
            raise AdaptError("Span mixups swap tokens, and these batches have no input_ids. Use ciaug or tmix instead.")
        ids = batch["input_ids"]
        mask = batch.get("attention_mask", torch.ones_like(ids))
        return {**batch, SENTENCES: number_sentences(ids, mask, *self.special_tokens(ids, mask))}

    def special_tokens(self, ids: Tensor, mask: Tensor) -> tuple[set[int], set[int]]:
        """All ids that stay in place, and those of them that end a sentence."""
        if (tokenizer := self.tokenizer) is not None:
            # An unknown token stands for a word, so it moves like one.
            special = set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}
            return special, {tokenizer.sep_token_id, tokenizer.eos_token_id} - {None}
        rows = [row[kept.bool()].tolist() for row, kept in zip(ids, mask, strict=True) if kept.any()]
        closing = {row[-1] for row in rows}
        return closing | {row[0] for row in rows}, closing


class CIAugCollator(WrappingCollator):
    """Collates each training row together with its partner, which follows it in the batch. Other rows pass through.

    Args:
        collator: The collator to wrap, or a tokenizer or feature extractor to pad with.
    """

    def __call__(self, rows: list[Any]) -> Mapping[str, Any]:
        if PARTNER not in rows[0]:
            return self.collator(rows)
        # The row has lost the columns that the model does not take; its partner must lose the same.
        names = [name for name in rows[0] if name not in (ROW, PARTNER)]
        batch = self.collator([{name: one[name] for name in names} for row in rows for one in (row, row[PARTNER])])
        return {**batch, ROW: torch.tensor([row[ROW] for row in rows])}


class PairedRows(torch.utils.data.Dataset):
    """A dataset's rows, each with its index and its partner. `partners` is refilled in place for each epoch."""

    def __init__(self, dataset: Any, partners: Tensor) -> None:
        self.dataset, self.partners = dataset, partners

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: int) -> dict[str, Any]:
        return {**self.dataset[index], ROW: index, PARTNER: self.dataset[int(self.partners[index])]}
