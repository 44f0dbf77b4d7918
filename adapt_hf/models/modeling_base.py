"""An encoder under its own name, and the head on top of it. Each task's model only says what a feature is."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers import MODEL_MAPPING, AutoModel, PreTrainedModel
from transformers.utils import ModelOutput

from .configuration_adapt import AdaptVIBConfig, is_tiny
from .familiarity import familiarity
from .head import Head
from .head_linear import LinearHead
from .head_printed import PrintedHead
from .head_prototype import PrototypeHead
from .losses import MULTI_LABEL, SINGLE_LABEL, is_target, summed_loss, summed_over_targets
from .token_vectors import TokenVectors

HEADS = {"prototype": PrototypeHead, "printed": PrintedHead, "linear": LinearHead}
# The encoder-decoders that make their decoder's input from `input_ids`, and so can stand in for an encoder.
FEED_THEIR_DECODER = ("bart", "bigbird_pegasus", "fsmt", "led", "mbart", "mvp", "plbart")


@dataclass
class AdaptVIBOutput(ModelOutput):
    """In training, `loss` includes the KL term, and `kl`, `at_edge` and `codes` describe each row (or token).

    In prediction, a calibrated model of one class a row gives each row's `familiarity`, from 0 to 1.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None
    kl: Tensor | None = None
    at_edge: Tensor | None = None
    codes: Tensor | None = None
    familiarity: Tensor | None = None


def carry_over(learned: dict[str, Tensor], grown: nn.Module) -> None:
    """Copy each learned tensor into the start of its namesake, which may have room for more labels."""
    for name, tensor in grown.state_dict().items():
        tensor[tuple(map(slice, learned[name].shape))] = learned[name]


class EncoderModel(PreTrainedModel):
    """The encoder alone. It keeps its usual prefix, so that a plain checkpoint's weights load by their own names."""

    config_class = AdaptVIBConfig
    supports_gradient_checkpointing = True
    _supports_sdpa = True
    _supports_flash_attn = True
    _keys_to_ignore_on_load_unexpected = [r"^head\.", r"pooler\.", r"^cls\.", r"^lm_head\.", r"position_ids$"]
    _keys_to_ignore_on_load_unexpected += [r"^dense\.", r"^windows\."]

    def __init__(self, config: AdaptVIBConfig) -> None:
        super().__init__(config)
        encoder = self.build_encoder()
        self.base_model_prefix = encoder.base_model_prefix
        self.add_module(self.base_model_prefix, encoder)
        self.build_head()
        self.post_init()

    def build_encoder(self) -> PreTrainedModel:
        config = self.config.encoder_config
        if is_tiny(config):
            return TokenVectors(config)
        if "decoder_input_ids" in inspect.signature(MODEL_MAPPING[type(config)].forward).parameters and (
            config.model_type not in FEED_THEIR_DECODER or getattr(self.config, "word_shapes", False)
        ):
            raise ValueError(
                f"A {config.model_type} model has a decoder, and this head needs an encoder alone. Give a BERT-like "
                "encoder with --model, or try --method finetune."
            )
        # An unused pooler would get no gradient, which breaks DDP.
        has_pooler = "add_pooling_layer" in inspect.signature(MODEL_MAPPING[type(config)].__init__).parameters
        return AutoModel.from_config(config, **({"add_pooling_layer": False} if has_pooler else {}))

    def build_head(self) -> None:
        """The bare encoder has none."""

    def get_input_embeddings(self) -> nn.Module:
        return self.base_model.get_input_embeddings()

    def set_input_embeddings(self, value: nn.Module) -> None:
        self.base_model.set_input_embeddings(value)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.base_model(*args, **kwargs)


class HeadedModel(EncoderModel):
    """A subclass gives `features`, and a `forward` that names its inputs and calls `run`."""

    head: Head
    accepts_loss_kwargs = True
    _keep_in_fp32_modules_strict = ["head."]
    _keys_to_ignore_on_load_unexpected = EncoderModel._keys_to_ignore_on_load_unexpected[1:]

    def build_head(self) -> None:
        if self.config.head_type not in HEADS:
            raise ValueError(f"head_type is {self.config.head_type!r}; choose one of {', '.join(HEADS)}.")
        self.head = HEADS[self.config.head_type](self.config, self.feature_size()).float()

    def feature_size(self) -> int:
        return self.config.encoder_config.hidden_size

    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, Head):
            module.reset_parameters()
        else:
            super()._init_weights(module)

    @property
    def curvature(self) -> float:
        """c, for a ball of curvature -c. A Euclidean head has 0."""
        c = self.head.curvature()
        return 0.0 if c is None else c.item()

    @torch.no_grad()
    def add_labels(self, names: Sequence[str]) -> None:
        """Append labels, keeping all that the head has learned. Our trainers start the new ones from the data."""
        learned = self.head.state_dict()
        self.config.id2label = dict(enumerate([*self.config.id2label.values(), *names]))
        self.config.label2id = {name: index for index, name in self.config.id2label.items()}
        self.build_head()
        self.head.apply(self._init_weights).to(learned["centre"].device).train(self.training)
        carry_over(learned, self.head)

    def features(self, **inputs: Any) -> tuple[Tensor, ModelOutput]:
        """What the head scores, one vector a row (or token), and the encoder's own output."""
        raise NotImplementedError

    def embed(self, **inputs: Any) -> Tensor:
        """The features that the head scores."""
        return self.features(**inputs)[0]

    def run(
        self,
        labels: Tensor | None,
        num_items_in_batch: Tensor | int | None = None,
        return_dict: bool | None = None,
        **inputs: Any,
    ) -> AdaptVIBOutput | tuple[Any, ...]:
        features, encoded = self.features(**{name: value for name, value in inputs.items() if value is not None})
        logits, kl, *more = self.head(features)
        loss = None if labels is None else self.loss(logits, kl, labels, num_items_in_batch)
        output = AdaptVIBOutput(loss, logits, encoded.get("hidden_states"), encoded.get("attentions"), kl, *more)
        if self.config.strangeness_quantiles and not self.training:
            with torch.autocast(features.device.type, enabled=False):
                distance = self.head.distance(features.to(self.head.centre.dtype))
            output["familiarity"] = familiarity(distance, self.config.strangeness_quantiles)
        return output.to_tuple() if return_dict is False else output

    def loss(self, logits: Tensor, kl: Tensor | None, labels: Tensor, entries: Tensor | int | None) -> Tensor:
        """`entries` is the stock `Trainer`'s count of label entries in the whole accumulated batch."""
        problem = self.head.problem
        if problem == SINGLE_LABEL and labels.is_floating_point() and not self.config.problem_type:
            raise ValueError(f"These labels are not class indices. Load the model with problem_type={MULTI_LABEL!r}.")
        total = summed_loss(logits, labels, problem)
        if kl is not None:
            total = total + self.config.beta * summed_over_targets(kl, labels, problem)
        targets = is_target(labels, problem)
        count = targets.sum() if entries is None else torch.as_tensor(entries) / (labels.numel() // targets.numel())
        return total / count.clamp(min=1)
