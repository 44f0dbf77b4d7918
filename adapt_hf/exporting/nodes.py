"""Editing an ONNX graph."""

from typing import Any

import numpy as np
import onnx_ir as ir
from onnx_ir.passes import common as passes

ORT = "com.microsoft"


class Writer:
    """Adds nodes before `place`, as part of the same module. An input that is no `Value` becomes a constant."""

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
        """Returns the node's last output."""
        values = [one if one is None or isinstance(one, ir.Value) else self.constant(one) for one in inputs]
        results = [ir.Value(name=self.name()) for _ in range(outputs)]
        node = ir.node(operator, values, attributes, domain=domain, name=results[0].name, outputs=results)
        node.metadata_props.update(self.place.metadata_props)
        self.graph.insert_before(self.place, node)
        self.graph.opset_imports.setdefault(domain, 1)
        return results[-1]


def array_of(value: ir.Value | None) -> np.ndarray | None:
    return None if value is None or value.const_value is None else value.const_value.numpy()


def tidy(model: ir.Model) -> None:
    """Remove what was replaced."""
    passes.RemoveUnusedNodesPass()(model)
    passes.RemoveUnusedOpsetsPass()(model)


def forget_origins(model: ir.Model) -> None:
    """The tracer notes each node's line of source, with the paths of this machine."""
    passes.ClearMetadataAndDocStringPass()(model)
    graph = model.graph
    for value in (*graph.inputs, *graph.initializers.values(), *(one for node in graph for one in node.outputs)):
        value.metadata_props.clear()
