"""What all mixup trainers share: a plan for each epoch that checkpoints keep, and the curvature of the data."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.utils.data import DataLoader
from transformers.trainer_utils import get_last_checkpoint

from ...console import notice
from ...errors import AdaptError
from ...geometry.curvature import estimate_curvature
from ...storage.resuming import MIXUP_STATE
from ..curvature_texts import CURVATURE_ROWS
from ..features import some_rows
from ..trainer import AdaptTrainer, calling


class PartnerTrainer(AdaptTrainer):
    """Keeps all that a mixup derives from the rows in `plan`: beside each checkpoint, and never in the model."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.plan: dict[str, Tensor] = {}
        self.checkpoint: str | None = None
        self.callback_handler.callbacks.insert(1, calling(on_epoch_begin=self.begin_epoch, on_step_end=self.end_step))

    @classmethod
    def check_options(cls, model: Any, args: Any) -> None:
        super().check_options(model, args)
        for name in ("torch_compile", "fsdp", "deepspeed"):
            if getattr(args, name):
                raise AdaptError(f"Mixups hook into the model anew in each step, which {name} does not allow. Drop it.")
        if getattr(model.config, "pooling", None) == "aligned":
            raise AdaptError(
                "Mixups need a pair as one row, and this model's aligned pooling parts its sentences. Train it without "
                "a mixup, or start from a plain encoder with mean pooling."
            )

    def data_curvature(self, features: Tensor | None = None) -> float:
        """The curvature under the encoder as it is now. Pass the training rows' features if they are at hand."""
        if self.curvature_texts is not None:
            features = self.curvature_texts.features(self.model, self.args.per_device_eval_batch_size)
        elif features is None:
            features = self.embed(some_rows(self.train_dataset, CURVATURE_ROWS))
        return estimate_curvature(features)

    def generator(self, *keys: int) -> torch.Generator:
        """Random numbers that depend only on the seed and the keys, so that a resumed run repeats them."""
        return torch.Generator().manual_seed(int(np.random.SeedSequence([self.args.seed, *keys]).generate_state(1)[0]))

    def loader_of(self, dataset: Any, collator: Any) -> DataLoader:
        """The stock training loader on other rows or another collator. Evaluation keeps the user's, and never mixes."""
        users = self.train_dataset, self.data_collator  # type: ignore[has-type]
        self.train_dataset, self.data_collator = dataset, collator
        try:
            return super().get_train_dataloader()
        finally:
            self.train_dataset, self.data_collator = users

    def train(self, resume_from_checkpoint: Any = None, *args: Any, **kwargs: Any) -> Any:
        latest = resume_from_checkpoint is True
        self.checkpoint = get_last_checkpoint(self.args.output_dir) if latest else resume_from_checkpoint or None
        self.plan = {}
        if self.checkpoint and (path := Path(self.checkpoint, MIXUP_STATE)).exists():
            self.plan = {name: tensor.clone() for name, tensor in load_file(path).items()}
        return super().train(resume_from_checkpoint, *args, **kwargs)

    def prepare_training(self) -> None:
        super().prepare_training()
        if self.plan:
            return
        if self.checkpoint:
            notice(f"{self.checkpoint} has no {MIXUP_STATE}, so mixing is planned anew from the encoder saved there.")
        self.plan = {"epoch": torch.tensor(-1), **self.plan_training()}

    def plan_training(self) -> dict[str, Tensor]:
        """The part of the plan that comes from the encoder before its first step."""
        return {}

    def plan_epoch(self, epoch: int) -> dict[str, Tensor]:
        """The part that holds for one epoch, counted from 0."""
        return {}

    def begin_epoch(self) -> None:
        epoch = int(self.state.epoch or 0)
        if self.plan["epoch"] != epoch:  # they are equal in a run resumed in mid-epoch
            self.plan |= {"epoch": torch.tensor(epoch), **self.plan_epoch(epoch)}

    def end_step(self) -> None:
        """Called after each optimizer step, before a checkpoint is saved."""

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        """Trainer writes a checkpoint's state file last, so a checkpoint that has it also has the plan."""
        super().save_model(output_dir, _internal_call)
        if _internal_call and output_dir and self.args.should_save and not self.args.save_only_model:
            save_file({name: tensor.contiguous() for name, tensor in self.plan.items()}, Path(output_dir, MIXUP_STATE))
