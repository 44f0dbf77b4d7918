"""The encoder in int8. The head, the layer norms and attention's own products stay in float.

onnxruntime's dynamic quantiser makes answers depend on their batch, and its static one changes 10% (benchmarks/export).
Here a layer norm's output has a static scale for each channel, and any other activation a dynamic one for each token.
"""

from typing import Any

import numpy as np
import onnx_ir as ir
from onnx_ir.passes.common import RemoveUnusedNodesPass

from .tracing import IN_ENCODER, NodeBuilder

ORT = "com.microsoft"
# Static scales allow for activations this much larger than any in calibration.
HEADROOM = 1.2
# SmoothQuant's alpha: how much of a channel's range moves from the activations into the weights.
SMOOTHING = 0.5
# GELU's minimum, and the zero point that leaves just enough of the 256 levels for negative values.
GELU_MIN, GELU_ZERO_POINT = -0.17, 12
# Smaller tables save nothing worth their error.
MIN_TABLE_SIZE = 256
# A table up to this size is dequantised once, as onnxruntime loads it. A larger one is, row by row, in each lookup.
MAX_FOLDED_SIZE = 2**23


class ChannelStats:
    """Each channel's minimum, maximum and sum over `count` tokens."""

    def __init__(self) -> None:
        self.min: Any = np.inf
        self.max: Any = -np.inf
        self.sum: Any = 0.0
        self.count = 0

    def add(self, values: np.ndarray) -> None:
        rows = values.reshape(-1, values.shape[-1])
        self.min, self.max = np.minimum(self.min, rows.min(0)), np.maximum(self.max, rows.max(0))
        self.sum, self.count = self.sum + rows.sum(0), self.count + len(rows)


def array_of(value: ir.Value | None) -> Any:
    return None if value is None or value.const_value is None else value.const_value.numpy()


