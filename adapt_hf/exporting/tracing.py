"""From a function of a model's inputs to an ONNX graph."""

import io
import logging
import warnings
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr
from typing import Any

import onnx_ir as ir
import torch
from torch import Tensor, nn

from ..errors import AdaptError
from ..training.features import backbone

OPSET = 20
# The metadata that marks a node as the encoder's. The others stay in float.
IN_ENCODER = "adapt_hf.encoder"

# Each input's example, and the names of its free dimensions.
Inputs = dict[str, tuple[Tensor, Sequence[str | None]]]


class Traced(nn.Module):
    def __init__(self, model: nn.Module, work: Callable[..., dict[str, Tensor]], inputs: list[str]) -> None:
        super().__init__()
        self.model, self.work, self.inputs = model, work, inputs

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.work(**dict(zip(self.inputs, tensors, strict=True))).values())


def answered(output: Any) -> dict[str, Tensor]:
    return {name: output[name] for name in ("logits", "familiarity") if name in output}


def headed(model: Any, features: Tensor) -> dict[str, Tensor]:
    """What one of our models makes of these features."""
    model.features = lambda: (features, {})
    try:
        return answered(model.run(None))
    finally:
        del model.features


def trace(model: Any, work: Callable[..., dict[str, Tensor]], inputs: Inputs, outputs: list[str]) -> ir.Model:
    """`work` takes the inputs by name, and uses no weights but those of `model`."""
    free = tuple({axis: name for axis, name in enumerate(names) if name} for _, names in inputs.values())
    disabled = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            program: Any = torch.onnx.export(
                Traced(model, work, list(inputs)).eval(),
                tuple(example for example, _ in inputs.values()),
                input_names=list(inputs),
                output_names=outputs,
                dynamic_shapes=(free,),
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
    except Exception as error:  # each stage of the exporter has its own
        cause = str(error.__cause__ or error).strip().partition("\n")[0][:200]
        kind = backbone(model).config.model_type
        raise AdaptError(f"torch cannot export this {kind} model ({cause}). Train on a BERT-like encoder.") from error
    finally:
        logging.disable(disabled)
    encoder = next(f"'model.{name}" for name, module in model.named_modules() if module is backbone(model))
    for node in program.model.graph:
        if encoder in node.metadata_props.get("pkg.torch.onnx.name_scopes", ""):
            node.metadata_props[IN_ENCODER] = "yes"
    return program.model


def outputs_of(model: Any) -> list[str]:
    return ["logits", "familiarity"] if getattr(model.config, "strangeness_quantiles", None) else ["logits"]
