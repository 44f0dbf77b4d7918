"""Texts and sentence pairs, on any BERT-like encoder."""

from typing import Any

from torch import Tensor
from transformers.utils import ModelOutput

from .alignment import SIMILARITIES, aligned_features, sentences_apart
from .configuration_adapt import AdaptVIBConfig
from .modeling_base import AdaptVIBOutput, EncoderModel, HeadedModel


class AdaptVIBModel(EncoderModel):
    """What `AutoModel` loads from a `BertForAdaptVIB` checkpoint: the fine-tuned encoder."""

    config_class = AdaptVIBConfig


class BertForAdaptVIB(HeadedModel):
    """Classifies a text or a pair, or scores it with `num_labels=1`."""

    config_class = AdaptVIBConfig

    def feature_size(self) -> int:
        if self.config.pooling not in ("mean", "cls", "aligned"):
            raise ValueError(f"pooling is {self.config.pooling!r}; choose mean, cls or aligned.")
        width = super().feature_size()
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
        encoded = self.base_model(**inputs, return_dict=True)
        states, mask = encoded.last_hidden_state.float(), inputs.get("attention_mask")
        weights = states.new_ones(states.shape[:2]) if mask is None else mask.float()
        if self.config.pooling == "cls":
            weights = weights * (weights.cumsum(1) == 1)
        return (states * weights[..., None]).sum(1) / weights.sum(1, keepdim=True).clamp(min=1), encoded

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
