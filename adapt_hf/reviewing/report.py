"""What the answers of a review's runs come to: `review.json`, and its page."""

from statistics import fmean
from typing import Any

from ..data.examples import Examples
from ..recipes.plan import Plan
from ..scoring.findings import Findings, shown
from ..scoring.judging import Call, Prediction
from ..scoring.pages import render_scores
from ..scoring.scorecard import Scorecard
from .advice import expected_interval, more_labels, needing_rows
from .folds import Job, Units
from .progress import FORMAT_VERSION, Progress
from .suspects import DOUBTFUL, Suspect

SHOWN_SUSPECTS = 15


def answers_of(jobs: list[Job], progress: Progress) -> dict[int, Prediction]:
    """By the rows' indices, in their order."""
    return dict(sorted(pair for job in jobs for pair in zip(job.unseen, progress.answers[job.name], strict=True)))


def findings_of(
    plan: Plan, rows: Examples, units: Units, folds: list[Job], half: Job | None, progress: Progress
) -> dict[str, Any]:
    answers, headline = list(answers_of(folds, progress).values()), plan.task.headline
    card = Scorecard(plan.outputs).add(rows.rows, answers, units)
    sizes = len(half.seen) if half else 0, round(fmean(len(job.seen) for job in folds))
    more = more_labels(rows.rows, units, answers, answers_of([half] if half else [], progress), sizes, headline)
    scores = card.scores()
    scores[f"{headline.name}_interval"] = expected_interval(scores, more, headline)
    return {
        "format_version": FORMAT_VERSION,
        "task": plan.task.reader.name,
        "method": plan.record.method,
        "model": plan.record.base_model,
        "folds": len(folds),
        "grouped": "group" in rows.rows[0],
        "scores": scores,
        "more_labels": more,
        "needs_rows": needing_rows(scores.get("per_class", {})),
        **Findings().add(rows, answers).found(),
    }


def listed_suspects(rows: Examples, suspects: list[Suspect], folds: list[Job]) -> list[dict[str, Any]]:
    fold_of = {index: number for number, job in enumerate(folds, 1) for index in job.unseen}
    return [
        {
            "place": rows.places[one.row],
            "fold": fold_of[one.row],
            "given": rows.rows[one.row].get("label", rows.rows[one.row].get("tags")),
            "ours": one.ours,
            "doubt": one.doubt,
            "note": one.note,
        }
        for one in suspects
    ]


def page_of(found: dict[str, Any], rows: Examples, suspects: list[Suspect], **fields: Any) -> str:
    first = [
        shown(rows, one.row, Call(None, None)) | own
        for one, own in zip(suspects[:SHOWN_SUSPECTS], found["suspects"], strict=False)
        if one.doubt >= DOUBTFUL
    ]
    return render_scores("reviewing/report.html.jinja", rows.source, found, first_suspects=first, **fields)
