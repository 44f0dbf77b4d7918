"""Tokenizers, for every task that reads text."""

from typing import Any

from transformers import AutoTokenizer, PreTrainedConfig

from ..errors import AdaptError

# Positions that RoBERTa-like encoders spend on their padding offset, and the length that no default exceeds.
RESERVED_POSITIONS = 2
DEFAULT_MAX_LENGTH = 512
UNSTATED = 10**9


def load_tokenizer(model: str, config: PreTrainedConfig, max_length: int | None) -> Any:
    """A tokenizer whose `model_max_length` is the limit on a row, so that the limit is saved with the model."""
    if hasattr(config, "num_mel_bins") or hasattr(config, "conv_stride"):
        raise AdaptError("The model is a speech encoder, and the data is text. Give a text encoder with --model.")
    tokenizer = AutoTokenizer.from_pretrained(model, config=config)
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise AdaptError(f"{model} is incomplete: it has no tokenizer files. Copy or download the whole folder again.")
    positions = getattr(config, "max_position_embeddings", DEFAULT_MAX_LENGTH)
    longest = positions if positions & (positions - 1) == 0 else positions - RESERVED_POSITIONS
    if max_length is None:
        stated = tokenizer.model_max_length
        max_length = min(longest, stated if stated < UNSTATED else DEFAULT_MAX_LENGTH)
    elif max_length > longest:
        raise AdaptError(f"max_length is {max_length}; {model} takes from 8 to {longest} tokens.")
    tokenizer.model_max_length = max_length
    return tokenizer
