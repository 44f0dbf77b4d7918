"""Reports: each is one file with no script, that fetches nothing. All extend `page.html.jinja`."""

import json
from collections import Counter
from pathlib import Path, PurePath
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..data.outputs.files import write_whole
from ..errors import AdaptError
from ..version import __version__
from .judging import HEADLINES, MICRO_F1, Headline

REPORT = "report.html"
# The file by which a folder's report is known to be each command's.
OWNERS = {"compare": "results.json", "review": "folds.json", "evaluate": "evaluation.json", "discover": "groups.json"}
_PAGE_MARK = b"default-src 'none'; img-src data:; style-src 'unsafe-inline'"
# Beyond this a matrix is megabytes of empty cells, and the list of the commonest confusions says more.
MATRIX_CLASSES = 100
TITLES = {
    **{"accuracy": "Accuracy", "majority_baseline": "Always giving the commonest answer"},
    **{"micro_f1": "Micro F1", "f1": "Entity F1", "macro_f1": "Macro F1", "coverage": "Rows answered"},
    **{"answered_accuracy": "Right, of those", "answered_majority_baseline": "The commonest answer, on those"},
    **{"precision": "Precision", "recall": "Recall", "ece": "Calibration error"},
    **{"pearson": "Pearson's r", "spearman": "Spearman's ρ", "mse": "Mean squared error", "mae": "Mean absolute error"},
}


def refuse_others_report(folder: Path, command: str) -> None:
    """A command replaces only its own report and findings, which are known by what they hold."""
    for path in (folder / name for name in (REPORT, OWNERS[command], f"{command}.json")):
        mark = _PAGE_MARK if path.name == REPORT else b'"format_version"'
        if path.is_file() and path.stat().st_size and mark not in path.read_bytes()[:1000]:
            raise AdaptError(f"{path} was not written by {command}, and would be replaced. Give another --output.")
    if (folder / REPORT).exists() and not (folder / OWNERS[command]).exists():
        owner = next((f", from {name}" for name, file in OWNERS.items() if (folder / file).exists()), "")
        raise AdaptError(f"{folder} holds another {REPORT}{owner}. Give another --output.")


def write_text(path: Path, text: str) -> None:
    write_whole(path, lambda draft: draft.write_text(text, encoding="utf-8", errors="replace"))


def write_json(path: Path, fields: dict[str, Any], indent: int | None = 2) -> None:
    write_text(path, json.dumps(fields, ensure_ascii=False, indent=indent) + "\n")


def format_score(numbers: Any, headline: Headline, signed: bool = False) -> str:
    """A score and any bounds as `71.2 (65.0 to 77.1)`: a share in percent, an error as it is."""
    if numbers is None or numbers[0] is None:
        return "-"
    sign = "+" if signed else ""
    mean, *bounds = (
        f"{number:{sign}z.4g}" if headline.is_error else f"{100 * number:{sign}z.1f}"
        for number in numbers
        if number is not None
    )
    return f"{mean} ({' to '.join(bounds)})" if bounds else mean


def bounded(scores: dict[str, Any], name: str) -> list[Any]:
    return [scores[name], *(scores.get(f"{name}_interval") or ())]


def matrix_of(counts: Any, labels: list[str]) -> dict[str, Any] | None:
    """From the count of each true and predicted label."""
    axis = [*labels, None] if any(None in pair for pair in counts) else [*labels]
    if not counts or len(labels) > MATRIX_CLASSES:
        return None
    return {"axis": axis, "rows": [[counts[truth, predicted] for predicted in axis] for truth in axis]}


def render(template: str, source: str, headline: Headline, **fields: Any) -> str:
    """`template` is a path within the package."""
    environment = Environment(
        loader=PackageLoader(__name__.partition(".")[0], "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["score"] = lambda numbers: format_score(numbers, headline)
    shared = {"source": PurePath(source), "headline": headline, "version": __version__}
    return environment.get_template(template).render(**shared, bounded=bounded, **fields)


def render_scores(template: str, source: str, found: dict[str, Any], **fields: Any) -> str:
    """`found` has a scorecard's `scores`, and the `Findings` on the same rows."""
    headline, classes = HEADLINES[found["headline"]], found["scores"].get("per_class", {})
    counts = Counter({(name, name): round(own["recall"] * own["support"]) for name, own in classes.items()})
    counts.update({(one["truth"], one["predicted"]): one["count"] for one in found["confusions"]})
    if "coverage" in found["scores"]:  # the rows that rightly got no answer
        counts[None, None] = found["scores"]["rows"] - counts.total()
    matrix = None if headline == MICRO_F1 else matrix_of(counts, list(classes))
    return render(template, source, **found | {"headline": headline}, **fields, matrix=matrix, titles=TITLES)
