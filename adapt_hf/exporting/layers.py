"""The layers of BERT-like encoders, written straight into the graph.

Tracing takes seconds for each layer, and leaves more nodes to run. Any other encoder is traced.
"""

from typing import Any

import numpy as np
import onnx_ir as ir
import torch
from torch import Tensor, nn

from .nodes import Writer

FAMILIES = ("bert", "camembert", "electra", "mpnet", "roberta", "xlm-roberta")
DOMAIN = "adapt_hf"
# Added to the attention scores of padding.
UNSEEN = -1e9


class StandIn(nn.Module):
    """Marks the place of all the layers in a trace. MPNet passes it the attention bias of each pair of positions."""

    def __init__(self, family: str) -> None:
        super().__init__()
        self.family = family

    def forward(self, states: Tensor, mask: Any = None, positions: Any = None, *args: Any, **kwargs: Any) -> Any:
        inputs = (states, positions[:1]) if self.family == "mpnet" else (states,)
        states = torch.onnx.ops.symbolic(f"{DOMAIN}::Layers", inputs, dtype=states.dtype, shape=states.shape, version=1)
        return (states,) if self.family == "mpnet" else states


def take_layers(encoder: Any) -> list[nn.Module]:
    """Leave a `StandIn` for the encoder's layers, if they are of the kind that `write_layers` writes."""
    config = encoder.config
    if config.model_type not in FAMILIES or config.hidden_act != "gelu" or getattr(config, "is_decoder", False):
        return []
    layers, encoder.encoder.layer = list(encoder.encoder.layer), nn.ModuleList([StandIn(config.model_type)])
    return layers


def write_layers(graph: ir.Graph, layers: list[nn.Module], heads: int, mask: ir.Value) -> None:
    """`mask` is the encoder's, with the tokens last."""
    (node,) = [node for node in graph if node.domain == DOMAIN]
    write, (states, *positions) = Writer(graph, node), node.inputs
    shape = write("Concat", [-1, 1, 1], write("Shape", mask, start=-1), axis=0)
    bias = write("Reshape", write("Where", write("Equal", mask, 0), UNSEEN, 0.0), shape)
    bias = write("Add", bias, *positions) if positions else bias
    for layer in layers:
        states = write_layer(write, layer, states, bias, heads)
    assert states is not None
    node.outputs[0].replace_all_uses_with(states)


def write_layer(write: Writer, layer: nn.Module, states: Any, bias: ir.Value, heads: int) -> ir.Value:
    def weights(kind: type[nn.Module]) -> list[Any]:
        modules = (one for one in layer.modules() if isinstance(one, kind))
        return [[own.detach().numpy().T for own in one.parameters()] for one in modules]

    query, key, value, mix, widen, narrow = weights(nn.Linear)
    first_norm, second_norm = weights(nn.LayerNorm)
    epsilon = next(one.eps for one in layer.modules() if isinstance(one, nn.LayerNorm))

    def linear(inputs: ir.Value, matrix: np.ndarray, offsets: np.ndarray) -> ir.Value:
        return write("Add", write("MatMul", inputs, matrix), offsets)

    def by_head(inputs: ir.Value) -> ir.Value:
        return write("Transpose", write("Reshape", inputs, [0, 0, heads, -1]), perm=[0, 2, 1, 3])

    def normed(change: ir.Value, before: ir.Value, norm: list[np.ndarray]) -> ir.Value:
        return write("LayerNormalization", write("Add", change, before), *norm, epsilon=epsilon)

    factor = (len(query[1]) // heads) ** -0.5
    queries = by_head(linear(states, factor * query[0], factor * query[1]))
    keys = write("Transpose", by_head(linear(states, *key)), perm=[0, 1, 3, 2])
    attention = write("Softmax", write("Add", write("MatMul", queries, keys), bias))
    attended = write("Transpose", write("MatMul", attention, by_head(linear(states, *value))), perm=[0, 2, 1, 3])
    states = normed(linear(write("Reshape", attended, [0, 0, -1]), *mix), states, first_norm)
    return normed(linear(write("Gelu", linear(states, *widen)), *narrow), states, second_norm)
