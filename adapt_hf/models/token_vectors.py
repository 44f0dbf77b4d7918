"""The encoder of `--preset tiny`. It has no layers: a text is a weighted sum of vectors that are looked up."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import PreTrainedModel
from transformers import initialization as init
from transformers.modeling_outputs import BaseModelOutputWithPooling

from .configuration_adapt import TokenVectorsConfig

# Adam moves every vector as far, so a pair's, which few rows teach, counts for less than a token's.
PAIR_WEIGHT = 0.3
# Odd, so that the pairs of one token never share a hash.
HASH_FACTOR = 40_503


def looked_up(values: Tensor, indices: Tensor) -> Tensor:
    """`values[indices]`, which would be exported as a slower operator."""
    return values.index_select(0, indices.flatten()).view(indices.shape)


class TokenVectors(PreTrainedModel):
    """Each token has a vector, and so has each common pair of neighbours. The first positions have their own weights.

    Its only output is `pooler_output`. Row 0 of the table stays zero, for the tokens and pairs without a vector.
    """

    config_class = TokenVectorsConfig
    base_model_prefix = "token_vectors"
    supports_gradient_checkpointing = True
    _supports_sdpa = True
    _supports_flash_attn = True

    #: The table's row for each token id, and for each hash of a pair.
    token_rows: Tensor
    pair_rows: Tensor

    def __init__(self, config: TokenVectorsConfig) -> None:
        super().__init__(config)
        self.table = nn.Embedding(1 + config.token_vectors + config.pair_vectors, config.hidden_size, padding_idx=0)
        self.position_log_weights = nn.Parameter(torch.empty(config.weighted_positions))
        self.register_buffer("token_rows", torch.empty(config.vocab_size, dtype=torch.int32))
        self.register_buffer("pair_rows", torch.empty(config.pair_hashes, dtype=torch.int32))
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        for tensor in (*module.parameters(recurse=False), *module.buffers(recurse=False)):
            init.zeros_(tensor)

    def get_input_embeddings(self) -> nn.Module:
        return self.table

    def pair_hashes(self, input_ids: Tensor) -> Tensor:
        """Of each token with the one before it."""
        return (F.pad(input_ids, (1, -1)) * HASH_FACTOR + input_ids) % self.config.pair_hashes

    def forward(self, input_ids: Tensor, attention_mask: Tensor | None = None, **_: Any) -> BaseModelOutputWithPooling:
        mask = torch.ones_like(input_ids) if attention_mask is None else attention_mask
        pairs = self.pair_hashes(input_ids * mask)
        rows = torch.cat([looked_up(self.token_rows, input_ids), looked_up(self.pair_rows, pairs)], 1)
        positions = mask.cumsum(1).clamp(max=self.config.weighted_positions)
        weights = looked_up(F.pad(self.position_log_weights.exp(), (1, 0)), positions * mask)
        weights = torch.cat([weights, PAIR_WEIGHT * weights], 1)
        return BaseModelOutputWithPooling(pooler_output=(weights[:, None] @ self.table(rows))[:, 0])
