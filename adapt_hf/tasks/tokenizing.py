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
    if hasattr(config, "image_size") or hasattr(config, "vision_config"):
        raise AdaptError("The model reads images, and the data is text. Give a text encoder with --model.")
    tokenizer = AutoTokenizer.from_pretrained(model, config=config, trust_remote_code=False)
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise AdaptError(f"{model} is incomplete: it has no tokenizer files. Copy or download the whole folder again.")
    if tokenizer.pad_token_id is None:
        raise AdaptError(
            f"The tokenizer of {model} has no padding token, as is usual for models that write text, such as GPT-2. "
            "Give a BERT-like encoder with --model, or a copy of this model with pad_token set in "
            "tokenizer_config.json and pad_token_id in config.json."
        )
    positions = getattr(config, "max_position_embeddings", DEFAULT_MAX_LENGTH)
    positions = UNSTATED if positions < 0 else positions  # XLNet has no limit
    longest = positions if positions & (positions - 1) == 0 else positions - RESERVED_POSITIONS
    if max_length is None:
        stated = tokenizer.model_max_length
        max_length = min(longest, stated if stated < UNSTATED else DEFAULT_MAX_LENGTH)
    elif max_length > longest:
        raise AdaptError(f"max_length is {max_length}; {model} takes from 8 to {longest} tokens.")
    tokenizer.model_max_length = max_length
    return tokenizer


def were_cut(tokenizer: Any, texts: list[list[str]], encoded: Any) -> list[bool]:
    """Whether each row of these columns lost tokens in `encoded`. Only a fast tokenizer keeps track of that."""
    if encoded.encodings is not None:
        return [bool(row.overflowing) for row in encoded.encodings]
    limit, rows = tokenizer.model_max_length, zip(encoded["input_ids"], *texts, strict=True)
    return [len(ids) == limit and len(tokenizer(*row, verbose=False)["input_ids"]) > limit for ids, *row in rows]
