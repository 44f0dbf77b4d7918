"""`FeatureReplay`: keeps a trained model from forgetting the classes that new training rows lack.

Their weights are held fixed. That is not enough, since a new class that never meets their rows spreads over them. So
each step also scores synthetic features of the old classes, placed where the model's weights say that such a class
lies, with the spread that the new rows have around their own class means. They are inputs of the model's last layer.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..models.alignment import aligned_units
from ..models.losses import MULTI_LABEL, problem_of, summed_loss
from .features import Collate, Row, like_length_batches

# The synthetic features in all, and in each step.
REPLAYED, REPLAYED_A_STEP = 4096, 256
# Unseen rows stray further from a prototype than a class's own rows do from their mean.
RESIDUAL_SCALE = 1.2
# A linear layer's weights only hint at where its classes lie, so a new class starts with these lower log odds.
NEW_BIAS_DROP = 1.0
# Under a stock head, an old class's logit margin on its own rows is taken to be these multiples of the model's margin
# on the new rows. For multi-label, they are the logits of a label on its own rows.
MARGINS = (1.2, 2.0, 4.0)
L2_PENALTY = 0.01


class LastLayer(ABC):
    """The part of a model that has a row of weights for each output, of which the first `old` are trained.

    `features` are its inputs for the training rows, and `means` those of some of their classes.
    """

    def __init__(self, layer: Any, weight: Tensor) -> None:
        self.layer, self.weight, self.bias = layer, weight, layer.bias
        self.parameters = [one for one in (self.weight, self.bias) if one is not None]

    def score(self, features: Tensor) -> Tensor:
        return F.linear(features, self.weight, self.bias)

    @abstractmethod
    def inputs(self, model: Any, batch: dict[str, Any]) -> Tensor: ...

    @abstractmethod
    def centroids(self, old: int, features: Tensor, means: Tensor) -> Tensor:
        """Where the rows of the old classes are taken to lie, with the same number of centroids for each class."""

    def init_new_classes(self, old: int, new: Tensor, features: Tensor, means: Tensor) -> None:
        """Set the added outputs' weights, of which those marked `new` have these `means`."""
        for parameter in self.parameters:
            parameter[old:] = parameter[:old].mean(0)


class Prototypes(LastLayer):
    def score(self, features: Tensor) -> Tensor:
        return self.layer.classify(features)

    def inputs(self, model: Any, batch: dict[str, Any]) -> Tensor:
        return self.layer.encode(model.embed(**batch).float())[0]

    def centroids(self, old: int, features: Tensor, means: Tensor) -> Tensor:
        return self.weight[:old, -1]

    def init_new_classes(self, old: int, new: Tensor, features: Tensor, means: Tensor) -> None:
        """A label's "no" prototype lies where most rows do, which is the same for all labels."""
        super().init_new_classes(old, new, features, means)
        self.weight[new, -1] = means


class Linear(LastLayer):
    """That of the linear head, whose inputs are centred on the rows that it was first trained on."""

    def inputs(self, model: Any, batch: dict[str, Any]) -> Tensor:
        return self.layer.standardise(model.embed(**batch).float())

    def units(self, features: Tensor) -> Tensor | float:
        return aligned_units(features) if self.layer.config.pooling == "aligned" else 1.0

    def centroids(self, old: int, features: Tensor, means: Tensor) -> Tensor:
        units = self.units(features)
        return F.normalize(self.weight[:old] * units, dim=1) * (means / units).norm(dim=1).mean() * units

    def init_new_classes(self, old: int, new: Tensor, features: Tensor, means: Tensor) -> None:
        super().init_new_classes(old, new, features, means)
        units = self.units(features)
        self.weight[new] = F.normalize(means / units, dim=1) * (self.weight[:old] * units).norm(dim=1).mean() / units
        self.bias[old:] -= NEW_BIAS_DROP


class Uncentred(LastLayer):
    """That of a stock or printed head. Old rows are taken to differ from the new only in what its weights can see."""

    def __init__(self, model: Any) -> None:
        layers = [one for one in model.modules() if isinstance(one, nn.Linear)]
        *_, layer = (one for one in layers if one.out_features == model.config.num_labels)
        super().__init__(layer, layer.weight)
        self.multilabel = problem_of(model.config) == MULTI_LABEL

    def inputs(self, model: Any, batch: dict[str, Any]) -> Tensor:
        seen: list[Tensor] = []
        with self.layer.register_forward_pre_hook(lambda layer, args: seen.append(args[0].float())):
            model(**batch)
        return seen[0] if seen[0].ndim == 2 else seen[0].mean(1)

    def centroids(self, old: int, features: Tensor, means: Tensor) -> Tensor:
        own = torch.eye(old, device=features.device).repeat(len(MARGINS), 1)
        margins = features.new_tensor(MARGINS).repeat_interleave(old)[:, None]
        at_means = self.score(means)[:, None, :old]
        if self.multilabel:
            shifts = own * (margins - at_means)
        else:
            logits = self.score(features)[:, :old]
            shifts = margins * own * (logits.amax(1) - logits.mean(1)).mean() * old / (old - 1) - at_means
            shifts -= shifts.mean(2, keepdim=True)
        return (means[:, None] + shifts @ torch.linalg.pinv(self.weight[:old].T.cpu()).to(features)).flatten(0, 1)


