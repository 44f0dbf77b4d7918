"""Rows through a frozen encoder. This is the part of a round that needs torch."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from accelerate import PartialState
from transformers import BatchEncoding

from ..console import without_notices
from ..data.examples import Examples
from ..recipes.methods import HEADS
from ..recipes.plan import make_plan
from ..recipes.request import Request
from ..runs.building import build_model, skeleton
from ..runs.preflight import open_base
from ..storage.sentence_files import POOLED
from ..tasks import TASKS
from ..tasks.speech_inputs import batches
from ..training.threads import on_free_cores

# The start of a row says enough of what it is about.
MOST_TOKENS = 128
READING = (*POOLED, "opening_tokens", "closing_tokens", "pooled_layers")


def open_encoder(name: str, like: Examples) -> Callable[[Examples], np.ndarray]:
    """A function from rows of this kind to the features that training on them would start from."""
    task, request = TASKS["speech" if like.kind == "speech" else "text"], Request.of({"model": name})
    labels = ["0", "1"]
    rows = replace(like.select([0, 0]), rows=[like.rows[0] | {"label": label} for label in labels], labels=labels)
    base = open_base(task, rows, request)
    with without_notices():
        plan = make_plan(task, rows, request, base)
    config = vars(base.config) if plan.continued else plan.head
    head = {key: config[key] for key in READING if config.get(key, "aligned") != "aligned"} | HEADS["probe"]
    plan = replace(plan, continued=False, outputs=tuple(labels), head=head)
    skeleton(plan)  # refuses an encoder that cannot take the head
    model = build_model(plan).to(PartialState().device).eval()
    processor = task.prepare(model, plan.base.processor, rows)
    if like.kind != "speech":
        processor.model_max_length = min(processor.model_max_length, MOST_TOKENS)

    @torch.no_grad()
    def encode(part: Examples) -> np.ndarray:
        encoded = task.encode(part, processor, model.config)
        if like.kind == "speech":
            inputs = batches(encoded, model.device, "Clips")
        else:
            inputs = iter([BatchEncoding(task.collator(processor)(list(encoded))).to(model.device)])
        with on_free_cores(model):
            return torch.cat([model.embed(**batch) for batch in inputs]).cpu().numpy()

    return encode
