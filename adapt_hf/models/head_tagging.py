"""The prototype head for IOB2 tags, with what a few hundred sentences need: shared boundaries and a many-sided O."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import initialization as init

from .configuration_adapt import AdaptVIBConfig
from .head_prototype import PrototypeHead

# The prototypes in order: those of O, one for B, one for I, and then one a type, so that new types go at the end.
OUTSIDE_PROTOTYPES = 6
FIRST_TYPE = OUTSIDE_PROTOTYPES + 2
CLUSTERING_ROUNDS = 8


def are_iob2(names: Sequence[str]) -> bool:
    return "O" in names and len(names) > 1 and all(name == "O" or name[:2] in ("B-", "I-") for name in names)


class TaggingHead(PrototypeHead):
    """Scores a tag as P(type) x P(B or I), so that all types learn boundaries from each other's entities."""

    type_of: Tensor
    is_inside: Tensor

    def __init__(self, config: AdaptVIBConfig, width: int) -> None:
        super().__init__(config, width)
        self.names = [config.id2label[index] for index in range(config.num_labels)]
        if not are_iob2(self.names):
            raise ValueError("split_tags needs labels in IOB2: O, and names that start with B- or I-.")
        self.types = list(dict.fromkeys(name[2:] for name in self.names if name != "O"))
        self.prototypes = nn.Parameter(torch.empty(FIRST_TYPE + len(self.types), 1, self.size))
        self.bias = nn.Parameter(torch.empty(FIRST_TYPE + len(self.types)))
        # Each tag's type, counted from 1 with 0 for O.
        self.register_buffer("type_of", torch.empty(config.num_labels, dtype=torch.long))
        self.register_buffer("is_inside", torch.empty(config.num_labels, dtype=torch.bool))

    def reset_parameters(self) -> None:
        super().reset_parameters()
        types = [0 if name == "O" else 1 + self.types.index(name[2:]) for name in self.names]
        init.copy_(self.type_of, torch.tensor(types))
        init.copy_(self.is_inside, torch.tensor([name.startswith("I-") for name in self.names]))

    def start_labels(self, features: Tensor, targets: Tensor, new: Tensor) -> None:
        """Each prototype starts at the mean of its words; the words outside entities are first clustered."""
        tags = targets.argmax(-1) if targets.is_floating_point() else targets
        types, inside = self.type_of[tags], self.is_inside[tags]
        members = features.new_zeros(len(tags), len(self.prototypes))
        members[types == 0, :OUTSIDE_PROTOTYPES] = cluster(features[types == 0], OUTSIDE_PROTOTYPES)
        members[:, OUTSIDE_PROTOTYPES:FIRST_TYPE] = torch.stack([(types > 0) & ~inside, inside], -1)
        members[:, FIRST_TYPE:] = F.one_hot(types, 1 + len(self.types))[:, 1:]
        unstarted = torch.ones_like(self.bias, dtype=torch.bool)
        unstarted[:FIRST_TYPE] = new.all()
        unstarted[FIRST_TYPE - 1 + self.type_of[~new]] = False
        super().start_labels(features, members, unstarted)

    def classify(self, codes: Tensor) -> Tensor:
        outside, boundary, types = super().classify(codes).split([OUTSIDE_PROTOTYPES, 2, len(self.types)], -1)
        kinds = torch.cat([outside.logsumexp(-1, keepdim=True), types], -1)
        return kinds[..., self.type_of] + boundary.log_softmax(-1)[..., self.is_inside.long()] * (self.type_of > 0)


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