def last_layer(model: Any) -> LastLayer:
    kind = getattr(model.config, "head_type", None)
    if kind == "prototype":
        return Prototypes(model.head, model.head.prototypes)
    return Linear(model.head, model.head.weight) if kind == "linear" else Uncentred(model)


class FeatureReplay:
    """For a model with one answer a row, whose first `old` outputs are trained. Initialises the others' weights.

    Args:
        frozen: The outputs whose weights stay as they are.
    """

    @torch.no_grad()
    def __init__(
        self, model: Any, old: int, frozen: Sequence[int], rows: Sequence[Row], collate: Collate, batch_size: int
    ) -> None:
        self.layer, self.frozen, self.problem = last_layer(model), list(frozen), problem_of(model.config)
        features, label_matrix = self.read(model, rows, collate, batch_size)
        counts = label_matrix.sum(0)
        present, shares = counts > 0, F.normalize(label_matrix, p=1, dim=1)
        means = label_matrix.T @ features / counts.clamp(min=1)[:, None]
        # The residuals, enlarged by Bessel's correction: a row is nearer to a mean that it is part of.
        residuals = (features - shares @ means) * (1 + shares @ (1 / (counts - 1).clamp(min=1)))[:, None].sqrt()
        centroids = self.layer.centroids(old, features, means[present])
        classes = torch.arange(max(REPLAYED, len(centroids))) % len(centroids)
        self.synthetic = centroids[classes] + RESIDUAL_SCALE * residuals[torch.randint(len(features), classes.shape)]
        logits = self.layer.score(self.synthetic)[:, :old]
        probabilities = logits.sigmoid() if self.problem == MULTI_LABEL else logits.softmax(1)
        self.targets = F.pad(probabilities, (0, len(counts) - old))
        # In the loss, each old class counts as much as each class that has rows.
        self.loss_weight = old / max(1, int(present.sum()))
        new = present & (torch.arange(len(counts), device=counts.device) >= old)
        self.layer.init_new_classes(old, new, features, means[new])
        if isinstance(self.layer, Uncentred) and self.layer.bias is not None and new.any():
            self.fit(new, features, label_matrix)
        if hasattr(model, "embed"):
            model.head.started.fill_(True)

    def read(self, model: Any, rows: Sequence[Row], collate: Collate, batch_size: int) -> tuple[Tensor, Tensor]:
        features, targets = [], []
        for _, batch in like_length_batches(model, rows, collate, batch_size, "Starting the head"):
            labels = batch.pop("labels")
            targets.append(labels if labels.is_floating_point() else F.one_hot(labels, model.config.num_labels))
            features.append(self.layer.inputs(model, batch))
        return torch.cat(features), torch.cat(targets).float()

    def fit(self, new: Tensor, features: Tensor, label_matrix: Tensor) -> None:
        """A logistic regression for the `new` outputs of a linear layer, which a few steps would not find."""
        centre = features.mean(0)
        unit = (self.synthetic - centre).norm(dim=1).mean().clamp(min=1e-6)
        weight = torch.zeros_like(self.layer.weight, requires_grad=True)
        bias = torch.zeros_like(self.layer.bias, requires_grad=True)
        optimizer = torch.optim.LBFGS([weight, bias], max_iter=40, history_size=10, line_search_fn="strong_wolfe")
        share = self.loss_weight * len(features) / len(self.synthetic)
        sides = [(features, label_matrix, 1.0), (self.synthetic, self.targets, share)]
        fixed = [self.layer.score(some) for some, _, _ in sides]

        def objective() -> Tensor:
            optimizer.zero_grad()
            loss = L2_PENALTY * weight.square().sum()
            for (some, targets, share), logits in zip(sides, fixed, strict=True):
                added = new * F.linear((some - centre) / unit, weight, bias)
                loss = loss + share * summed_loss(logits + added, targets, self.problem)
            loss.backward()
            return loss.detach()

        optimizer.step(objective)
        self.layer.weight.add_(weight / unit)
        self.layer.bias.add_(bias - weight @ centre / unit)

    def loss(self) -> Tensor:
        """Cross-entropy on some synthetic features, against the probabilities that the model first gave them."""
        drawn = torch.randint(len(self.synthetic), (REPLAYED_A_STEP,))
        logits = self.layer.score(self.synthetic[drawn])
        return self.loss_weight * summed_loss(logits, self.targets[drawn], self.problem) / REPLAYED_A_STEP

    def zero_frozen_gradients(self) -> None:
        """Call it before each step of the optimizer."""
        for parameter in self.layer.parameters:
            assert parameter.grad is not None
            parameter.grad[self.frozen] = 0
