"""Results as a person reads them in a terminal."""

from collections.abc import Iterable
from typing import Any

from rich.console import Console
from rich.table import Column, Table

from ..data.cells import counted


def cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4f}"
    return "-" if value is None else "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(value))


def show_table(rows: Iterable[Iterable[Any]], headings: list[str]) -> None:
    first, *others = headings
    columns = [Column(first, overflow="fold"), *(Column(name, justify="right", overflow="fold") for name in others)]
    table = Table(*columns, box=None, pad_edge=False, show_header=any(headings))
    for row in rows:
        table.add_row(*map(cell, row))
    Console(markup=False, emoji=False, highlight=False).print(table)


def bracketed(bounds: list[float] | None) -> str:
    return "[{:.4f}, {:.4f}]".format(*bounds) if bounds else ""


def show_scores(scores: dict[str, Any]) -> None:
    plain = [name for name, value in scores.items() if not (isinstance(value, dict) or name.endswith("_interval"))]
    rows = ((name, scores[name], bracketed(scores.get(f"{name}_interval"))) for name in plain)
    show_table(rows, ["", "", "95% interval"])
    if classes := scores.get("per_class"):
        print()
        columns = ["precision", "recall", "f1", "support"]
        table = ([name, *map(own.get, columns), bracketed(own["f1_interval"])] for name, own in classes.items())
        show_table(table, ["label", *columns, "f1's interval"])


def show_run(run: Any, output: str) -> None:
    record = run.record
    encoder = f" of {record.base_model}" if record.base_model else ""
    print(f"Saved {output}: {record.method} training{encoder} on {counted(record.rows, 'row')}.")
    if curvature := getattr(run.model, "curvature", 0):
        print(f"Curvature: {curvature:.3f}")
    if run.metrics:
        print(f"\nScores on {record.scored_on}:")
        show_scores(run.metrics)


def show_inspection(report: dict[str, Any]) -> None:
    task = report["task"] if report["trains_as"] == "text" else report["trains_as"]
    print(f"Task {task}, {counted(report['rows'], 'row')}.")
    if report["labels"]:
        print()
        show_table(report["labels"].items(), ["label", "count"])
    if "delta_rel" in report:
        print(f"\nThrough {report['model']}:")
        print(f"delta_rel {report['delta_rel']:.3f} +/- {report['delta_rel_std']:.3f} (0 for a tree)")
        print(f"delta_rel {report['delta_rel_noise']:.3f} for Gaussian noise of the same covariance")
        print(f"curvature {report['curvature']:.3f}")
