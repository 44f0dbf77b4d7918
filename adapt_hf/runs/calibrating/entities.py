"""Calibrating a tagger: each entity's score becomes the chance that it is right."""

import numpy as np

from ...runtime.answers import Prediction, log_odds
from ...scoring.judging import judge
from ..training import Run
from .held_out import HeldOut
from .temperature import fit_yes_or_no


def calibrate_entities(run: Run, held: HeldOut) -> list[Prediction]:
    """An entity is right only with all its words and both ends. That changes its score, and no tag."""
    held.run.model.config.entity_calibration = None
    answers = held.run.answer(held.unseen)
    calls = [call for pair in zip(held.unseen.rows, answers, strict=True) for call in judge(*pair).calls]
    found = np.array([(call.confidence, call.truth == call.predicted) for call in calls if call.predicted], float)
    scores, right = found.reshape(-1, 2).T
    run.model.config.entity_calibration = fit_yes_or_no(log_odds(scores), right, 1.0)
    return answers
