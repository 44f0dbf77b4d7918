"""The start of a graph that splits rows into windows, or pairs into sentences, so that any runtime can pass whole rows.

The shapes depend on the token ids, which tracing cannot follow. So this repeats `Windows.split` and `sentences_apart`
of `models/` in ONNX operators.
"""

from collections.abc import Callable
from typing import Any

import onnx_ir as ir

from .tracing import NodeBuilder

INT = int(ir.DataType.INT64)

Arrangement = Callable[[NodeBuilder, ir.Value, ir.Value, Any], list[ir.Value]]


def arrange_inputs(graph: ir.Graph, arrangement: Arrangement, config: Any) -> None:
    """Compute the traced inputs from new graph inputs, `input_ids` and `attention_mask`."""
    traced, kind = list(graph.inputs), ir.TensorType(ir.DataType.INT64)
    for value in traced:
        value.name = f"arranged_{value.name}"
    rows = [
        ir.Value(name=name, type=kind, shape=ir.Shape(["batch", "length"])) for name in ("input_ids", "attention_mask")
    ]
    arranged = arrangement(NodeBuilder(graph, graph[0], "arranging"), rows[0], rows[1], config)
    for old, new in zip(traced, arranged, strict=True):
        old.replace_all_uses_with(new)
    graph.inputs.clear()
    graph.inputs.extend(rows)


def _packed(op: NodeBuilder, ids: ir.Value, kept: ir.Value) -> tuple[ir.Value, ir.Value]:
    """The kept ids, moved to the start of each row, and their mask. TopK is a stable sort."""
    longest = op("ReduceMax", op("ReduceSum", kept, [1], keepdims=0))
    order = op("TopK", op("Cast", kept, to=int(ir.DataType.FLOAT)), longest, outputs=2)
    return op("GatherElements", ids, order, axis=1), op("GatherElements", kept, order, axis=1)


def _range(op: NodeBuilder, stop: ir.Value) -> ir.Value:
    return op("Range", 0, op("ReduceMax", stop, keepdims=0), 1)


def windows(op: NodeBuilder, ids: ir.Value, mask: ir.Value, config: Any) -> list[ir.Value]:
    """The ids and mask of all the windows, and a (rows, windows) mask of the windows that belong to each row."""
    length, opening, closing = config.window_tokens, config.opening_tokens, config.closing_tokens
    size = length - opening - closing
    ids, mask = _packed(op, ids, mask)
    tokens = op("ReduceSum", mask, [1])
    overflow = op("Max", op("Sub", tokens, length), 0)
    strides = op("Div", op("Add", overflow, size - 1), size)
    found = op("NonZero", op("LessOrEqual", _range(op, op("Add", strides, 1)), strides))
    rows, number = op("Gather", found, 0), op("Unsqueeze", op("Gather", found, 1), [1])
    own_tokens, own_overflow, own_strides = (op("Gather", one, rows) for one in (tokens, overflow, strides))
    start = op("Div", op("Mul", number, own_overflow), op("Max", own_strides, 1))
    width = op("Shape", ids, start=1)
    positions = _range(op, op("Min", width, length))
    shifts = op("Where", op("Less", positions, length - closing), start, own_overflow)
    indices = op("Add", positions, op("Where", op("Less", positions, opening), 0, shifts))
    indices = op("Add", indices, op("Mul", op("Unsqueeze", rows, [1]), width))
    owners = op("Equal", op("Unsqueeze", _range(op, op("Shape", ids, end=1)), [1]), rows)
    real = op("Cast", op("Less", positions, own_tokens), to=INT)
    return [op("Gather", op("Reshape", ids, [-1]), indices), real, owners]


def sentences(op: NodeBuilder, ids: ir.Value, mask: ir.Value, config: Any) -> list[ir.Value]:
    """The ids and mask of the pairs' sentences, as (2, rows, tokens)."""

    def where(condition: ir.Value, among: ir.Value) -> ir.Value:
        return op("Mul", op("Cast", condition, to=INT), among)

    def first_of(marks: ir.Value) -> ir.Value:
        return where(op("Equal", op("CumSum", marks, 1), 1), marks)

    ends = where(op("Equal", ids, config.separator_id), mask)
    first = where(op("Equal", op("CumSum", ends, 1, exclusive=1), 0), mask)
    second = op("Sub", mask, first)
    doubled = where(op("Greater", op("ReduceSum", second, [1]), 1), op("Mul", ends, first_of(second)))
    kept = op("Concat", first, op("Max", first_of(mask), op("Sub", second, doubled)), axis=0)
    ids, kept = _packed(op, op("Concat", ids, ids, axis=0), kept)
    ids = op("Where", op("Equal", kept, 0), config.encoder_config.pad_token_id or 0, ids)
    shape = op("Concat", [2, -1], op("Shape", ids, start=1), axis=0)
    return [op("Reshape", ids, shape), op("Reshape", kept, shape)]
