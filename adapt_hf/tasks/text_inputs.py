"""How a run tokenizes a text: the prompt before it, the limit on its length, and the windows of a long one."""

import copy
from typing import Any

from ..data.examples import Examples
from ..data.limits import MAX_ROW_TOKENS
from ..data.sampling import sample_rows
from ..errors import AdaptError
from ..models.configuration_adapt import is_tiny
from ..models.windows import DEFAULT_MAX_LENGTH, longest_input
from ..options import RunOptions
from ..storage.loading import encoder_config
from .base import Base
from .emoji import with_emoji_names
from .text_windows import are_documents
from .tokenizing import edges_of, with_prompt

# An encoder that allows this many tokens is given the usual number by default, as time grows with their square.
VERY_LONG = 8_000
# A row of more tokens than the first is long. Documents get windows of the second: those are cheap to train on, and a
# sentence that matters is not lost in them.
DOCUMENT_TOKENS, DOCUMENT_WINDOW = 192, 32
MEASURED_ROWS = 200


def longest_of(base: Base) -> int:
    """The most tokens that the encoder takes in one pass."""
    return longest_input(encoder_config(base.config))


def default_length(base: Base, wanted: int) -> int:
    length = min(wanted, longest_of(base))
    return DEFAULT_MAX_LENGTH if length >= VERY_LONG else length


def with_length(tokenizer: Any, length: int, most: int = MAX_ROW_TOKENS) -> Any:
    """A copy that cuts rows at `length`."""
    if length > most:
        raise AdaptError(f"max_length is {length}; this run takes from 8 to {most:,} tokens.")
    tokenizer = copy.copy(tokenizer)
    tokenizer.model_max_length = length
    return tokenizer


def inputs_of_trained(base: Base, rows: Examples, options: RunOptions) -> tuple[Any, dict[str, Any]]:
    """The tokenizer and the config fields for a trained model. Only the size of its windows follows the new rows."""
    tokenizer, config = base.processor, base.config
    if options.prompt not in (None, tokenizer.init_kwargs.get("prompt", "")):
        raise AdaptError("A trained model keeps its prompt. Leave out --prompt, or start from a plain encoder.")
    fields: dict[str, Any] = {}
    if getattr(config, "window_tokens", None):
        edges, single = config.opening_tokens + config.closing_tokens, rows.kind == "text"
        fields["window_tokens"] = window_size(rows, tokenizer, config.window_tokens, edges) if single else None
    most = MAX_ROW_TOKENS if fields.get("window_tokens") else longest_of(base)
    return with_length(tokenizer, options.max_length or min(tokenizer.model_max_length, most), most), fields


def inputs_of_new(base: Base, rows: Examples, options: RunOptions, head: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The same for a new `head`, which takes the encoder's own prompt and pooling. A stock head has no fields."""
    usage, asked, most = base.usage, options.max_length, longest_of(base)
    prompt = usage.prompt if options.prompt is None else options.prompt
    tokenizer = with_emoji_names(with_prompt(base.processor, prompt, usage.lower_case))
    trained_on = usage.length and usage.length * (2 if rows.kind == "pair" else 1)
    length = default_length(base, trained_on or tokenizer.model_max_length)
    opening, closing = edges_of(tokenizer)
    if opening + closing > min(length, asked or length) * 3 // 4:
        raise AdaptError("The prompt leaves hardly any room for a text. Shorten it, or raise --max-length.")
    # The encoder's dense layers suit its own pooling alone.
    fields = dict(usage.config) if head.get("pooling") in (None, usage.config.get("pooling")) else {}
    fields |= {"opening_tokens": opening, "closing_tokens": closing}
    if not tokenizer.init_kwargs.get("prompt"):
        fields["pools_prompt"] = True
    if is_tiny(base.config):
        length, tokenizer.padding_side, tokenizer.truncation_side = most, "right", "right"
    elif head and rows.kind == "text":
        one_pass = asked and asked <= most
        fields["window_tokens"] = asked if one_pass else window_size(rows, tokenizer, length, opening + closing)
        length = most = MAX_ROW_TOKENS
    return with_length(tokenizer, asked or length, most), head and fields | head


def window_size(rows: Examples, tokenizer: Any, length: int, edges: int) -> int:
    """`length`, unless the rows are documents. `edges` counts the special and prompt tokens of each window."""
    texts = [text[: 20 * DOCUMENT_TOKENS] for text in sample_rows(rows, MEASURED_ROWS, 0).texts]
    long = [len(ids) > min(length, DOCUMENT_TOKENS) for ids in tokenizer(texts, verbose=False)["input_ids"]]
    return min(length, DOCUMENT_WINDOW + edges) if are_documents(long) else length
