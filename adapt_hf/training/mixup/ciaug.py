"""`CIAugTrainer`: hidden-state mixup with partners chosen by a curriculum of distance."""

from typing import Any

import torch
from torch import Tensor

from ...console import notice
from .arguments import CIAugArguments
from .hidden_trainers import CANDIDATE_STREAM, PARTNER_STREAM, HiddenMixTrainer
from .partners import draw_eligible, eligible_by_distance, eligible_by_share, find_candidates

CURRICULUM_START = 0.1
MIX_LEARNING_RATE = 0.05
EMBEDDED_AT_ONCE = 5_000


class CIAugTrainer(HiddenMixTrainer):
    """Blends each row with a partner at a hidden layer: near partners first, and distant ones in later epochs.

    The plan's `matrix` is the paper's M, from 0 to 1, once under each threshold's distance. Besides `AdaptTrainer`'s
    figures it logs `mixed_loss`, `mix_weight`, `mix_weight_std`, `eligible_share` and `mix_curvature`.
    """

    arguments_class = CIAugArguments

    @property
    def distances(self) -> tuple[str, str]:
        return self.args.curriculum_distance, self.args.diversity_distance

    @classmethod
    def estimates_curvature(cls, model: Any, args: Any) -> bool:
        own = "hyperbolic" in (args.curriculum_distance, args.diversity_distance)
        return own or super().estimates_curvature(model, args)

    def prepare_training(self) -> None:
        super().prepare_training()
        self.gradient = torch.zeros(len(self.partners))
        if self.args.curriculum and self.state.num_train_epochs == 1:
            notice("CIAug's curriculum widens once an epoch, so in this one-epoch run all partners are near ones.")

    def embed_all(self) -> Tensor:
        """In parts, so that memory holds the rows' vectors once and never all the rows."""
        rows, features = range(len(self.train_dataset)), torch.empty(0)
        for start in rows[::EMBEDDED_AT_ONCE]:
            part = self.embed([self.train_dataset[row] for row in rows[start : start + EMBEDDED_AT_ONCE]])
            features.resize_(len(rows), part.shape[1])[start : start + len(part)] = part
        return features

    def plan_training(self) -> dict[str, Tensor]:
        features = self.embed_all()
        c = self.data_curvature(features) if "hyperbolic" in self.distances else 0.0
        curvatures = [c if kind == "hyperbolic" else 0.0 for kind in self.distances]
        by_row, generator = self.args.thresholds == "share", self.generator(CANDIDATE_STREAM)
        candidates, matrix = find_candidates(features, curvatures, by_row, generator, relative=by_row)
        return {"candidates": candidates, "matrix": matrix, "curvature": torch.tensor(c)}

    def reach(self, epoch: int) -> float:
        """τ in that epoch, counted from 0."""
        if not self.args.curriculum:
            return 1.0
        start, step = self.args.curriculum_start or CURRICULUM_START, self.args.curriculum_step
        if step is None:
            step = (1 - start) / max(self.state.num_train_epochs - 1, 1)
        return min(start + step * epoch, 1.0)

    def plan_epoch(self, epoch: int) -> dict[str, Tensor]:
        args, (difficulty, diversity), reach = self.args, self.plan["matrix"], self.reach(epoch)
        if args.thresholds == "share":
            eligible = eligible_by_share(diversity, difficulty, args.diversity_threshold, reach)
        else:
            eligible, empty = eligible_by_distance(diversity, difficulty, args.diversity_threshold, reach)
            if empty:
                notice(
                    f"Epoch {epoch + 1}: {empty} of {len(eligible)} rows have no partner within τ = {reach:.2f}, and "
                    "take their nearest one beyond T. Raise curriculum_start, or use thresholds=share."
                )
        rows, columns = torch.arange(len(eligible)), draw_eligible(eligible, self.generator(PARTNER_STREAM, epoch))
        return {
            "columns": columns,
            "partners": self.plan["candidates"][rows, columns].long(),
            "weights": args.min_mix_weight + (args.max_mix_weight - args.min_mix_weight) * difficulty[rows, columns],
            "eligible_share": eligible.float().mean(),
        }

    def batch_weights(self, rows: Tensor) -> Tensor:
        self.record(eligible_share=self.plan["eligible_share"], mix_curvature=self.plan["curvature"])
        weights = super().batch_weights(rows)
        if self.args.train_mix_weights:

            def collect(gradient: Tensor) -> None:
                self.gradient.index_add_(0, rows, gradient)

            weights.requires_grad_().register_hook(collect)
        return weights

    def end_step(self) -> None:
        """Move each entry of M that was used one step against its gradient's sign.

        An entry is used at most once an epoch, which gives Adam no history to work with, and the sign does not depend
        on batch size or loss scaling. M stays outside the model, so nothing about the training rows is published.
        """
        if not self.args.train_mix_weights:
            return
        gradient = self.accelerator.reduce(self.gradient.to(self.args.device), "sum").cpu().nan_to_num()
        rows = gradient.nonzero().squeeze(1)
        matrix, columns = self.plan["matrix"], self.plan["columns"][rows]
        step = (self.args.mix_learning_rate or MIX_LEARNING_RATE) * gradient[rows].sign()
        matrix[:, rows, columns] = (matrix[:, rows, columns] - step).clamp(0, 1)
        self.gradient.zero_()
