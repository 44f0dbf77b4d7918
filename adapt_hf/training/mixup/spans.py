"""Swap each row's least salient span for its partner's most salient one."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...models.losses import IGNORED


class Swap(NamedTuple):
    """Tokens from `source` on in the partner replace those from `start` on in the row."""

    row: int
    start: int
    partner: int
    source: int
    length: int


class _Sentence(NamedTuple):
    """One sentence of one row. `cuts` marks where a span may start or end, and has one entry more than the row."""

    tokens: np.ndarray
    scores: np.ndarray
    cuts: np.ndarray

    def spans(self, length: int) -> tuple[np.ndarray, np.ndarray]:
        """The start of each run of that many movable tokens, and its total saliency."""
        window = np.ones(length)
        starts = np.flatnonzero(np.convolve(self.tokens, window, "valid") == length)
        return starts, np.convolve(self.scores, window, "valid")[starts]


def number_sentences(input_ids: Tensor, mask: Tensor, special: Collection[int], separators: Collection[int]) -> Tensor:
    """A positive number shared by the tokens of each sentence of a row, and 0 for special tokens and padding."""
    real = mask.bool()
    ends = real & torch.isin(input_ids, input_ids.new_tensor(list(separators)))
    return (1 + ends.cumsum(1)) * (real & ~torch.isin(input_ids, input_ids.new_tensor(list(special))))


def entity_starts(tags: Tensor, names: Mapping[int, str]) -> Tensor:
    """Which tokens have a tag that does not continue an entity. Spans cut only there need no tag repaired."""
    inside = [index for index, name in names.items() if name[:2].upper() in ("I-", "E-", "L-", "I_", "I")]
    return (tags != IGNORED) & ~torch.isin(tags, tags.new_tensor(inside))


def later_pieces(input_ids: Tensor, tokenizer: Any) -> Tensor:
    """Which tokens plainly go on with a word. Some scripts tag those too, so the tags alone do not tell."""
    ids, positions = input_ids.unique(return_inverse=True)
    pieces = tokenizer.convert_ids_to_tokens(ids.tolist())
    marks_starts = any(piece.startswith(("▁", "Ġ")) for piece in pieces)
    later = [piece.startswith("##") or (marks_starts and piece.isascii() and piece.isalnum()) for piece in pieces]
    return torch.tensor(later, device=ids.device)[positions]


def pair_up(rows: int) -> list[int]:
    """Neighbours are each other's partners, so splitting a batch evenly keeps them. An odd last row takes the first."""
    return [row ^ 1 if row ^ 1 < rows else 0 for row in range(rows)]


def choose_swaps(scores: Tensor, sentences: Tensor, share: float, starts: Tensor | None = None) -> list[Swap]:
    """One swap for each sentence of each row: `share` of its length, at least 1 token and at most the partner's length.

    With `starts`, spans begin only at the marked tokens and end only before one, or with their sentence.
    """
    numbers, values = sentences.cpu().numpy(), scores.cpu().numpy()
    allowed = np.ones_like(numbers, dtype=bool) if starts is None else starts.cpu().numpy()

    def sentence(row: int, number: int) -> _Sentence:
        tokens = numbers[row] == number
        return _Sentence(tokens, np.where(tokens, values[row], 0), np.append(allowed[row] | ~tokens, True))

    swaps = []
    for row, partner in enumerate(pair_up(len(numbers))):
        for number in np.unique(numbers[row][numbers[row] > 0]):
            if found := _choose_spans(sentence(row, number), sentence(partner, number), share):
                start, source, length = found
                swaps.append(Swap(row, start, partner, source, length))
    return swaps


def _choose_spans(own: _Sentence, partner: _Sentence, share: float) -> tuple[int, int, int] | None:
    wanted = min(max(int(share * own.tokens.sum() + 1e-9), 1), int(partner.tokens.sum()))
    for length in range(wanted, 0, -1):
        sources, totals = partner.spans(length)
        for source in sources[np.argsort(-totals, kind="stable")]:
            end = source + length
            while source > 0 and not partner.cuts[source]:
                source -= 1
            while not partner.cuts[end]:
                end += 1
            if not partner.tokens[source:end].all():
                continue
            starts, own_totals = own.spans(end - source)
            whole = own.cuts[starts] & own.cuts[starts + end - source]
            if whole.any():
                return int(starts[whole][own_totals[whole].argmin()]), int(source), int(end - source)
    return None


def apply_swaps(values: Tensor, swaps: list[Swap]) -> Tensor:
    """Token ids or tags, shaped (rows, tokens), after the swaps."""
    mixed = values.clone()
    for row, start, partner, source, length in swaps:
        mixed[row, start : start + length] = values[partner, source : source + length]
    return mixed


def partner_shares(sentences: Tensor, swaps: list[Swap]) -> Tensor:
    """The share of each row's movable tokens that came from its partner."""
    taken = torch.zeros(len(sentences))
    for swap in swaps:
        taken[swap.row] += swap.length
    return taken.to(sentences.device) / (sentences > 0).sum(1).clamp(min=1)
