"""Tokenizers, for every task that reads text."""

import json
from itertools import takewhile
from typing import Any

from tokenizers import Tokenizer
from transformers import AutoTokenizer, PreTrainedConfig, PreTrainedTokenizerFast

from ..data.limits import MAX_ROW_TOKENS
from ..errors import AdaptError
from ..models.windows import DEFAULT_MAX_LENGTH, UNSTATED, longest_input
from ..storage.loading import encoder_config

KEPT_SETTINGS = ("model_input_names", "model_max_length", "padding_side", "truncation_side")


def load_tokenizer(model: str, whole: PreTrainedConfig) -> Any:
    """A tokenizer whose `model_max_length` is the limit on a row, so that the limit is saved with the model."""
    config = encoder_config(whole)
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
    stated = tokenizer.model_max_length if tokenizer.model_max_length < UNSTATED else DEFAULT_MAX_LENGTH
    longest = MAX_ROW_TOKENS if getattr(whole, "window_tokens", None) else longest_input(config)
    tokenizer.model_max_length = min(longest, stated)
    return tokenizer


def with_prompt(tokenizer: Any, prompt: str | None, lower_case: bool = False) -> Any:
    """A tokenizer that itself puts `prompt` before each text, in place of any earlier one. `None` changes nothing.

    It is of the generic class, since a model's own class would build its normaliser anew when it is loaded.
    """
    earlier = tokenizer.init_kwargs.get("prompt", "")
    prompt = earlier if prompt is None else prompt
    if prompt == earlier and not (lower_case and tokenizer.is_fast):
        return tokenizer
    if not tokenizer.is_fast:
        raise AdaptError('Only a fast tokenizer can keep a prompt, and this encoder has none. Give --prompt "".')
    stored = json.loads(tokenizer.backend_tokenizer.to_str())
    steps = stored["normalizer"]["normalizers"][1:] if earlier else [stored["normalizer"]]
    steps = [prompt and {"type": "Prepend", "prepend": prompt}, lower_case and {"type": "Lowercase"}, *steps]
    stored["normalizer"] = {"type": "Sequence", "normalizers": list(filter(None, steps))}
    for token in stored["added_tokens"] if prompt else ():
        token["normalized"] = False  # or it would match only with the prompt before it
    settings = {name: getattr(tokenizer, name) for name in KEPT_SETTINGS} | tokenizer.special_tokens_map
    return PreTrainedTokenizerFast(tokenizer_object=Tokenizer.from_str(json.dumps(stored)), prompt=prompt, **settings)


def edges_of(tokenizer: Any) -> tuple[int, int]:
    """How many tokens come before a text's own, and after them."""
    closing = tokenizer("a", return_special_tokens_mask=True)["special_tokens_mask"][::-1].index(0)
    prompt = tokenizer.init_kwargs.get("prompt", "")
    # The two texts part where the prompt ends, whichever token its last space goes to.
    pairs = zip(*tokenizer(["a", "i"])["input_ids"], strict=False)
    shared = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
    return (shared if prompt else tokenizer.num_special_tokens_to_add() - closing), closing
