"""A model on this machine that follows instructions: a chat model, or one from sequence to sequence such as Flan-T5."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from jinja2 import TemplateError
from transformers import (
    MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING,
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    PreTrainedConfig,
)

from ...storage.cards import hub_id
from ...storage.identity import input_digests
from ...storage.loading import locate, read_config, read_weights, reading
from ...storage.sentence_files import file_of
from .prompt import Message, Refused, Reply, Token

TOP_TOKENS = 5


def follows_instructions(name: str) -> bool:
    """Decoders also serve as encoders of sentences. Those have no chat template, or come with their own pooling."""
    config = read_config(source := locate(name))
    if _is_seq2seq(config):
        return True
    if not any(one.endswith(("ForCausalLM", "LMHeadModel", "ForConditionalGeneration")) for one in _classes(config)):
        return False
    return not file_of(name, source, "modules.json") and bool(getattr(_tokenizer(source), "chat_template", None))


def _classes(config: PreTrainedConfig) -> list[str]:
    return config.architectures or []


def _is_seq2seq(config: PreTrainedConfig) -> bool:
    generates = any(one.endswith("ForConditionalGeneration") for one in _classes(config))
    return generates and config.is_encoder_decoder and type(config) in MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING


def _tokenizer(source: str) -> Any:
    with reading(source, "tokenizer or feature extractor"):
        return AutoTokenizer.from_pretrained(source, trust_remote_code=False)


def public_name(name: str) -> str:
    """For a card, which holds no path."""
    return hub_id(name) or Path(name).expanduser().resolve().name


class LocalModel:
    """Its weights are read when it is first asked something that the cache lacks."""

    workers, host = 1, None

    def __init__(self, name: str) -> None:
        self.name, self.source = public_name(name), locate(name)
        self.config, self.tokenizer = read_config(self.source), _tokenizer(self.source)
        self.is_seq2seq = _is_seq2seq(self.config)
        self.identity = [*input_digests(model=name).values()] or [name]

    @cached_property
    def model(self) -> Any:
        kind, device = AutoModelForSeq2SeqLM if self.is_seq2seq else AutoModelForCausalLM, PartialState().device
        # Most CPUs are several times slower in half precision.
        dtype = torch.float32 if device.type == "cpu" else "auto"
        return read_weights(kind, self.source, self.config, new_head=False, dtype=dtype).to(device).eval()

    def complete(self, messages: Sequence[Message], most_tokens: int, schema: dict[str, Any] | None = None) -> Reply:
        """It is held to no schema."""
        inputs = self._encoded(list(messages)).to(self.model.device)
        room = getattr(self.config.get_text_config(), "max_position_embeddings", None)
        if room and inputs["input_ids"].shape[1] + most_tokens > room:
            raise Refused(f"It reads at most {room:,} tokens")
        found = self.model.generate(
            **inputs, max_new_tokens=most_tokens, do_sample=False, num_beams=1, return_dict_in_generate=True,
            output_logits=True,
        )  # fmt: skip
        ids, decode = found.sequences[0, -len(found.logits) :].tolist(), self.tokenizer.decode
        if len(ids) == most_tokens:
            return Reply(None)
        tokens = []
        for chosen, logits in zip(ids, found.logits, strict=True):
            values, indices = logits[0].float().log_softmax(-1).topk(TOP_TOKENS)
            likeliest = zip(map(decode, indices.tolist()), values.tolist(), strict=True)
            tokens.append(Token(decode(chosen), dict(reversed(list(likeliest)))))
        return Reply(decode(ids, skip_special_tokens=True), tokens)

    def _encoded(self, messages: list[Message]) -> Any:
        first, *rest = messages
        if self.is_seq2seq:  # it knows no turns
            return self.tokenizer(f"{first['content']}\n\n{rest[-1]['content']}", return_tensors="pt", verbose=False)
        settings = {
            "add_generation_prompt": True,
            "enable_thinking": False,
            "return_tensors": "pt",
            "return_dict": True,
        }
        try:
            return self.tokenizer.apply_chat_template(messages, **settings)
        except TemplateError:  # some templates refuse a system message
            opening = rest[0] | {"content": f"{first['content']}\n\n{rest[0]['content']}"}
            return self.tokenizer.apply_chat_template([opening, *rest[1:]], **settings)
