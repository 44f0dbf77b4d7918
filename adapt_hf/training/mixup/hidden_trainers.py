"""Trainers that blend hidden states: the machinery, and the baselines that use it with random partners."""

from collections.abc import Iterator, Sized
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, IterableDataset

from ...console import notice
from ...errors import AdaptError
from ...models.losses import is_target
from ..features import like_length_batches
from .arguments import MixupArguments
from .base import PartnerTrainer
from .collators import PARTNER, ROW, CIAugCollator, PairedRows
from .hidden import Blend, mixed_forward, mobius_blend
from .layers import Site, default_depths, find_layers, first_to_run, layerdrop_owners
from .partners import draw_any
from .targets import are_tags, entropy, mix_targets

# Keys that keep the random streams of a run apart.
CANDIDATE_STREAM, PARTNER_STREAM, LAYER_STREAM = range(3)


class HiddenMixTrainer(PartnerTrainer):
    """A subclass plans each epoch: every row's `partners` entry, and its partner's share under `weights`."""

    blend: Blend = staticmethod(torch.lerp)
    partners = torch.empty(0, dtype=torch.long)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.train_dataset is not None:
            self.check_rows()

    @classmethod
    def check_options(cls, model: Any, args: Any) -> None:
        depth, asked = len(find_layers(model)), args.mix_layers
        valid = isinstance(asked, list | tuple) and asked and all(layer in range(depth + 1) for layer in asked)
        if asked is not None and not valid:
            raise AdaptError(
                f"mix_layers is {asked}, and this model has {depth} layers. Give a list of layers from 0 (the "
                f"embeddings) to {depth}."
            )
        options = vars(args)
        checkpointing = options.get("activation_checkpointing_kwargs") or options.get("gradient_checkpointing_kwargs")
        if (checkpointing or {}).get("use_reentrant"):
            raise AdaptError("Hidden-state mixups run the lower layers twice. Checkpoint with use_reentrant=False.")
        super().check_options(model, args)

    def check_rows(self) -> None:
        if isinstance(self.train_dataset, IterableDataset) or not isinstance(self.train_dataset, Sized):
            raise AdaptError(
                "CIAug and the hidden-state mixups look partners up by row, which a streaming (iterable) dataset does "
                "not allow. Load it without streaming, or use a span mixup (ssmix)."
            )
        if len(self.train_dataset) < 2:
            raise AdaptError(f"Mixing needs two training rows or more, and there are {len(self.train_dataset)}.")

    def _set_signature_columns_if_needed(self) -> None:
        """The only way to keep columns that the model's `forward` does not name."""
        super()._set_signature_columns_if_needed()
        self._signature_columns += [name for name in (ROW, PARTNER) if name not in self._signature_columns]

    def get_train_dataloader(self) -> DataLoader:
        self.check_rows()
        if len(self.partners) != len(self.train_dataset):
            self.partners = torch.arange(len(self.train_dataset)).roll(1)
        if self.args.dataloader_num_workers:
            self.partners.share_memory_()  # persistent workers must see each epoch's partners
        return self.loader_of(PairedRows(self.train_dataset, self.partners), CIAugCollator(self.data_collator))

    def prepare_training(self) -> None:
        self.sites = self.find_sites()
        if layerdrop_owners(self.model):
            notice("Layerdrop is off while hidden states are mixed, because it could drop the mixing layer.")
        super().prepare_training()
        if len(self.plan.get("partners", self.partners)) != len(self.partners):
            raise AdaptError(
                f"{self.checkpoint} was trained on {len(self.plan['partners'])} rows, and there are now "
                f"{len(self.partners)}. Resume with the same rows, or start a new run."
            )

    def depth_range(self, layers: nn.ModuleList) -> tuple[int, int]:
        """A speech model may have its lower layers' output cached, and may pool from a middle layer up."""
        for _, batch in like_length_batches(self.model, [self.train_dataset[0]], self.collate, 1, "Finding layers"):
            batch.pop("labels", None)
            lowest = first_to_run(layers, lambda batch=batch: self.model(**batch))  # type: ignore[misc]
        return lowest, getattr(self.model, "lowest_pooled_layer", len(layers))

    def choose_depths(self, lowest: int, highest: int) -> list[int]:
        return self.args.mix_layers or default_depths(lowest, highest)

    def find_sites(self) -> list[Site]:
        layers = find_layers(self.model)
        lowest, highest = self.depth_range(layers)
        depths = self.choose_depths(lowest, highest)
        if lowest >= highest:
            if self.head is None or self.args.mix_layers or depths == [0]:
                raise AdaptError(
                    "The layers to mix at are frozen and their output is cached. Train with --freeze none, or leave "
                    "the choice of layers to ciaug, tmix or sentmix."
                )
            notice("The encoder is frozen and its output cached, so rows are mixed at the pooled vector.")
            return [Site(self.head, before=True)]
        if not all(lowest <= depth <= highest for depth in depths):
            raise AdaptError(
                f"Cannot mix at layers {depths}: only {lowest} to {highest} lie between this model's cached layers and "
                "the first that it pools. Train with --freeze none, or give ciaug or tmix mix_layers among those."
            )
        return [Site(layers[depth], before=True) if depth == lowest else Site(layers[depth - 1]) for depth in depths]

    def begin_epoch(self) -> None:
        super().begin_epoch()
        self.partners.copy_(self.plan["partners"])

    def get_batch_samples(self, epoch_iterator: Iterator[Any], num_batches: int, device: torch.device) -> Any:
        """A pair has a target wherever either of its rows has one."""
        batches, _ = super().get_batch_samples(epoch_iterator, num_batches, device)
        marked = [is_target(batch["labels"], self.problem) for batch in batches]
        count = sum(int((rows[::2] | rows[1::2]).sum()) for rows in marked)
        return batches, self.accelerator.reduce(torch.tensor(float(count), device=device), "mean")

    def batch_weights(self, rows: Tensor) -> Tensor:
        """The partners' shares for these training rows."""
        self.record(mix_weight=self.plan["weights"].mean(), mix_weight_std=self.plan["weights"].std(correction=0))
        return self.plan["weights"][rows]

    def compute_loss(
        self, model: nn.Module, inputs: dict[str, Any], return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        if ROW not in inputs:
            return super().compute_loss(model, inputs, return_outputs, num_items_in_batch)
        inputs = dict(inputs)
        labels = inputs.pop("labels")
        weights = self.batch_weights(inputs.pop(ROW).cpu()).to(labels.device)
        if len(labels) != 2 * len(weights):
            raise AdaptError("The collator must return one row for each that it is given. Use one that pads the rows.")
        if "input_values" in inputs and hasattr(self.model, "frames"):
            with self.accelerator.autocast():
                frames, mask = self.model.frames(inputs["input_values"], inputs.get("attention_mask"))
            inputs = {"inputs_embeds": frames, "attention_mask": mask}
        # The layer follows from the step alone, so that accumulation and the number of processes do not change it.
        generator = self.generator(LAYER_STREAM, self.state.global_step)
        site = self.sites[torch.randint(len(self.sites), (), generator=generator)]
        tags = labels if are_tags(labels, self.problem) else None
        outputs = mixed_forward(self.model, model, site, inputs, weights, tags, self.blend)
        shares = weights if tags is None else weights[:, None].expand_as(labels[::2])
        targets = mix_targets(labels[::2], labels[1::2], shares, self.problem, self.model.config.num_labels)
        loss = self.objective(outputs, targets, num_items_in_batch, "mixed_loss")
        if self.compute_loss_func is None:
            # The KL divergence. Cross-entropy alone would pull trained weights to 0 just to sharpen the labels.
            count = is_target(targets, self.problem).sum() if num_items_in_batch is None else num_items_in_batch
            loss = loss - entropy(targets, self.problem, self.class_weights) / count.clamp(min=1e-6)
        return (loss, outputs) if return_outputs else loss


class MixupTrainer(HiddenMixTrainer):
    """The baselines `wordmix`, `sentmix`, `tmix` and `hypmix`: a random partner and a Beta weight for each row."""

    arguments_class = MixupArguments

    def prepare_training(self) -> None:
        self.blend = mobius_blend if self.args.mobius_mixing else torch.lerp
        super().prepare_training()

    def choose_depths(self, lowest: int, highest: int) -> list[int]:
        fixed = {"embeddings": [0], "pooled": [highest]}
        return fixed.get(self.args.mix_at) or super().choose_depths(lowest, highest)

    def find_sites(self) -> list[Site]:
        if self.args.mix_at == "pooled" and self.head is not None:
            return [Site(self.head, before=True)]
        return super().find_sites()

    def plan_epoch(self, epoch: int) -> dict[str, Tensor]:
        size, alpha, generator = len(self.partners), self.args.mix_alpha, self.generator(PARTNER_STREAM, epoch)
        shares = np.random.default_rng(generator.initial_seed()).beta(alpha, alpha, size)
        return {"partners": draw_any(size, generator), "weights": torch.tensor(np.minimum(shares, 1 - shares)).float()}
