"""One tag a token, on any BERT-like encoder."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import initialization as init
from transformers.utils import ModelOutput

from .configuration_adapt import AdaptVIBTokenConfig
from .head_tagging import LinearTaggingHead, TaggingHead, are_iob2
from .modeling_base import AdaptVIBOutput, EncoderModel, HeadedModel

# 0 is no shape. Then five ways to write a word, for its first piece and again for its later ones.
CASES = 5
# The share of training rows that go without shapes, as all rows do in `pipeline`.
SHAPE_DROPOUT = 0.15
# What the states of a token's two neighbours weigh beside its own.
NEIGHBOUR_WEIGHT = 0.5
SPLIT_HEADS = {"prototype": TaggingHead, "linear": LinearTaggingHead}


class WordShapes(nn.Module):
    """What to add to each token's embedding. It starts at nothing, which leaves the encoder as it was pretrained."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(1 + 2 * CASES, width))
        self.dropout = nn.Dropout(SHAPE_DROPOUT)

    def forward(self, shapes: Tensor) -> Tensor:
        shapes = shapes * (self.dropout(torch.ones(shapes.shape[0], 1, device=shapes.device)) > 0)
        return nn.functional.embedding(shapes, self.weight, padding_idx=0)


def with_neighbours(states: Tensor, mask: Tensor | None) -> Tensor:
    """Each token's state, and those of the tokens before and after it, which say where an entity starts and ends."""
    real = states if mask is None else states * mask[..., None]
    around = nn.functional.pad(NEIGHBOUR_WEIGHT * real, (0, 0, 1, 1))
    return torch.cat([states, around[:, :-2], around[:, 2:]], -1)


class AdaptVIBTokenModel(EncoderModel):
    """What `AutoModel` loads from a `BertForAdaptVIBTokenClassification` checkpoint: the fine-tuned encoder."""

    config_class = AdaptVIBTokenConfig


class BertForAdaptVIBTokenClassification(HeadedModel):
    """Tags each token. Give it `id2label` in IOB2 when it is built, and its prototype head is one made for entities."""

    config_class = AdaptVIBTokenConfig

    def build_head(self) -> None:
        config = self.config
        if config.pooling != "mean":
            raise ValueError("pooling has no use in tagging, where each word is scored by itself. Leave it out.")
        if config.split_tags is None:
            # Settled once and saved: scripts often name the labels only after they have built the model.
            config.split_tags = config.head_type == "prototype" and are_iob2(list(config.id2label.values()))
        if config.split_tags and config.head_type in SPLIT_HEADS:
            self.head = SPLIT_HEADS[config.head_type](config, self.feature_size()).float()
        else:
            super().build_head()
        if config.word_shapes:
            # Part of the head, because it is new too and needs the head's learning rate.
            width = self.get_input_embeddings().get_parameter("weight").shape[1]
            self.head.shapes = WordShapes(width).float()

    def feature_size(self) -> int:
        return super().feature_size() * (3 if self.config.neighbours else 1)

    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, WordShapes):
            init.zeros_(module.weight)
        else:
            super()._init_weights(module)

    def features(self, word_shapes: Tensor | None = None, **inputs: Any) -> tuple[Tensor, ModelOutput]:
        if self.config.word_shapes:
            ids = inputs.pop("input_ids", None)
            embedded = inputs["inputs_embeds"] if ids is None else self.get_input_embeddings()(ids)
            if word_shapes is None:
                word_shapes = embedded.new_zeros(embedded.shape[:2], dtype=torch.long)
            inputs["inputs_embeds"] = embedded + self.head.get_submodule("shapes")(word_shapes).to(embedded)
        elif word_shapes is not None:
            raise ValueError("This model takes no word_shapes. Build it with word_shapes=True, or leave them out.")
        encoded = self.base_model(**inputs, return_dict=True)
        states = encoded.last_hidden_state.float()
        return with_neighbours(states, inputs.get("attention_mask")) if self.config.neighbours else states, encoded

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        position_ids: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        labels: Tensor | None = None,
        word_shapes: Tensor | None = None,
        **kwargs: Any,
    ) -> AdaptVIBOutput | tuple[Any, ...]:
        return self.run(
            labels,
            input_ids=input_ids,
            attention_mask=attention_mask,
            token_type_ids=token_type_ids,
            position_ids=position_ids,
            inputs_embeds=inputs_embeds,
            word_shapes=word_shapes,
            **kwargs,
        )
