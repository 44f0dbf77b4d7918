"""`SSMixTrainer`: saliency-based span mixup."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from ...console import notice
from ...errors import AdaptError
from ...models.losses import REGRESSION, problem_of
from ..features import backbone, some_rows
from ..packing import without_padding
from ..trainer import head_of
from .arguments import SSMixArguments
from .base import PartnerTrainer
from .collators import SENTENCES, SSMixCollator
from .saliency import gradient_probes, saliency, unit_scaled
from .spans import apply_swaps, choose_swaps, entity_starts, later_pieces, pair_up, partner_shares
from .targets import are_tags, mix_targets

# As the rate falls linearly, mixing then starts at about a fifth of it, as SSMix's authors have it. At the full rate
# the model learns to ignore salient words, since one that is swapped in hardly changes the label.
PLAIN_SHARE = 0.8
# Marks a batch as one of a step's two passes, and holds the name that its loss is logged under.
_PASS = "mix_pass"
# Inputs that describe a position and not the token in it.
_POSITIONAL = {"attention_mask", "token_type_ids", "position_ids", SENTENCES}


class SSMixTrainer(PartnerTrainer):
    """Trains on each batch, and again with each row's least salient span replaced by its partner's most salient one.

    The loss is the mean of the two. Besides `AdaptTrainer`'s figures it logs `clean_loss`, `mixed_loss`, `mix_weight`,
    `mix_weight_std` and `mix_curvature`.
    """

    arguments_class = SSMixArguments

    @classmethod
    def check_options(cls, model: Any, args: Any) -> None:
        if model.main_input_name != "input_ids":
            raise AdaptError("Span mixups (ssmix and its kin) swap tokens, and speech has none. Use ciaug or tmix.")
        if problem_of(model.config) == REGRESSION:
            raise AdaptError(
                "Span mixups (ssmix and its kin) cannot train a regression: a swapped span does not move the target by "
                "its share of the tokens. Use ciaug or tmix."
            )
        super().check_options(model, args)

    def get_train_dataloader(self) -> DataLoader:
        if self.args.show_mixed and self.text_tokenizer is None:
            raise AdaptError("show_mixed needs the tokenizer. Pass it to the trainer as processing_class.")
        return self.loader_of(self.train_dataset, SSMixCollator(self.data_collator, self.text_tokenizer))

    def prepare_training(self) -> None:
        self.first_mixed_step = self.count_plain_steps()
        if self.args.per_device_train_batch_size == 1:
            notice("Span mixups find partners within a batch, so in batches of 1 each row is mixed only with itself.")
        first = self.collate(some_rows(self.train_dataset, 1)).get("labels")
        if first is not None and are_tags(first, self.problem) and self.model.config.id2label[0] == "LABEL_0":
            notice("The model's tags have no names, so a swapped span may cut an entity. Give it id2label in IOB2.")
        self.left_to_show = self.args.show_mixed if self.is_world_process_zero() else 0
        super().prepare_training()

    def count_plain_steps(self) -> int:
        plain, steps = self.args.plain_steps, self.state.max_steps
        if plain is None:
            return int(PLAIN_SHARE * steps)
        count = math.ceil(plain * steps - 1e-9) if plain < 1 else int(plain)
        if plain and count >= steps:
            raise AdaptError(f"plain_steps is {plain:g}, which leaves none of the {steps} steps to mix in. Lower it.")
        return count

    @classmethod
    def shares_curvature(cls, model: Any, args: Any) -> bool:
        """Choosing a span gives curvature no gradient, so only a head can train it."""
        trained = isinstance(getattr(head_of(model), "log_curvature", None), nn.Parameter)
        return trained and args.saliency_curvature == "adaptive"

    @classmethod
    def estimates_curvature(cls, model: Any, args: Any) -> bool:
        own = args.saliency_curvature in ("data", "adaptive") and not cls.shares_curvature(model, args)
        return own or super().estimates_curvature(model, args)

    def begin_epoch(self) -> None:
        """An estimate that follows the encoder is of no use before the first mixed step."""
        follows = self.args.saliency_curvature == "adaptive"
        if not follows or self.state.global_step >= self.first_mixed_step:
            super().begin_epoch()

    def plan_epoch(self, epoch: int) -> dict[str, Tensor]:
        kind = self.args.saliency_curvature
        if kind in ("none", "one"):
            return {"curvature": torch.tensor(float(kind == "one"))}
        if self.shares_curvature(self.model, self.args) or (kind == "data" and "curvature" in self.plan):
            return {}
        return {"curvature": torch.tensor(self.data_curvature())}

    def training_step(
        self, model: nn.Module, inputs: dict[str, Any], num_items_in_batch: Tensor | None = None
    ) -> Tensor:
        """The clean backward pass comes first, because it holds the gradients that choose the spans."""
        if self.state.global_step < self.first_mixed_step:
            return super().training_step(model, inputs, num_items_in_batch)
        if self.plan["epoch"] < 0:
            self.begin_epoch()
        inputs = self._prepare_inputs(inputs)
        with self.accelerator.no_sync(model), gradient_probes(self.model.get_input_embeddings()) as probes:
            clean = super().training_step(model, {**inputs, _PASS: "clean_loss"}, num_items_in_batch)
        if len(probes) != 1 or probes[0].grad is None:
            raise AdaptError("Span mixups need a model that embeds its tokens once, with gradients. Use an encoder.")
        mixed = self.mix_batch(inputs, probes[0].grad)
        return clean + super().training_step(model, {**mixed, _PASS: "mixed_loss"}, num_items_in_batch)

    def compute_loss(
        self, model: nn.Module, inputs: dict[str, Any], return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        own = {name: value for name, value in inputs.items() if name not in ("labels", SENTENCES, _PASS)}
        with without_padding(backbone(self.model)):
            outputs = model(**own)
        loss = self.objective(outputs, inputs["labels"], num_items_in_batch, inputs.get(_PASS, "clean_loss"))
        loss = loss / 2 if _PASS in inputs else loss
        return (loss, outputs) if return_outputs else loss

    def mix_batch(self, inputs: dict[str, Any], gradients: Tensor) -> dict[str, Any]:
        """The batch with its spans swapped. A row's label is mixed by the share of its tokens that were replaced."""
        args, config = self.args, self.model.config
        ids, labels, sentences = inputs["input_ids"], inputs["labels"], inputs[SENTENCES]
        c = self.model.curvature if self.shares_curvature(self.model, self.args) else float(self.plan["curvature"])
        scores = saliency(gradients if args.printed_form else unit_scaled(gradients, sentences > 0), c)
        tagged = are_tags(labels, self.problem)
        starts = entity_starts(labels, config.id2label) if tagged else None
        if starts is not None and self.text_tokenizer is not None:
            starts &= ~later_pieces(ids, self.text_tokenizer)
        swaps = choose_swaps(scores, sentences, args.span_share, starts)
        # Whatever describes a token moves with it: its id, its tag, and inputs such as a tagger's word shapes.
        moving = {name for name, value in inputs.items() if torch.is_tensor(value) and value.shape == ids.shape}
        mixed = {**inputs, **{name: apply_swaps(inputs[name], swaps) for name in moving - _POSITIONAL}}
        shares, partners = partner_shares(sentences, swaps), pair_up(len(ids))
        if not tagged:
            weights = 1 - shares if args.printed_form else shares
            mixed["labels"] = mix_targets(labels, labels[partners], weights, self.problem, config.num_labels)
        self.record(mix_weight=shares.mean(), mix_weight_std=shares.std(correction=0), mix_curvature=c)
        for row in range(min(self.left_to_show, len(ids))):
            self.left_to_show -= 1
            texts = self.text_tokenizer.batch_decode(
                torch.stack([ids[row], ids[partners[row]], mixed["input_ids"][row]]), skip_special_tokens=True
            )
            notice(
                "Row:     {}\nPartner: {}\nMixed:   {}  ({:.0%} from the partner)".format(*texts, shares[row].item())
            )
        return mixed
