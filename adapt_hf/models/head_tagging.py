"""Heads for IOB2 tags. They score a tag as P(type) x P(B or I), so that all types share what boundaries look like."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import initialization as init

from .configuration_adapt import AdaptVIBConfig
from .head import Head, HeadOutput
from .head_linear import LinearHead, fit_linear
from .head_prototype import PrototypeHead
from .losses import SINGLE_LABEL

# The prototypes in order: those of O, one for B, one for I, and then one a type, so that new types go at the end.
OUTSIDE_PROTOTYPES = 6
FIRST_TYPE = OUTSIDE_PROTOTYPES + 2
CLUSTERING_ROUNDS = 8
# For the linear head: the L2 penalty of the fit that it starts at, and the dropout that keeps the encoder learning.
START_PENALTY, FEATURE_DROPOUT = 0.05, 0.3


def are_iob2(names: Sequence[str]) -> bool:
    return "O" in names and len(names) > 1 and all(name == "O" or name[:2] in ("B-", "I-") for name in names)


class SplitTags(Head):
    """Each tag's type, counted from 1 with 0 for O, and whether it is an I."""

    type_of: Tensor
    is_inside: Tensor

    def __init__(self, config: AdaptVIBConfig, width: int) -> None:
        super().__init__(config, width)
        self.names = [config.id2label[index] for index in range(config.num_labels)]
        if not are_iob2(self.names):
            raise ValueError("split_tags needs labels in IOB2: O, and names that start with B- or I-.")
        self.types = list(dict.fromkeys(name[2:] for name in self.names if name != "O"))
        self.register_buffer("type_of", torch.empty(config.num_labels, dtype=torch.long))
        self.register_buffer("is_inside", torch.empty(config.num_labels, dtype=torch.bool))

    def reset_parameters(self) -> None:
        super().reset_parameters()
        types = [0 if name == "O" else 1 + self.types.index(name[2:]) for name in self.names]
        init.copy_(self.type_of, torch.tensor(types))
        init.copy_(self.is_inside, torch.tensor([name.startswith("I-") for name in self.names]))

    def split(self, targets: Tensor) -> tuple[Tensor, Tensor]:
        tags = targets.argmax(-1) if targets.is_floating_point() else targets
        return self.type_of[tags], self.is_inside[tags]

    def joined(self, types: Tensor, boundary: Tensor) -> Tensor:
        """The tags' logits, from those of O and the types, and those of B and I."""
        return types[..., self.type_of] + boundary.log_softmax(-1)[..., self.is_inside.long()] * (self.type_of > 0)

    def unstarted(self, new: Tensor, first_type: int) -> Tensor:
        """Which of the head's rows to start for the `new` tags. The types have the last rows, from `first_type` on."""
        unstarted = new.new_ones(first_type + len(self.types))
        unstarted[:first_type] = new.all()
        unstarted[first_type - 1 + self.type_of[~new]] = False
        return unstarted


class LinearTaggingHead(SplitTags, LinearHead):
    """Two logistic regressions. Its rows are for B, I, O and then the types."""

    def __init__(self, config: AdaptVIBConfig, width: int) -> None:
        super().__init__(config, width)
        # Weights are stored divided by `gain`. Those of a fit are so large that the head's rate would not move them.
        self.gain = config.encoder_config.hidden_size**0.5
        self.weight = nn.Parameter(torch.empty(3 + len(self.types), width))
        self.bias = nn.Parameter(torch.empty(3 + len(self.types)))
        self.dropout = nn.Dropout(FEATURE_DROPOUT)

    def start_labels(self, features: Tensor, targets: Tensor, new: Tensor) -> None:
        inputs, (types, inside) = self.standardise(features), self.split(targets)
        boundary = fit_linear(inputs[types > 0], inside[types > 0].long(), SINGLE_LABEL, 2, START_PENALTY)
        kinds = fit_linear(inputs, types, SINGLE_LABEL, 1 + len(self.types), START_PENALTY)
        weight, bias = map(torch.cat, zip(boundary, kinds, strict=True))
        rows = self.unstarted(new, 3)
        for own, fitted in ((self.weight, weight / self.gain), (self.bias, bias)):
            # Only its odds against O carry over from the fit to a head that has been trained.
            own[rows] = (fitted if rows.all() else fitted - fitted[2] + own[2])[rows]

    @torch.no_grad()
    def rescale(self, factor: float, offsets: Tensor) -> None:
        """A type takes the offset of its B tag."""
        own = torch.zeros_like(self.bias).index_put((2 + self.type_of[~self.is_inside],), offsets[~self.is_inside])
        super().rescale(factor, own)

    def score(self, features: Tensor) -> HeadOutput:
        logits = F.linear(self.dropout(self.standardise(features)), self.gain * self.weight, self.bias)
        return HeadOutput(self.joined(logits[..., 2:], logits[..., :2]))


class TaggingHead(SplitTags, PrototypeHead):
    """The prototype head. O has several prototypes, as the words outside entities are of many kinds."""

    def __init__(self, config: AdaptVIBConfig, width: int) -> None:
        super().__init__(config, width)
        self.prototypes = nn.Parameter(torch.empty(FIRST_TYPE + len(self.types), 1, self.size))
        self.bias = nn.Parameter(torch.empty(FIRST_TYPE + len(self.types)))

    def start_labels(self, features: Tensor, targets: Tensor, new: Tensor) -> None:
        """Each prototype starts at the mean of its words; the words outside entities are first clustered."""
        types, inside = self.split(targets)
        members = features.new_zeros(len(types), len(self.prototypes))
        members[types == 0, :OUTSIDE_PROTOTYPES] = cluster(features[types == 0], OUTSIDE_PROTOTYPES)
        members[:, OUTSIDE_PROTOTYPES:FIRST_TYPE] = torch.stack([(types > 0) & ~inside, inside], -1)
        members[:, FIRST_TYPE:] = F.one_hot(types, 1 + len(self.types))[:, 1:]
        super().start_labels(features, members, self.unstarted(new, FIRST_TYPE))

    def classify(self, codes: Tensor) -> Tensor:
        outside, boundary, types = super().classify(codes).split([OUTSIDE_PROTOTYPES, 2, len(self.types)], -1)
        return self.joined(torch.cat([outside.logsumexp(-1, keepdim=True), types], -1), boundary)


def cluster(points: Tensor, count: int) -> Tensor:
    """One-hot k-means memberships, from evenly spaced starts: every process must find the same."""
    members = points.new_zeros(len(points), count)
    if len(points):
        centres = points[torch.linspace(0, len(points) - 1, count).long()]
        for _ in range(CLUSTERING_ROUNDS):
            members = F.one_hot(torch.cdist(points, centres).argmin(1), count).to(points)
            sizes = members.sum(0)[:, None]
            centres = torch.where(sizes > 0, members.T @ points / sizes.clamp(min=1), centres)
    return members
