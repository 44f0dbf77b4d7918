"""Predicting and scoring, with a model in torch or with an export. `load` imports torch only for the first."""

from pathlib import Path
from typing import Any

from ...errors import AdaptError
from ...storage.exports import find_export, needing_onnx


def load(model: str | Path, bf16: bool = False) -> Any:
    """Open a trained model or an export, by folder or Hub id. Code that comes with it is never run.

    A model goes to the best device. With `bf16` it answers faster on a device that has that precision, and its
    probabilities differ slightly. An export runs on the CPU, with onnxruntime.
    """
    if (folder := find_export(model)) is None:
        from . import predictor

        return predictor.load(model, bf16)
    if bf16:
        raise AdaptError(f"{model} is an export, whose precision is fixed. Leave out --bf16.")
    with needing_onnx():
        from .onnx_predictor import ExportedPredictor
    return ExportedPredictor(folder)
