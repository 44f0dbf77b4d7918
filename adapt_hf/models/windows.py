"""A row that is too long for one pass is read in windows, and their vectors are averaged by their relevance."""

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig

from .configuration_adapt import AdaptVIBConfig

# Positions that RoBERTa-like encoders spend on their padding offset, and the length of an encoder that states none.
RESERVED_POSITIONS = 2
DEFAULT_MAX_LENGTH = 512
UNSTATED = 10**9


def longest_input(encoder: PreTrainedConfig, otherwise: int = DEFAULT_MAX_LENGTH) -> int:
    """The tokens that the encoder takes in one pass. `otherwise` stands in where its config does not say."""
    positions = getattr(encoder, "max_position_embeddings", otherwise)
    positions = UNSTATED if positions < 0 else positions  # XLNet has no limit
    return positions if positions & (positions - 1) == 0 else positions - RESERVED_POSITIONS


class Windows(nn.Module):
    #: A window's weight is the softmax, over its row, of its vector times this. With zeros, all weigh the same.
    relevance: Tensor

    def __init__(self, config: AdaptVIBConfig, width: int) -> None:
        super().__init__()
        self.config = config
        self.register_buffer("relevance", torch.empty(width))

    def split(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, list[int]]:
        """The ids and mask of all the windows, and how many each row has.

        Each window has its row's opening and closing tokens. A long row's windows are all full and evenly spaced, so
        they overlap a little.
        """
        length, opening, closing = self.config.window_tokens, self.config.opening_tokens, self.config.closing_tokens
        assert length is not None
        ids, tokens = ids.gather(1, (mask == 0).long().argsort(dim=1, stable=True)), mask.long().sum(1)
        spare = (tokens - length).clamp(min=0)
        gaps = -(-spare // (length - opening - closing))
        rows = torch.repeat_interleave(gaps + 1)
        number = torch.arange(len(rows), device=ids.device) - ((gaps + 1).cumsum(0) - gaps - 1)[rows]
        start = number * spare[rows] // gaps[rows].clamp(min=1)
        slots = torch.arange(length, device=ids.device)
        shifts = torch.where(slots < length - closing, start[:, None], spare[rows, None]) * (slots >= opening)
        return ids[rows[:, None], slots + shifts], (slots < tokens[rows, None]).long(), (gaps + 1).tolist()

    def weights(self, vectors: Tensor) -> Tensor:
        """Of one row's windows."""
        return (vectors * self.relevance.float()).sum(-1).softmax(0)

    def join(self, vectors: Tensor, counts: list[int]) -> Tensor:
        return torch.stack([(self.weights(own)[:, None] * own).sum(0) for own in vectors.split(counts)])
