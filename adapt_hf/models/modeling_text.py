"""Texts and sentence pairs, on any BERT-like encoder."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import initialization as init
from transformers.modeling_outputs import BaseModelOutput
from transformers.utils import ModelOutput

from .alignment import SIMILARITIES, aligned_features, sentences_apart
from .configuration_adapt import AdaptVIBConfig, is_tiny
from .modeling_base import AdaptVIBOutput, EncoderModel, HeadedModel
from .pooling import POOLINGS, Dense, pooled
from .windows import UNSTATED, Windows, longest_input

# Windows go through the encoder in groups of this many tokens, so that its memory does not grow with a row.
GROUP_TOKENS = 4096


class AdaptVIBModel(EncoderModel):
    """What `AutoModel` loads from a `BertForAdaptVIB` checkpoint: the fine-tuned encoder."""

    config_class = AdaptVIBConfig

    def forward(self, input_ids: Tensor | None = None, *args: Any, **kwargs: Any) -> Any:
        """The tokenizer of a model with windows passes rows that the encoder cannot take. Those run part by part."""
        longest = longest_input(self.config.encoder_config, UNSTATED)
        if not self.config.window_tokens or input_ids is None or input_ids.shape[1] <= longest:
            return self.base_model(input_ids, *args, **kwargs)
        masks = (args[0] if args else kwargs.get("attention_mask", torch.ones_like(input_ids))).split(longest, 1)
        parts = [self.base_model(*part)[0] for part in zip(input_ids.split(longest, 1), masks, strict=True)]
        return BaseModelOutput(last_hidden_state=torch.cat(parts, 1))


class BertForAdaptVIB(HeadedModel):
    """Classifies a text or a pair, or scores it with `num_labels=1`."""

    config_class = AdaptVIBConfig

    def build_head(self) -> None:
        super().build_head()
        if not hasattr(self, "dense"):  # `add_labels` builds the head a second time
            self.dense = nn.Sequential(*(Dense(**layer) for layer in self.config.dense or ()))
            self.windows = Windows(self.config, self.feature_size()) if self.config.window_tokens else None

    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, Windows):
            init.zeros_(module.relevance)
        else:
            super()._init_weights(module)

    def feature_size(self) -> int:
        if self.config.pooling not in (*POOLINGS, "aligned"):
            raise ValueError(f"pooling is {self.config.pooling!r}; choose {', '.join(POOLINGS)} or aligned.")
        width = self.config.dense[-1]["out_features"] if self.config.dense else super().feature_size()
        return 2 * width + SIMILARITIES if self.config.pooling == "aligned" else width

    def pair_features(self, input_ids: Tensor | None = None, **inputs: Any) -> tuple[Tensor, ModelOutput]:
        separator, padding = self.config.separator_id, self.config.encoder_config.pad_token_id or 0
        if input_ids is None or separator is None or inputs.keys() & {"inputs_embeds", "position_ids"}:
            raise ValueError("Aligned pooling needs plain input_ids, and the tokenizer's sep_token_id as separator_id.")
        mask = inputs.pop("attention_mask", input_ids.new_ones(input_ids.shape))
        inputs.pop("token_type_ids", None)  # alone, each sentence is a first one
        ids, mask = sentences_apart(input_ids, mask, separator, padding)
        encoded = self.base_model(input_ids=ids, attention_mask=mask, **inputs, return_dict=True)
        return aligned_features(encoded.last_hidden_state.float(), mask), encoded

    def features(self, **inputs: Any) -> tuple[Tensor, ModelOutput]:
        if self.config.pooling == "aligned":
            return self.pair_features(**inputs)
        ids = inputs.get("input_ids")
        if self.windows is None or ids is None or ids.shape[1] <= self.config.window_tokens:
            return self.text_features(**inputs)
        ids, mask, counts = self.windows.split(ids, inputs.get("attention_mask", torch.ones_like(ids)))
        return self.scaled(self.windows.join(self.window_vectors(ids, mask), counts)), ModelOutput()

    def text_features(self, **inputs: Any) -> tuple[Tensor, ModelOutput]:
        encoded, config = self.base_model(**inputs, return_dict=True), self.config
        if is_tiny(config):
            return self.scaled(encoded.pooler_output.float()), encoded
        states = encoded.last_hidden_state.float()
        mask = inputs.get("attention_mask", states.new_ones(states.shape[:2]))
        vectors = pooled(states, mask, config.pooling, 0 if config.pools_prompt else config.opening_tokens)
        return self.scaled(self.dense(vectors)), encoded

    def window_vectors(self, ids: Tensor, mask: Tensor) -> Tensor:
        size = max(1, GROUP_TOKENS // ids.shape[1])
        groups = zip(ids.split(size), mask.split(size), strict=True)
        return torch.cat([self.text_features(input_ids=some, attention_mask=real)[0] for some, real in groups])

    def scaled(self, vectors: Tensor) -> Tensor:
        return F.normalize(vectors, dim=-1) if self.config.normalize else vectors

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        position_ids: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        labels: Tensor | None = None,
        **kwargs: Any,
    ) -> AdaptVIBOutput | tuple[Any, ...]:
        return self.run(
            labels,
            input_ids=input_ids,
            attention_mask=attention_mask,
            token_type_ids=token_type_ids,
            position_ids=position_ids,
            inputs_embeds=inputs_embeds,
            **kwargs,
        )
