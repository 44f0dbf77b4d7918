"""Calibrating a tagger: it finds about as many entities as there are, and a score is the chance of being right."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import torch

from ...data.entities.rows import breaks_of
from ...data.examples import Examples
from ...models.head_tagging import LinearTaggingHead
from ...runtime.answers import Prediction, log_odds
from ...runtime.entities import Decoder, entity_answer
from ...runtime.schemes import entities_of
from ...scoring.judging import judge
from ...tasks.base import names_of
from ...tasks.tagging import word_logits
from ..training import Run
from .held_out import HeldOut
from .temperature import fit_yes_or_no

# The shares of each type's log frequency that may be taken from its logit (logit adjustment).
ADJUSTMENTS = np.linspace(0, 0.7, 8)
# The held-out run is to find this many entities for each true one. The real one, with twice the rows, finds more.
FOUND_FOR_EACH = 0.9


def calibrate_entities(run: Run, held: HeldOut) -> list[Prediction]:
    """An entity is right only with all its words and both ends, so its score is fitted to that."""
    rows, names = held.unseen, names_of(run.model.config)
    logits, decode = list(word_logits(held.run.model, held.run.processor, rows.column("tokens"))), Decoder(names)

    def answers_with(offsets: np.ndarray) -> list[Prediction]:
        found = map(decode, (own + offsets for own in logits), breaks_of(rows))
        return [entity_answer(row, *tags) for row, tags in zip(rows.rows, found, strict=True)]

    offsets = np.zeros(len(names))
    if isinstance(head := run.model.head, LinearTaggingHead):
        # From few examples a head learns to say O when in doubt, and so misses its rare types altogether.
        wanted = FOUND_FOR_EACH * sum(len(entities_of(tags)) for tags in rows.column("tags"))
        rarity = -log_frequencies(names, held.seen, rows)
        tried = (share * rarity for share in ADJUSTMENTS)
        offsets = min(tried, key=lambda one: abs(sum(len(own["entities"]) for own in answers_with(one)) - wanted))
        head.rescale(1.0, torch.from_numpy(offsets).to(head.centre))
    answers = answers_with(offsets)
    calls = [call for pair in zip(rows.rows, answers, strict=True) for call in judge(*pair).calls]
    found = np.array([(call.confidence, call.truth == call.predicted) for call in calls if call.predicted], float)
    scores, right = found.reshape(-1, 2).T
    run.model.config.entity_calibration = fit_yes_or_no(log_odds(scores), right, 1.0)
    return answers


def log_frequencies(names: Iterable[str], *parts: Examples) -> np.ndarray:
    """For each tag, of the words that have its type."""
    counts = Counter(tag[2:] for part in parts for tags in part.column("tags") for tag in tags)
    return np.log([counts[name[2:]] + 1 for name in names])
