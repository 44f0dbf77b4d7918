"""How a run reads a text: the prompt before it, the tokens kept of it, and the windows of a long one."""

import copy
from typing import Any

from transformers import PreTrainedConfig

from ..data.examples import Examples
from ..data.limits import MAX_ROW_TOKENS
from ..data.sampling import sample_rows
from ..errors import AdaptError, UnusedOption
from ..models.windows import DEFAULT_MAX_LENGTH, longest_input
from ..options import RunOptions
from ..storage.loading import encoder_config
from ..storage.sentence_files import Usage
from ..tasks.text_windows import are_documents
from ..tasks.tokenizing import edges_of, with_prompt

# An encoder that allows this many tokens is given the usual number by default, as time grows with their square.
VERY_LONG = 8_000
# A row of more tokens than the first is long. Documents get windows of the second: those are cheap to train on, and a
# sentence that matters is not lost in them.
DOCUMENT_TOKENS, DOCUMENT_WINDOW = 192, 32
MEASURED_ROWS = 200


def reading_of(
    rows: Examples, run: RunOptions, config: PreTrainedConfig, tokenizer: Any, usage: Usage | None, windows: bool | None
) -> tuple[Any, dict[str, Any]]:
    """The run's processor, and the config fields that go with it.

    Args:
        usage: `None` for a run that uses the bare encoder, as format version 1 did.
        windows: Whether a new head can read windows; `None` for a trained model, which goes on as it is.
    """
    if run.prompt is not None and rows.kind in ("tagging", "speech"):
        raise UnusedOption("A prompt goes before a text or a pair, and these rows are neither.", ["prompt"])
    if rows.kind == "speech":
        if run.max_length is not None:
            raise AdaptError("--max-length counts tokens, and clips are used whole. Leave it out.")
        return tokenizer, {}
    if windows is None and run.prompt not in (None, tokenizer.init_kwargs.get("prompt", "")):
        raise AdaptError("A trained model keeps its prompt. Leave out --prompt, or start from a plain encoder.")
    if rows.kind == "tagging":
        tokenizer = with_prompt(tokenizer, "")
    elif usage and windows is not None:
        tokenizer = with_prompt(tokenizer, usage.prompt if run.prompt is None else run.prompt, usage.lower_case)
    longest, length = longest_input(encoder_config(config)), tokenizer.model_max_length
    fields: dict[str, Any] = {}
    if windows is None and getattr(config, "window_tokens", None):
        edges, text = config.opening_tokens + config.closing_tokens, rows.kind == "text"
        fields["window_tokens"] = _window(rows, tokenizer, config.window_tokens, edges) if text else None
        length = length if text else min(length, longest)
    elif windows is not None and usage:
        trained_on = usage.length and usage.length * (2 if rows.kind == "pair" else 1)
        length = min(trained_on or length, longest)
        length = DEFAULT_MAX_LENGTH if length >= VERY_LONG else length
        opening, closing = edges_of(tokenizer)
        if opening + closing > min(length, run.max_length or length) * 3 // 4:
            raise AdaptError("The prompt leaves hardly any room for a text. Shorten it, or raise --max-length.")
        fields = {"opening_tokens": opening, "closing_tokens": closing}
        if not tokenizer.init_kwargs.get("prompt"):
            fields["pools_prompt"] = True
        if windows and rows.kind == "text":
            one_pass = run.max_length if run.max_length and run.max_length <= longest else None
            fields["window_tokens"] = one_pass or _window(rows, tokenizer, length, opening + closing)
            length = MAX_ROW_TOKENS
    if (run.max_length or 0) > (most := MAX_ROW_TOKENS if fields.get("window_tokens") else longest):
        raise AdaptError(f"max_length is {run.max_length}; this run takes from 8 to {most:,} tokens.")
    tokenizer = copy.copy(tokenizer)
    tokenizer.model_max_length = run.max_length or length
    return tokenizer, fields


def _window(rows: Examples, tokenizer: Any, length: int, edges: int) -> int:
    texts = [text[: 20 * DOCUMENT_TOKENS] for text in sample_rows(rows, MEASURED_ROWS, 0).texts]
    long = [len(ids) > min(length, DOCUMENT_TOKENS) for ids in tokenizer(texts, verbose=False)["input_ids"]]
    return min(length, DOCUMENT_WINDOW + edges) if are_documents(long) else length
