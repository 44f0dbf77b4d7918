"""Where more labels would help: at all, and in which classes."""

import math
from typing import Any

import numpy as np

from ..scoring.intervals import half_width
from ..scoring.judging import Headline, Prediction, judge
from ..scoring.pages import format_score

# A gain is not worth twice the labels below this share, or for an error below this part of it.
SMALL_GAIN, SMALL_PART = 0.02, 0.05
# A class needs rows if it has fewer than this many, or a lower F1 than this and not yet plenty.
FEWEST_ROWS, GOOD_F1, PLENTY = 5, 0.8, 100
# The folds share training rows, so their errors are correlated, and a test set's interval would be too narrow.
WIDENING = 1.25
# A gain is probable where its 90% interval, which is this much of the 95% one, excludes zero.
PROBABLE = 0.84
SENTENCES = {
    "yes": "More labels would help: {change}.",
    "probably": "More labels would probably help: {change}.",
    "unclear": "These rows cannot show whether more labels would help: {change}.",
    "little": "More labels would help little: {change}.",
}


def more_labels(
    rows: list[dict[str, Any]],
    units: list[list[int]],
    answers: list[Prediction],
    fewer: dict[int, Prediction],
    sizes: tuple[int, int],
    headline: Headline,
) -> dict[str, Any]:
    """The gain of the folds' `answers` over those from `fewer` training rows, paired row by row."""
    units = [unit for unit in units if unit[0] in fewer]
    if len(units) < 2:
        sentence = "There are too few rows to measure what more labels are worth, so they would surely help."
        return {"verdict": "yes", "sentence": sentence, "rows": None, "gain": None, "gain_interval": None}

    def scored(run: Any) -> tuple[float, np.ndarray]:
        earned, possible = np.transpose([np.sum([judge(rows[i], run[i])[:2] for i in unit], 0) for unit in units])
        score = earned.sum() / (total := possible.sum() or 1)
        return float(score), (earned - score * possible) / total

    (now, own), (before, other) = scored(answers), scored(fewer)
    gain = before - now if headline.is_error else now - before
    margin = half_width(np.square(own - other).sum(), len(units))
    low, high = (gain - margin, gain + margin) if headline.is_error else (max(gain - margin, -1), min(gain + margin, 1))
    small, left = (SMALL_PART * now, now) if headline.is_error else (SMALL_GAIN, 1 - now)
    if min(high, left) <= small:
        verdict = "little"
    else:
        verdict = "yes" if low > 0 else "probably" if gain > max(small / 2, PROBABLE * margin) else "unclear"
    amount = format_score([gain, low, high], headline, signed=True)
    change = f"going from {sizes[0]:,} to {sizes[1]:,} training rows gained {amount} "
    change += f"{'in' if headline.is_error else 'points of'} {headline.title}"
    sentence = SENTENCES[verdict].format(change=change)
    return {"verdict": verdict, "sentence": sentence, "rows": list(sizes), "gain": gain, "gain_interval": [low, high]}


def expected_interval(scores: dict[str, Any], more: dict[str, Any], headline: Headline) -> list[float] | None:
    """For the final model. It has more rows than a fold's, so the better bound moves by what those should gain."""
    score, bounds, gain = scores[headline.name], scores[f"{headline.name}_interval"], 0.0
    if bounds is None:
        return None
    low, high = (score + WIDENING * (bound - score) for bound in bounds)
    if more["gain"] is not None and more["rows"][0] < more["rows"][1]:
        half, fold = more["rows"]
        gain = max(more["gain"], 0) * math.log(scores["rows"] / fold) / math.log(fold / half)
    return [max(low - gain, 0.0), high] if headline.is_error else [max(low, 0.0), min(high + gain, 1.0)]


def needing_rows(per_class: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    """The weakest first. A weak class with plenty of rows needs a clearer meaning instead."""
    return [
        {"label": name, "support": own["support"], "f1": own["f1"]}
        for name, own in sorted(per_class.items(), key=lambda item: (item[1]["f1"], item[1]["support"]))
        if own["support"] < FEWEST_ROWS or (own["f1"] < GOOD_F1 and own["support"] < PLENTY)
    ]
