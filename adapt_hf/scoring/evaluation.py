"""`evaluate --output`: the folder with a model's scores on labelled rows, and their report."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..data.examples import Examples
from ..data.outputs.files import check_output
from .findings import Findings
from .judging import Prediction
from .pages import OWNERS, REPORT, refuse_others_report, render_scores, write_json, write_text

FORMAT_VERSION = 1


class EvaluationFolder:
    """A folder that cannot take the report is refused at once, before any row is predicted."""

    def __init__(self, path: str | Path, overwrite: bool = False) -> None:
        self.path, self.findings, self.source = Path(path).expanduser(), Findings(), ""
        check_output(self.path / REPORT, suffixes=[".html"], what="report")
        if not overwrite:
            refuse_others_report(self.path, "evaluate")

    def add(self, examples: Examples, predictions: Sequence[Prediction]) -> None:
        self.source = examples.source
        self.findings.add(examples, predictions)

    def write(self, scores: dict[str, Any], record: Any, warning: str | None) -> None:
        found = {"scores": scores, **self.findings.found()}
        write_json(self.path / OWNERS["evaluate"], {"format_version": FORMAT_VERSION, **found})
        page = render_scores("scoring/evaluation.html.jinja", self.source, found, record=record, warning=warning)
        write_text(self.path / REPORT, page)
