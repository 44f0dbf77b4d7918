"""The geometry of the features that `adapt-vib` would start from."""

from dataclasses import replace
from typing import Any

from accelerate import PartialState

from ..console import without_notices
from ..data.sampling import sample_rows
from ..data.splits import Splits
from ..geometry.curvature import measure_geometry
from ..recipes.methods import HEADS
from ..recipes.plan import make_plan
from ..recipes.request import Request
from ..runs.building import build_model, skeleton
from ..runs.preflight import open_base
from ..storage.sentence_files import POOLED
from ..tasks import TASKS
from ..training.features import labelled_features

# Ten draws of 200 points learn little more from more rows.
GEOMETRY_ROWS = 1000
READING = (*POOLED, "window_tokens", "opening_tokens", "closing_tokens")


def through_encoder(splits: Splits, name: str | None) -> dict[str, Any]:
    task, rows = TASKS[splits.reader.name], sample_rows(splits.train, GEOMETRY_ROWS, 0)
    base = open_base(task, splits.train, request := Request.of({"model": name}))
    with without_notices():
        plan = make_plan(task, rows, request, base)
    outputs = (*task.outputs(rows), "B-spare")  # the head is not used, but it cannot be built for one class
    config = vars(base.config) if plan.continued else plan.head
    reading = {key: config[key] for key in READING if key in config and config.get("pooling") != "aligned"}
    plan = replace(plan, continued=False, outputs=outputs, head=reading | HEADS["adapt-vib"])
    skeleton(plan)  # refuses an encoder that cannot take the head
    model = build_model(plan)
    processor = task.prepare(model, plan.base.processor, rows)
    encoded = list(task.encode(rows, processor, model.config))
    features, _ = labelled_features(model.to(PartialState().device), encoded, task.collator(processor), 32)
    return {"warnings": splits.warnings(base.processor), "model": base.name, **measure_geometry(features)._asdict()}
