"""The encoder in int8. The head, the norms and attention's own products stay in float.

onnxruntime's own quantiser gives a whole batch one scale, so a few large values drown the rest, and a row's answer
depends on its neighbours. Here a norm's output, which is bounded, has a fixed scale for each channel, and any other
input has a scale for each token.
"""

from typing import Any

import numpy as np
import onnx_ir as ir

from .nodes import ORT, Writer, array_of, tidy
from .tracing import IN_ENCODER

# Fixed scales allow for values this much larger than any that was seen.
HEADROOM = 1.2
# How much of a channel's range moves from the input into the weights, as in SmoothQuant.
SMOOTHING = 0.5
# GELU is never below the first, so few of its 256 levels need to be negative.
GELU_LEAST, GELU_ZERO = -0.17, 12
# Smaller weights save nothing worth their error.
FEWEST_WEIGHTS = 256


class Seen:
    """Each channel's least, mean and greatest value."""

    def __init__(self) -> None:
        self.least: Any = np.inf
        self.most: Any = -np.inf
        self.total: Any = 0.0
        self.count = 0

    def add(self, values: np.ndarray) -> None:
        rows = values.reshape(-1, values.shape[-1])
        self.least, self.most = np.minimum(self.least, rows.min(0)), np.maximum(self.most, rows.max(0))
        self.total, self.count = self.total + rows.sum(0), self.count + len(rows)


def in_int8(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Levels of (inputs, outputs), and each output's scale.

    Without VNNI, x86 adds the products of two neighbouring inputs in 16 bits, which overflow unless the two weights sum
    to at most 128. Keeping to just that leaves finer steps than the usual cure of 7 bits.
    """
    pairs = np.add.reduceat(matrix, range(0, len(matrix), 2))
    scales = np.maximum(np.abs(matrix).max(0), np.abs(pairs).max(0)).clip(min=1e-12) / 127
    return np.rint(matrix / scales).astype(np.int8), scales


def is_product(node: ir.Node) -> bool:
    """Whether it multiplies by a matrix of the encoder."""
    weights = array_of(node.inputs[1]) if node.op_type == "MatMul" else None
    return weights is not None and weights.ndim == 2 and IN_ENCODER in node.metadata_props


def take_offsets(product: ir.Node) -> tuple[ir.Value, Any]:
    """The end of the linear layer that starts with `product`, and its bias."""
    result = product.outputs[0]
    if len(users := result.consumers()) == 1 and users[0].op_type == "Add":
        offsets = array_of(users[0].inputs[1])
        if offsets is not None and offsets.ndim == 1:
            return users[0].outputs[0], offsets
    return result, 0.0


class Quantiser:
    """Until `quantise`, the graph also gives out each product's input. Pass its outputs on some rows to `observe`."""

    def __init__(self, model: ir.Model) -> None:
        self.model, self.graph = model, model.graph
        self.products: dict[Any, list[ir.Node]] = {}
        for node in filter(is_product, self.graph):
            self.products.setdefault(node.inputs[0], []).append(node)
        self.seen = {value.name: Seen() for value in self.products}
        self.graph.outputs.extend(self.products)

    def observe(self, outputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        for name, seen in self.seen.items():
            seen.add(outputs.pop(name))
        return outputs

    def quantise(self) -> None:
        for value in self.products:
            self.graph.outputs.remove(value)
        # From the top down, so that no input is replaced before its products are.
        for value, nodes in reversed(self.products.items()):
            self.quantise_products(value, nodes)
        tidy(self.model)
        for value in list(self.graph.initializers.values()):
            self.shrink(value)
        tidy(self.model)

    def quantise_products(self, value: Any, nodes: list[ir.Node]) -> None:
        write, seen, source = Writer(self.graph, nodes[0]), self.seen[value.name], value.producer().op_type
        matrices: list[Any] = [array_of(node.inputs[1]) for node in nodes]
        steps: Any = np.ones(len(matrices[0]), np.float32)
        centre, zero, tokens = 0 * steps, np.uint8(128), None
        if source == "LayerNormalization":
            centre, reach = (seen.most + seen.least) / 2, ((seen.most - seen.least) / 2).clip(min=1e-4)
            weights = np.sqrt(np.square(np.hstack(matrices)).mean(1)).clip(min=1e-6)
            steps = reach**SMOOTHING / weights ** (1 - SMOOTHING)
            steps *= HEADROOM * (reach / steps).max() / 127
            levels = write("QuantizeLinear", write("Mul", write("Sub", value, centre), 1 / steps), 1.0, zero)
        else:
            if source == "Gelu":
                zero, top = np.uint8(GELU_ZERO), 255 - GELU_ZERO
                reach = write("Max", write("ReduceMax", value, [-1]), -GELU_LEAST * top / GELU_ZERO)
            else:
                top, reach = 127, write("Max", write("ReduceMax", write("Abs", value), [-1]), 1e-6)
            tokens = write("Div", reach, float(top))
            levels = write("QuantizeLinear", write("Div", value, tokens), 1.0, zero)
        mean = seen.total / seen.count
        for node, matrix in zip(nodes, matrices, strict=True):
            end, offsets = take_offsets(node)
            weights, scales = in_int8(matrix * steps[:, None])
            # Rounding the weights shifts each output by nearly the same on every token. The bias takes that back.
            offsets = offsets + mean @ matrix - ((mean - centre) / steps) @ weights * scales
            inputs = levels, weights, 1.0 if tokens is None else tokens, scales, zero, None
            if tokens is None:
                result = write("MatMulIntegerToFloat", *inputs, offsets, domain=ORT)
            else:  # the operator would scale a bias of its own by the token
                result = write("Add", write("MatMulIntegerToFloat", *inputs, domain=ORT), offsets)
            end.replace_all_uses_with(result)

    def shrink(self, value: ir.Value) -> None:
        """Store an embedding table or a convolution in int8, with a scale for each row. They still run in float."""
        table: Any = array_of(value)
        users = value.consumers()
        if table.dtype != np.float32 or table.ndim < 2 or table.size < FEWEST_WEIGHTS:
            return
        if len(users) != 1 or IN_ENCODER not in users[0].metadata_props:
            return
        scales = np.abs(table).max(tuple(range(1, table.ndim)), keepdims=True).clip(min=1e-12) / 127
        write, parts = (
            Writer(self.graph, users[0], f"{value.name}.int8"),
            [np.rint(table / scales).astype("i1"), scales],
        )
        if users[0].op_type == "Gather" and users[0].attributes.get_int("axis", 0) == 0:
            value, parts = users[0].outputs[0], [write("Gather", part, users[0].inputs[1]) for part in parts]
        value.replace_all_uses_with(write("Mul", write("Cast", parts[0], to=int(ir.DataType.FLOAT)), parts[1]))
