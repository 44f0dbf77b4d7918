"""Lets the training rows choose among encoders, by a ridge fit on each one's frozen features."""

import math
import random
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import normalize

from ...console import notice
from ...data.examples import Examples
from ...errors import AdaptError
from ...models.alignment import aligned_units
from ...models.losses import SINGLE_LABEL
from ...recipes.encoders import Candidate
from ...recipes.plan import Plan
from ...tasks.text_inputs import with_length
from ..building import starting_model
from ..embedding import embed
from ..predicting.predictor import Predictor

# The key of the record's settings that says which encoder was chosen, and why.
REASON = "encoder_choice"
# These bound the cost: the rows that are read, and the tokens of each text.
MOST_ROWS, MOST_TOKENS = 256, 128
# Tuning moves encoders by several percent of their frozen errors, so more rows than this make a small lead no surer.
MOST_COUNTED_ROWS = 48
PENALTIES = (0.1, 0.3, 1, 3, 10, 30)


class EncoderChoice:
    """The plans of a run, one for each encoder that can take its options. The likeliest is first."""

    def __init__(self, rows: Examples, encoders: list[Candidate], plan_with: Callable[[Candidate], Plan]) -> None:
        self.rows, self.plans = rows, {}
        refusals = {}
        for encoder in encoders:
            try:
                self.plans[encoder] = plan_with(encoder)
            except AdaptError as error:
                refusals[encoder] = error
        if not self.plans:
            raise refusals[encoders[0]]
        for encoder, refusal in refusals.items():
            notice(f"{encoder.title} is not tried as the encoder: {refusal}")
        self.sample = sorted(random.Random(0).sample(range(len(rows)), min(len(rows), MOST_ROWS)))

    @cached_property
    def features(self) -> dict[Candidate, np.ndarray]:
        rows = self.rows.select(self.sample)
        return {encoder: frozen_features(plan, rows) for encoder, plan in self.plans.items()}

    def best(self, seen: Collection[int] | None = None) -> Plan:
        """By the labels of the rows with these indices, or else of all."""
        chosen, *others = self.plans
        reason = f"{chosen.title}." if chosen.remark else ""
        if others:
            own = np.isin(self.sample, self.sample if seen is None else list(seen))
            targets = targets_of(self.plans[chosen], self.rows.select(self.sample))[own]
            errors = {encoder: leave_one_out_error(found[own], targets) for encoder, found in self.features.items()}
            chosen = likeliest(errors, len(targets))
            rest = " and ".join(f"{error:.2f} for {one.title}" for one, error in errors.items() if one != chosen)
            reason = f"{chosen.title}. Frozen, its leave-one-out error on {len(targets)} training rows is "
            reason += f"{errors[chosen]:.2f}, against {rest}."
            reason += " That is too close to decide." * (errors[chosen] > min(errors.values()))
        plan, said = self.plans[chosen], {REASON: f"{reason} {chosen.remark}".strip()} if reason else {}
        return replace(plan, record=replace(plan.record, settings=plan.record.settings | said))


def frozen_features(plan: Plan, rows: Examples) -> np.ndarray:
    """What the plan's head would start from."""
    start = starting_model(plan, rows)
    length = min(start.processor.model_max_length, MOST_TOKENS * (2 if rows.kind == "pair" else 1))
    features = embed(Predictor(plan.task, start.model, with_length(start.processor, length)), rows)
    features = features - features.mean(0)
    if plan.head.get("pooling") == "aligned":
        features /= aligned_units(torch.from_numpy(features)).numpy()
    return normalize(features)


def targets_of(plan: Plan, rows: Examples) -> np.ndarray:
    labels = plan.task.conform(rows, list(plan.outputs)).column("label")
    if plan.task.problem_type == SINGLE_LABEL:
        labels = [[label] for label in labels]
    return np.array(
        [[name in own for name in plan.outputs] if isinstance(own, list) else [own] for own in labels], float
    )


def leave_one_out_error(features: np.ndarray, targets: np.ndarray) -> float:
    """The squared error of a ridge fit, as a share of the targets' variance."""
    if not (len(targets) and (variance := targets.var(0).mean())):
        return 1.0
    return float(-RidgeCV(PENALTIES).fit(features.astype(float), targets).best_score_ / variance)


def likeliest(errors: dict[Candidate, float], rows: int) -> Candidate:
    """By the prior, and the log likelihood of that many Gaussian residuals."""
    rows = min(rows, MOST_COUNTED_ROWS)
    return max(errors, key=lambda encoder: encoder.prior - rows / 2 * math.log(max(errors[encoder], 1e-6)))
