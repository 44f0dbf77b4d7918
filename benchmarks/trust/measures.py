"""One run on a set."""

import time
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import adapt_hf
from adapt_hf.data.examples import Examples
from adapt_hf.data.sampling import sample_rows
from adapt_hf.data.sources import load_evaluation
from adapt_hf.data.table import DataOptions
from adapt_hf.runtime.abstaining import MIN_FAMILIARITY
from adapt_hf.runtime.answers import Prediction
from adapt_hf.scoring.scorecard import Scorecard

from ..entities import samples
from ..runner import Run
from ..texts.peers import setfit_answers, train_setfit
from ..texts.running import finished, scores
from ..texts.suites import SETS, Set

BANKING, STRANGERS = "banking_oos-5", 500
TEXTS = SETS | {BANKING: Set("banking_oos", 5)}
TASKS = {
    "text": [BANKING, "trec-16", "sst2-16", "subj-16", "offensive-16"],
    "pair": ["mrpc-600"],
    "multi-label": ["go_emotions-200"],
    "entities": ["conll2003", "wnut17"],
    "speech": ["fsdd", "urdu_ser"],
}


def strangers(data: Path) -> dict[str, Examples]:
    files = {"foreign": Set("hwu64"), "near": Set("banking_oos", test="near_test")}
    return {name: sample_rows(one.read(data).evaluation, STRANGERS, 0) for name, one in files.items()}


def auroc(genuine: list[float], strange: list[float]) -> float:
    return float(roc_auc_score([1] * len(genuine) + [0] * len(strange), genuine + strange))


def refused(answers: list[Prediction]) -> float:
    return float(np.mean([answer["familiarity"] < MIN_FAMILIARITY for answer in answers]))


def drawn(data: Path, name: str, seed: int) -> tuple[Any, Any]:
    if name in TEXTS:
        return tuple(part.rows for part in TEXTS[name].draw(data, seed))
    if name in TASKS["entities"]:
        return samples(data, name, seed)
    return (data / name / "clips.csv",) * 2


def ours(data: Path, name: str, preset: str, seed: int) -> Run:
    train, source = drawn(data, name, seed)
    start = time.process_time()
    run = adapt_hf.fit(train, preset=preset, seed=seed, disable_tqdm=True)
    figures: Run = {"seconds": time.process_time() - start, "estimate": run.estimate["value"]}
    test = run.task.conform(run.read(load_evaluation(source, DataOptions()), DataOptions(), True), run.outputs)
    answers = run.answer(test)
    found = Scorecard(run.outputs).add(test.rows, answers).scores()
    figures |= {"score": found[run.task.headline.name], "macro_f1": found["macro_f1"], "ece": found["ece"]}
    if "familiarity" in answers[0]:
        figures["genuine_refused"] = refused(answers)
    if name in TASKS["entities"]:
        factor, offset = run.model.config.entity_calibration
        for entity in (entity for answer in answers for entity in answer["entities"]):
            entity["score"] = expit((logit(entity["score"]) - offset) / factor)
        figures["uncalibrated_ece"] = Scorecard().add(test.rows, answers).scores()["ece"]
    for kind, rows in strangers(data).items() if name == BANKING else ():
        others = run.predict(rows.texts)
        figures[f"{kind}_refused"] = refused(others)
        for field, key in (("familiarity", f"{kind}_auroc"), ("score", f"{kind}_auroc_by_score")):
            figures[key] = auroc([one[field] for one in answers], [one[field] for one in others])
    return finished(figures)


def setfit(data: Path, seed: int) -> Run:
    """On the encoder of the fast preset. It has no familiarity, so its top probability stands in."""
    one = TEXTS[BANKING]
    train, test = one.draw(data, seed)
    model = train_setfit(one.encoder, one.max_length, train, seed)
    answers = setfit_answers(model, train, test)
    found, genuine = scores(answers, test), [max(answer.values()) for answer in answers]
    figures = {"score": found["accuracy"], "ece": found["ece"]}
    for kind, rows in strangers(data).items():
        others = [max(answer.values()) for answer in setfit_answers(model, train, rows)]
        figures[f"{kind}_auroc_by_score"] = auroc(genuine, others)
    return finished(figures)
