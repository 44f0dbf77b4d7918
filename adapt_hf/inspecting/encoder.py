"""The geometry of the features that `adapt-vib` would start from."""

from dataclasses import replace
from typing import Any

from accelerate import PartialState

from ..console import without_notices
from ..data.sampling import sample_rows
from ..data.splits import Splits
from ..geometry.curvature import measure_geometry
from ..recipes import default_encoder
from ..recipes.methods import HEADS
from ..recipes.plan import make_plan
from ..recipes.request import Request
from ..runs.building import build_model, skeleton
from ..runs.preflight import open_base
from ..tasks import TASKS
from ..training.features import labelled_features

# Ten draws of 200 points learn little more from more rows.
GEOMETRY_ROWS = 1000


def through_encoder(splits: Splits, name: str | None) -> dict[str, Any]:
    task, rows = TASKS[splits.reader.name], sample_rows(splits.train, GEOMETRY_ROWS, 0)
    base = open_base(task, name or default_encoder(splits.train), None)
    with without_notices():
        plan = make_plan(task, rows, Request.of({}), base)
    outputs = (*task.outputs(rows), "B-spare")  # the head is not used, but it cannot be built for one class
    plan = replace(plan, continued=False, outputs=outputs, head=HEADS["adapt-vib"])
    skeleton(plan)  # refuses an encoder that cannot take the head
    model = build_model(plan)
    processor = task.prepare(model, base.processor, rows)
    encoded = list(task.encode(rows, processor, model.config))
    features, _ = labelled_features(model.to(PartialState().device), encoded, task.collator(processor), 32)
    return {"warnings": splits.warnings(base.processor), "model": base.name, **measure_geometry(features)._asdict()}
