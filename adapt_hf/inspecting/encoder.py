"""The geometry of the features that `adapt-vib` would start from."""

from typing import Any

import torch

from ..data.sampling import sample_rows
from ..data.splits import Splits
from ..geometry.curvature import measure_geometry
from ..recipes.encoders import Candidate, default_encoders
from ..runs.embedding import embed, open_encoder

# Ten draws of 200 points learn little more from more rows.
GEOMETRY_ROWS = 1000


def through_encoder(splits: Splits, name: str | None) -> dict[str, Any]:
    name, layers, *_ = Candidate(str(name)) if name else default_encoders(splits.train, "balanced")[0]
    encoder = open_encoder(name, rows := sample_rows(splits.train, GEOMETRY_ROWS, 0), layers)
    geometry = measure_geometry(torch.from_numpy(embed(encoder, rows)))
    return {"warnings": splits.warnings(encoder.processor), "model": name, **geometry._asdict()}
