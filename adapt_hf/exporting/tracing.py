"""Tracing a function of a model's inputs into an ONNX graph, and adding nodes to that graph."""

import io
import logging
import warnings
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr
from typing import Any

import numpy as np
import onnx_ir as ir
import torch
from onnx_ir.passes import common as passes
from torch import Tensor, nn

from ..errors import AdaptError
from ..training.features import backbone

OPSET = 20
# The metadata key that marks a node as the encoder's. Only those are quantised.
IN_ENCODER = "adapt_hf.encoder"

# Each input's example, and the names of its dynamic axes.
Inputs = dict[str, tuple[Tensor, Sequence[str | None]]]
Forward = Callable[..., dict[str, Tensor]]


class ExportWrapper(nn.Module):
    def __init__(self, model: nn.Module, function: Forward, inputs: list[str]) -> None:
        super().__init__()
        self.model, self.function, self.inputs = model, function, inputs

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.function(self.model, **dict(zip(self.inputs, tensors, strict=True))).values())


def graph_outputs(output: Any) -> dict[str, Tensor]:
    return {name: output[name] for name in ("logits", "familiarity") if name in output}


def head_outputs(model: Any, features: Tensor) -> dict[str, Tensor]:
    """Run the head and the calibration of one of our models on pooled features."""
    model.features = lambda: (features, {})
    try:
        return graph_outputs(model.run(None))
    finally:
        del model.features


def trace(model: Any, forward: Forward, inputs: Inputs, *more_outputs: str) -> ir.Model:
    """`forward` takes the model, then the inputs by name. It returns the `graph_outputs`, then `more_outputs`."""
    encoder, disabled = backbone(model), logging.root.manager.disable
    encoder.set_attn_implementation("eager")
    outputs = ["logits", "familiarity"] if getattr(model.config, "strangeness_quantiles", None) else ["logits"]
    dynamic = tuple({axis: name for axis, name in enumerate(names) if name} for _, names in inputs.values())
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            program: Any = torch.onnx.export(
                ExportWrapper(model, forward, list(inputs)).eval(),
                tuple(example for example, _ in inputs.values()),
                input_names=list(inputs),
                output_names=[*outputs, *more_outputs],
                dynamic_shapes=(dynamic,),
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
    except Exception as error:  # each stage of the exporter has its own exception class
        cause, kind = str(error.__cause__ or error).strip().partition("\n")[0][:200], encoder.config.model_type
        raise AdaptError(f"torch cannot export this {kind} model ({cause}). Train on a BERT-like encoder.") from error
    finally:
        logging.disable(disabled)
    graph, scope = program.model.graph, next(f"'model.{name}" for name, one in model.named_modules() if one is encoder)
    in_encoder = [node for node in graph if scope in node.metadata_props.get("pkg.torch.onnx.name_scopes", "")]
    # torch's metadata has a stack trace for each node, with the paths of this machine.
    passes.ClearMetadataAndDocStringPass()(program.model)
    for value in (*graph.inputs, *graph.initializers.values(), *(one for node in graph for one in node.outputs)):
        value.metadata_props.clear()
    for node in in_encoder:
        node.metadata_props[IN_ENCODER] = "yes"
    return program.model


class NodeBuilder:
    """Each call inserts a node before `place`, and returns its last output. Arrays and numbers become initializers."""

    def __init__(self, graph: ir.Graph, place: ir.Node, prefix: str | None = None) -> None:
        self.graph, self.place = graph, place
        self.prefix, self.count = prefix or place.outputs[0].name, 0

    def name(self) -> str:
        self.count += 1
        return f"{self.prefix}.{self.count}"

    def constant(self, array: Any) -> ir.Value:
        array = np.asarray(array, order="C")
        value = ir.Value(name=self.name(), const_value=ir.tensor(array.astype("f") if array.dtype == float else array))
        self.graph.register_initializer(value)
        return value

    def __call__(self, operator: str, *inputs: Any, domain: str = "", outputs: int = 1, **attributes: Any) -> ir.Value:
        values = [one if one is None or isinstance(one, ir.Value) else self.constant(one) for one in inputs]
        results = [ir.Value(name=self.name()) for _ in range(outputs)]
        node = ir.node(operator, values, attributes, domain=domain, name=results[0].name, outputs=results)
        self.graph.insert_before(self.place, node)
        self.graph.opset_imports.setdefault(domain, 1)
        return results[-1]
