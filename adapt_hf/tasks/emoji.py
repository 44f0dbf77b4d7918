"""Emoji that a vocabulary lacks would all be one unknown token. The tokenizer spells them by their Unicode names."""

import unicodedata
from functools import cache
from typing import Any

import regex
import sentencepiece
from sentencepiece.sentencepiece_model_pb2 import NormalizerSpec  # type: ignore[attr-defined]
from tokenizers import normalizers

from .tokenizing import generic_tokenizer

# U+FE0F follows many emoji, and would make their whole word unknown.
SYMBOLS = "".join(map(chr, [*range(0x2000, 0x3300), 0xFE0F, *range(0x1F000, 0x1FB00)]))
NAMES = {one: name for one in regex.findall(r"[\p{Emoji}\uFE0F]", SYMBOLS) if (name := unicodedata.name(one, ""))}
# A flag keeps its two letters, and a skin tone nothing.
UNSPOKEN = regex.compile(r"REGIONAL INDICATOR SYMBOL LETTER|EMOJI MODIFIER.*|VARIATION SELECTOR.*")


def with_emoji_names(tokenizer: Any) -> Any:
    """A tokenizer whose normaliser does this, so that it is saved and exported with the model."""
    kept = tokenizer.init_kwargs
    # adapt-hf 0.1 kept its prompt in the normaliser's first step, where `with_prompt` looks for it.
    if not tokenizer.is_fast or (kept.get("prompt") and "unprompted" not in kept):
        return tokenizer
    text = " ".join(NAMES)
    encoded = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
    tokens = zip(encoded["input_ids"], encoded["offset_mapping"], strict=True)
    unknown = "".join(text[start:end] for token, (start, end) in tokens if token == tokenizer.unk_token_id)
    if not unknown:
        return tokenizer
    prompt = {name: kept[name] for name in ("prompt", "unprompted") if name in kept}
    spelling = generic_tokenizer(tokenizer, tokenizer.backend_tokenizer, **prompt)
    steps = [normalizers.Precompiled(character_map(unknown)), tokenizer.backend_tokenizer.normalizer]
    spelling.backend_tokenizer.normalizer = normalizers.Sequence([step for step in steps if step is not None])
    return spelling


@cache
def character_map(characters: str) -> bytes:
    """SentencePiece's table, which takes one pass over a text. `Replace` would take one for each emoji."""
    rules = [(one, f" {UNSPOKEN.sub('', NAMES[one]).lower()} ") for one in characters if one in NAMES]
    sentencepiece.set_min_log_level(1)
    stored = sentencepiece.SentencePieceNormalizer(norm_map=rules).serialized_normalizer_spec()
    return NormalizerSpec.FromString(stored).precompiled_charsmap
