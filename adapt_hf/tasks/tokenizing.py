"""Tokenizers, for every task that reads text."""

import json
from collections.abc import Iterator
from itertools import groupby, takewhile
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
    if getattr(config, "num_mel_bins", None) or getattr(config, "conv_stride", None):
        raise AdaptError("The model is a speech encoder, and the data is text. Give a text encoder with --model.")
    if getattr(config, "image_size", None) or getattr(config, "vision_config", None):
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
    """A tokenizer that itself puts `prompt` before each text, in place of any earlier one. `None` changes nothing."""
    earlier = tokenizer.init_kwargs.get("prompt", "")
    prompt = earlier if prompt is None else prompt
    if prompt == earlier and not (lower_case and tokenizer.is_fast):
        return tokenizer
    if not tokenizer.is_fast:
        raise AdaptError('Only a fast tokenizer can keep a prompt, and this encoder has none. Give --prompt "".')
    stored = json.loads(tokenizer.backend_tokenizer.to_str()) | {"padding": None, "truncation": None}
    if "unprompted" in tokenizer.init_kwargs:
        stored |= tokenizer.init_kwargs["unprompted"]
    elif earlier:  # adapt-hf 0.1 kept the prompt in the normaliser's first step
        del stored["normalizer"]["normalizers"][0]
    if lower_case:
        steps = filter(None, [{"type": "Lowercase"}, stored["normalizer"]])
        stored["normalizer"] = {"type": "Sequence", "normalizers": list(steps)}
    if not prompt:
        return generic_tokenizer(tokenizer, _built(stored), prompt=prompt)
    unprompted = {part: stored[part] for part in ("pre_tokenizer", "post_processor")}
    return generic_tokenizer(tokenizer, _built(_prompted(stored, prompt)), prompt=prompt, unprompted=unprompted)


def generic_tokenizer(like: Any, backend: Tokenizer, **saved: Any) -> Any:
    """Around a copy of `backend`. A model's own class would build its normaliser anew when it is loaded."""
    settings = {name: getattr(like, name) for name in KEPT_SETTINGS} | like.special_tokens_map
    return PreTrainedTokenizerFast(tokenizer_object=backend, **settings, **saved)


def _built(stored: dict[str, Any]) -> Tokenizer:
    return Tokenizer.from_str(json.dumps(stored))


def _prompted(stored: dict[str, Any], prompt: str) -> dict[str, Any]:
    """A tokenizer.json with the prompt's tokens in its template. A normaliser would repeat them after added tokens."""
    plain = _built(stored)
    opening = plain.encode(prompt.removesuffix(" "), add_special_tokens=False).ids
    specials = {}

    def template(*names: str) -> Iterator[dict[str, Any]]:
        """The pieces of a sample's encoding: each special token, and in place of each text the prompt and its name."""
        sample, texts = plain.encode("a", "a" if names[1:] else None), iter(names)
        tokens = zip(sample.special_tokens_mask, sample.type_ids, sample.sequence_ids, sample.ids, strict=True)
        for (special, type_id, _), run in groupby(tokens, lambda token: token[:3]):
            for token_id in [token[3] for token in run] if special else opening:
                name = plain.id_to_token(token_id)
                specials[name] = {"id": name, "ids": [token_id], "tokens": [name]}
                yield {"SpecialToken": {"id": name, "type_id": type_id}}
            if not special:
                yield {"Sequence": {"id": next(texts), "type_id": type_id}}

    templates = {"single": list(template("A")), "pair": list(template("A", "B")), "special_tokens": specials}
    forms = [stored | {"post_processor": {"type": "TemplateProcessing", **templates}}]
    # Where a space belongs to the next token, as in byte-level BPE, the text's first word must get the prompt's last.
    for space in " ▁":
        first = {"type": "Metaspace", "replacement": space, "prepend_scheme": "first", "split": False}
        steps = list(filter(None, [first, stored["pre_tokenizer"]]))
        forms.append(forms[0] | {"pre_tokenizer": {"type": "Sequence", "pretokenizers": steps}})
    wanted = plain.encode(f"{prompt}a b").ids
    return next((form for form in forms if _built(form).encode("a b").ids == wanted), forms[0])


def edges_of(tokenizer: Any) -> tuple[int, int]:
    """How many tokens come before a text's own, and after them."""
    closing = tokenizer("a", return_special_tokens_mask=True)["special_tokens_mask"][::-1].index(0)
    prompt = tokenizer.init_kwargs.get("prompt", "")
    # The two texts part where the prompt ends, whichever token its last space goes to.
    pairs = zip(*tokenizer(["a", "i"])["input_ids"], strict=False)
    shared = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
    return (shared if prompt else tokenizer.num_special_tokens_to_add() - closing), closing