def quantise_matrix(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The int8 weights of shape (inputs, outputs), and each output's scale.

    Without VNNI, x86 adds the products of two neighbouring inputs in 16 bits, which overflow unless the two weights sum
    to at most 128. Keeping to just that leaves finer steps than the usual `reduce_range` to 7 bits.
    """
    pairs = np.add.reduceat(matrix, range(0, len(matrix), 2))
    scales = np.maximum(np.abs(matrix).max(0), np.abs(pairs).max(0)).clip(min=1e-12) / 127
    return np.rint(matrix / scales).astype(np.int8), scales


def is_encoder_linear(node: ir.Node) -> bool:
    return node.op_type == "MatMul" and IN_ENCODER in node.metadata_props and np.ndim(array_of(node.inputs[1])) == 2


def output_and_bias(matmul: ir.Node) -> tuple[ir.Value, Any]:
    """Of the linear layer that starts with `matmul`."""
    users = matmul.outputs[0].consumers()
    if len(users) == 1 and users[0].op_type == "Add" and np.ndim(bias := array_of(users[0].inputs[1])) == 1:
        return users[0].outputs[0], bias
    return matmul.outputs[0], 0.0


class Quantiser:
    """Adds each linear layer's input to the graph's outputs. Pass those to `observe` to calibrate, then `quantise`."""

    def __init__(self, model: ir.Model) -> None:
        self.model, self.graph = model, model.graph
        self.matmuls: dict[Any, list[ir.Node]] = {}
        for node in filter(is_encoder_linear, self.graph):
            self.matmuls.setdefault(node.inputs[0], []).append(node)
        self.stats = {value.name: ChannelStats() for value in self.matmuls}
        self.graph.outputs.extend(self.matmuls)

    def observe(self, outputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        for name, stats in self.stats.items():
            stats.add(outputs.pop(name))
        return outputs

    def quantise(self) -> None:
        # From the last layer to the first, so that no activation is replaced before the layers that read it.
        for value, nodes in reversed(self.matmuls.items()):
            self.graph.outputs.remove(value)
            self.quantise_linears(value, nodes)
        RemoveUnusedNodesPass()(self.model)
        for value in list(self.graph.initializers.values()):
            self.quantise_table(value)
        RemoveUnusedNodesPass()(self.model)

    def quantise_linears(self, value: Any, nodes: list[ir.Node]) -> None:
        """The layers that read the activation `value`, which is quantised once for all of them."""
        op, stats, producer = NodeBuilder(self.graph, nodes[0]), self.stats[value.name], value.producer().op_type
        matrices = [array_of(node.inputs[1]) for node in nodes]
        channel_scales: Any = np.ones(len(matrices[0]), np.float32)
        centre, zero, token_scales = 0 * channel_scales, np.uint8(128), None
        if producer == "LayerNormalization":
            centre, radius = (stats.max + stats.min) / 2, ((stats.max - stats.min) / 2).clip(min=1e-4)
            weight_rms = np.sqrt(np.square(np.hstack(matrices)).mean(1)).clip(min=1e-6)
            channel_scales = radius**SMOOTHING / weight_rms ** (1 - SMOOTHING)
            channel_scales *= HEADROOM * (radius / channel_scales).max() / 127
            scaled = op("Mul", op("Sub", value, centre), 1 / channel_scales)
        else:
            if producer == "Gelu":
                zero, top = np.uint8(GELU_ZERO_POINT), 255 - GELU_ZERO_POINT
                largest = op("Max", op("ReduceMax", value, [-1]), -GELU_MIN * top / GELU_ZERO_POINT)
            else:
                top, largest = 127, op("Max", op("ReduceMax", op("Abs", value), [-1]), 1e-6)
            token_scales = op("Div", largest, float(top))
            scaled = op("Div", value, token_scales)
        quantised, mean = op("QuantizeLinear", scaled, 1.0, zero), stats.sum / stats.count
        for node, matrix in zip(nodes, matrices, strict=True):
            output, bias = output_and_bias(node)
            weights, scales = quantise_matrix(matrix * channel_scales[:, None])
            # Bias correction: take back the mean error that rounding the weights adds to each output.
            bias = bias + mean @ matrix - ((mean - centre) / channel_scales) @ weights * scales
            inputs = quantised, weights, 1.0 if token_scales is None else token_scales, scales, zero, None
            if token_scales is None:
                result = op("MatMulIntegerToFloat", *inputs, bias, domain=ORT)
            else:  # the operator would multiply its own bias input by the token's scale
                result = op("Add", op("MatMulIntegerToFloat", *inputs, domain=ORT), bias)
            output.replace_all_uses_with(result)

    def quantise_table(self, value: ir.Value) -> None:
        """Store an embedding table or a convolution in int8, with a scale for each row. They still run in float."""
        table, users = array_of(value), value.consumers()
        if table.dtype != np.float32 or table.ndim < 2 or table.size < MIN_TABLE_SIZE:
            return
        if len(users) != 1 or IN_ENCODER not in users[0].metadata_props:
            return
        # A multilingual table takes gigabytes, so no float copy of it is made.
        axes = tuple(range(1, table.ndim))
        scales = np.maximum(table.max(axes, keepdims=True), -table.min(axes, keepdims=True)).clip(min=1e-12) / 127
        chunks = zip(np.array_split(table, 64), np.array_split(scales, 64), strict=True)
        parts = [np.concatenate([np.rint(rows / own).astype(np.int8) for rows, own in chunks]), scales]
        op = NodeBuilder(self.graph, users[0], f"{value.name}.int8")
        if (
            table.size > MAX_FOLDED_SIZE
            and users[0].op_type == "Gather"
            and users[0].attributes.get_int("axis", 0) == 0
        ):
            value, parts = users[0].outputs[0], [op("Gather", part, users[0].inputs[1]) for part in parts]
        value.replace_all_uses_with(op("Mul", op("Cast", parts[0], to=int(ir.DataType.FLOAT)), parts[1]))
