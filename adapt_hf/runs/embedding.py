"""Rows as vectors, through an encoder that is not trained on them."""

import numpy as np
from accelerate import PartialState

from ..data.examples import Examples
from ..options import RunOptions
from ..recipes.methods import HEADS
from ..tasks import TASKS
from .building import load_model, open_base, skeleton
from .predicting.predictor import Predictor


def open_encoder(name: str, like: Examples, layers: int | None = None) -> Predictor:
    """An encoder, or a trained model's, with the prompt and pooling that training on such rows would start from."""
    task = TASKS["text" if like.kind == "pair" else like.kind]
    base = open_base(task, name, like, layers)
    # A trained speech model has only the layers that it pools.
    head = HEADS["probe"] | {key: value for key, value in vars(base.config).items() if key == "pooled_layers"}
    base, fields = task.configure(base, like, RunOptions(), head)
    skeleton(task, config := task.new_config(base, fields))
    model = load_model(task, base, config, new_head=True)
    return Predictor(task, model, task.prepare(model, base.processor, like))


def embed(encoder: Predictor, rows: Examples) -> np.ndarray:
    """The features that a head would score: a vector for each row, or for each word to tag. Labels are not read."""
    model = encoder.model.to(PartialState().device)
    with encoder.precision():
        return encoder.task.embed(model, encoder.processor, rows).numpy()
