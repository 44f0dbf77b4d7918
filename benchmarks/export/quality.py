"""What an export changes in a model's answers."""

import time
from pathlib import Path

import adapt_hf
from adapt_hf.exporting import workflow
from adapt_hf.exporting.checking import answers_of, compare
from adapt_hf.scoring.scorecard import Scorecard

from ..runner import Run
from .cases import Case

FLOAT_ROWS = 40


def export_of(case: Case, data: Path, work: Path, precision: str) -> Path:
    if not ((folder := work / f"{case.name}-{precision}") / "config.json").exists():
        adapt_hf.export(case.trained(data, work), folder, int8=precision == "int8")
    return folder


def measure_quality(case: Case, data: Path, work: Path) -> Run:
    """The exports see none of these rows. The larger encoders' float graphs get only the export's own check."""
    model = case.trained(data, work)
    source = adapt_hf.load(model)
    rows = workflow.rows_to_check(source, case.rows(data)[1], {})
    expected = answers_of(source, rows)
    start = time.process_time()
    small = adapt_hf.export(model, work / f"{case.name}-int8", int8=True, overwrite=True)
    run = {"encoder": source.record.base_model, "rows": len(rows), "export_seconds": time.process_time() - start}
    if case.preset == "fast":
        some, exact = rows.select(range(min(FLOAT_ROWS, len(rows)))), export_of(case, data, work, "float")
        first = type(expected)(expected.predictions[: len(some)], expected.values[: len(some)], 1)
        run["float_change"] = compare(source, some, first, answers_of(adapt_hf.load(exact), some)).largest_change
    found = answers_of(adapt_hf.load(small.folder), rows)
    check = compare(source, rows, expected, found)
    errors = (Scorecard(source.outputs).add(rows.rows, one.predictions).scores()["ece"] for one in (expected, found))
    return run | {
        "score": [check.source_score, check.export_score],
        "ece": list(errors),
        "agreement": check.agreement,
        "mean_change": check.mean_change,
        "made_up_change": small.check.mean_change,
        "megabytes": [small.source_size / 1e6, small.size / 1e6],
    }
