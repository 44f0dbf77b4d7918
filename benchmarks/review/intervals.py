"""Whether `review`'s interval holds the final model's test score."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import adapt_hf
from adapt_hf.data.examples import Examples
from adapt_hf.data.sampling import sample_rows, sample_shots, units_of
from adapt_hf.labelling.vectors import MINILM, features
from adapt_hf.reviewing.advice import expected_interval, more_labels
from adapt_hf.reviewing.folds import rows_in, stratified_folds
from adapt_hf.scoring.judging import ACCURACY, Prediction
from adapt_hf.scoring.scorecard import Scorecard

from ..labelling.rounds import pool_for
from ..runner import Run
from ..texts.speed import timed
from ..texts.suites import SETS

OPTIONS: dict[str, Any] = {"preset": "fast", "disable_tqdm": True}
TEST_ROWS, DRAWS, FOLDS = 500, 40, 4


def interval(data: Path, name: str, seed: int, folder: Path) -> Run:
    train, test = replace(SETS[name], test_rows=TEST_ROWS).draw(data, seed)
    fit_seconds, run = timed(partial(adapt_hf.fit, train.rows, folder / "model", seed=seed, **OPTIONS))
    seconds, found = timed(partial(adapt_hf.review, train.rows, folder / "review", seed=seed, **OPTIONS))
    score = found["headline"]
    low, high = found["scores"][f"{score}_interval"]
    figures = {"estimate": found["scores"][score], "low": low, "high": high, "test": run.evaluate(test.rows)[score]}
    return {key: round(value, 4) for key, value in (figures | {"seconds": seconds, "fit_seconds": fit_seconds}).items()}


def simulated(data: Path, name: str, seed: int, folder: Path) -> Run:
    """`review`'s folds and interval around a learner that costs nothing: the nearest mean of frozen features."""
    pool, shots = pool_for(data, name, seed), SETS[name].shots
    vectors = dict(zip(pool.texts, features([MINILM], pool)[0], strict=True))
    assert shots

    def answers(seen: Examples, unseen: Examples) -> list[Prediction]:
        names, classes = np.unique(seen.column("label"), return_inverse=True)
        means = np.eye(len(names))[classes].T @ [vectors[text] for text in seen.texts]
        scores = [vectors[text] for text in unseen.texts] @ (means.T / np.linalg.norm(means, axis=1))
        return [{"label": str(label), "score": 1.0} for label in names[scores.argmax(1)]]

    def draw(number: int) -> list[float]:
        train = sample_shots(pool, shots, number, [[label] for label in pool.column("label")])
        drawn, units, classes = set(train.texts), units_of(train), [[label] for label in train.column("label")]
        test = sample_rows(pool.without(i for i, text in enumerate(pool.texts) if text in drawn), TEST_ROWS, number)
        score = Scorecard(pool.labels).add(test.rows, answers(train, test)).scores()["accuracy"]

        def others(seen: list[int]) -> dict[int, Prediction]:
            unseen = sorted(set(range(len(train))).difference(seen))
            return dict(zip(unseen, answers(train.select(seen), train.select(unseen)), strict=True))

        parts = stratified_folds(units, classes, FOLDS, number)
        rests = [[unit for unit in units if unit not in part] for part in parts]
        folds = [one for _, one in sorted(pair for rest in rests for pair in others(rows_in(rest)).items())]
        half = rows_in(stratified_folds(rests[0], classes, 2, number)[0])
        sizes = len(half), round(len(train) * (1 - 1 / FOLDS))
        more = more_labels(train.rows, units, folds, others(half), sizes, ACCURACY)
        scores = Scorecard(pool.labels).add(train.rows, folds, units).scores()
        return [score, *(expected_interval(scores, more, ACCURACY) or ())]

    scores, low, high = np.transpose([draw(DRAWS * seed + number) for number in range(DRAWS)])
    above, below = int((scores > high).sum()), int((scores < low).sum())
    width = round(100 * float((high - low).mean()), 1)
    return {"draws": DRAWS, "held": DRAWS - above - below, "above": above, "below": below, "width": width}
