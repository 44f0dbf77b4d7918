"""The start of a graph that cuts rows into windows, or pairs into sentences, so that any runtime can pass whole rows.

Their shapes depend on the tokens, which a trace cannot follow. So these are `Windows.split` and `sentences_apart` of
`models/` again, in ONNX's operators.
"""

from collections.abc import Callable
from typing import Any

import onnx_ir as ir

from .nodes import Writer

INT = int(ir.DataType.INT64)

Arrangement = Callable[[Writer, ir.Value, ir.Value, Any], list[ir.Value]]


def arrange_inputs(graph: ir.Graph, arrangement: Arrangement, config: Any) -> None:
    """Work the traced inputs out from new ones, `input_ids` and `attention_mask`."""
    traced, kind = list(graph.inputs), ir.TensorType(ir.DataType.INT64)
    for value in traced:
        value.name = f"arranged_{value.name}"
    rows = [
        ir.Value(name=name, type=kind, shape=ir.Shape(["batch", "length"])) for name in ("input_ids", "attention_mask")
    ]
    arranged = arrangement(Writer(graph, graph[0], "arranging"), rows[0], rows[1], config)
    for old, new in zip(traced, arranged, strict=True):
        old.replace_all_uses_with(new)
    graph.inputs.clear()
    graph.inputs.extend(rows)


def _packed(write: Writer, ids: ir.Value, kept: ir.Value) -> tuple[ir.Value, ir.Value]:
    """The kept ids at the start of each row, and their mask. Of equal values, TopK takes the earlier first."""
    longest = write("ReduceMax", write("ReduceSum", kept, [1], keepdims=0))
    order = write("TopK", write("Cast", kept, to=int(ir.DataType.FLOAT)), longest, outputs=2)
    return write("GatherElements", ids, order, axis=1), write("GatherElements", kept, order, axis=1)


def _range(write: Writer, stop: ir.Value) -> ir.Value:
    return write("Range", 0, write("ReduceMax", stop, keepdims=0), 1)


def windows(write: Writer, ids: ir.Value, mask: ir.Value, config: Any) -> list[ir.Value]:
    """The ids and mask of all the windows, and (rows, windows) of which are each row's."""
    length, opening, closing = config.window_tokens, config.opening_tokens, config.closing_tokens
    size = length - opening - closing
    ids, mask = _packed(write, ids, mask)
    tokens = write("ReduceSum", mask, [1])
    spare = write("Max", write("Sub", tokens, length), 0)
    gaps = write("Div", write("Add", spare, size - 1), size)
    found = write("NonZero", write("LessOrEqual", _range(write, write("Add", gaps, 1)), gaps))
    rows, number = write("Gather", found, 0), write("Unsqueeze", write("Gather", found, 1), [1])
    own_tokens, own_spare, own_gaps = (write("Gather", one, rows) for one in (tokens, spare, gaps))
    start = write("Div", write("Mul", number, own_spare), write("Max", own_gaps, 1))
    width = write("Shape", ids, start=1)
    slots = _range(write, write("Min", width, length))
    shifts = write("Where", write("Less", slots, length - closing), start, own_spare)
    places = write("Add", slots, write("Where", write("Less", slots, opening), 0, shifts))
    places = write("Add", places, write("Mul", write("Unsqueeze", rows, [1]), width))
    owners = write("Equal", write("Unsqueeze", _range(write, write("Shape", ids, end=1)), [1]), rows)
    real = write("Cast", write("Less", slots, own_tokens), to=INT)
    return [write("Gather", write("Reshape", ids, [-1]), places), real, owners]


def sentences(write: Writer, ids: ir.Value, mask: ir.Value, config: Any) -> list[ir.Value]:
    """The ids and mask of the pairs' sentences, as (2, rows, tokens)."""

    def where(condition: ir.Value, among: ir.Value) -> ir.Value:
        return write("Mul", write("Cast", condition, to=INT), among)

    def first_of(marks: ir.Value) -> ir.Value:
        return where(write("Equal", write("CumSum", marks, 1), 1), marks)

    ends = where(write("Equal", ids, config.separator_id), mask)
    first = where(write("Equal", write("CumSum", ends, 1, exclusive=1), 0), mask)
    second = write("Sub", mask, first)
    doubled = where(write("Greater", write("ReduceSum", second, [1]), 1), write("Mul", ends, first_of(second)))
    kept = write("Concat", first, write("Max", first_of(mask), write("Sub", second, doubled)), axis=0)
    ids, kept = _packed(write, write("Concat", ids, ids, axis=0), kept)
    ids = write("Where", write("Equal", kept, 0), config.encoder_config.pad_token_id or 0, ids)
    shape = write("Concat", [2, -1], write("Shape", ids, start=1), axis=0)
    return [write("Reshape", ids, shape), write("Reshape", kept, shape)]
