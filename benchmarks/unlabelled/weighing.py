"""The exam and the weighing over many draws, with a ridge regression on frozen features in place of our own model.

Only training rows are read. Each model's features are computed once, and kept in a folder.
"""

import random
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from scipy.special import log_softmax

from adapt_hf.console import without_notices
from adapt_hf.data.examples import Examples
from adapt_hf.recipes.distillation import SECOND_OPINION
from adapt_hf.runs.embedding import embed, open_encoder
from adapt_hf.runs.fitting.teacher import doubtful
from adapt_hf.runs.teaching import exam
from adapt_hf.runs.teaching.local import LocalModel
from adapt_hf.runs.teaching.prompt import Prompt
from adapt_hf.runs.teaching.ridge import Fit, median_margin
from adapt_hf.runs.teaching.seq2seq import Seq2SeqTeacher
from adapt_hf.runs.teaching.teachers import Examined, passing
from adapt_hf.runtime.answers import one_class
from adapt_hf.scoring.judging import ACCURACY
from adapt_hf.scoring.scorecard import Scorecard

from ..runner import Run
from ..splits import read_split

ENCODER, SHOTS, DRAWS = "intfloat/e5-base-v2", (8, 16), 15
# Each set's folder, its rows in all or for each class, and its classes if it does not have them all.
SETS: dict[str, tuple[str, int, list[str]]] = {
    "subj": ("subj", 320, []),
    "offensive": ("offensive", 360, []),
    "emotions": ("go_emotions", 65, ["anger", "joy", "sadness", "surprise"]),
    "transfers": ("banking77", 45, ["declined_transfer", "failed_transfer", "pending_transfer", "transfer_timing"]),
    "sst2": ("sst2", 180, []),
    "trec": ("trec", 220, []),
}


def rows_with_one_label(folder: Path) -> list[dict[str, str]]:
    read = [(row["text"], row.get("labels") or [row["label"]]) for row in read_split(folder)]
    return [{"text": text, "label": own[0]} for text, own in read if len(own) == 1]


def as_examples(name: str, rows: list[dict[str, str]]) -> Examples:
    return Examples(name, rows, [""] * len(rows), rows, sorted({row["label"] for row in rows}), {"text": "text"})


def rows_of(data: Path, name: str) -> Examples:
    folder, count, classes = SETS[name]
    # Too few of TREC's rows are ABBR to draw from.
    rows = [row for row in rows_with_one_label(data / folder) if row["label"] != "ABBR"]
    parts = [[row for row in rows if row["label"] == one] for one in classes] or [rows]
    return as_examples(name, [row for part in parts for row in random.Random(0).sample(part, count)])


def features_of(rows: Examples, folder: Path, descriptions: dict[str, str]) -> dict[str, np.ndarray]:
    if not (path := folder / f"{rows.source}.npz").exists():
        classes = {name: descriptions.get(name) for name in rows.labels}
        answers, states = Seq2SeqTeacher(LocalModel(str(SECOND_OPINION.second_opinion)), Prompt("text", classes)).read(
            rows
        )
        folder.mkdir(parents=True, exist_ok=True)
        np.savez(path, ans=answers, state=states, e5=embed(open_encoder(ENCODER, rows), rows))
    return dict(np.load(path))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def ridge(vectors: np.ndarray, seen: np.ndarray, targets: np.ndarray) -> np.ndarray:
    vectors = unit(vectors - vectors[seen].mean(0))
    kernel, mean = vectors @ vectors[seen].T, targets.mean(0)
    return kernel @ np.linalg.solve(kernel[seen] + np.eye(len(seen)), targets - mean) + mean


def one_draw(rows: Examples, found: dict[str, np.ndarray], shots: int, seed: int) -> dict[str, float]:
    rng, labels = np.random.default_rng(seed), rows.labels
    truth, eye = np.array([labels.index(name) for name in rows.column("label")]), np.eye(len(labels))
    seen = np.concatenate([rng.choice(np.flatnonzero(truth == n), shots, replace=False) for n in range(len(labels))])
    pool, labelled = np.setdiff1d(np.arange(len(rows)), seen), rows.select(seen)

    # As in the product, a model of half the rows gives the estimate and the temperature.
    held = ridge(found["e5"], seen[::2], eye[truth[seen[::2]]])[seen[1::2]]
    held, factors = held / median_margin(held), np.linspace(0.1, 4, 40)
    likelihoods = [(log_softmax(factor * held, 1) * eye[truth[seen[1::2]]]).sum() for factor in factors]
    factor = factors[np.argmax(likelihoods - ((factors - 1.5) / 0.7) ** 2 / 2)]
    scores = Scorecard(labels).add(rows.select(seen[1::2]).rows, one_class(held, labels)).scores()
    estimate = {"value": scores["accuracy"], "interval": scores["accuracy_interval"], "rows": 0, "trained_on": 0}
    logits = ridge(found["e5"], seen, eye[truth[seen]])[pool]
    own = one_class(factor * logits / median_margin(logits), labels)

    def accuracy(answers: Any) -> float:
        return fmean(answer["label"] == labels[n] for answer, n in zip(answers, truth[pool], strict=True))

    def taught(answers: Any, exam_answers: Any, fitted: bool) -> tuple[bool, Any]:
        graded = exam.grade(labelled, exam_answers, labels, ACCURACY, fitted)
        passed = bool(passing([Examined("", lambda *_: [], graded)], ACCURACY, estimate, weighed=True))
        return passed, exam.combined(own, [(answers, graded)], labels, False) if passed else own

    fit = Fit(found["ans"][seen], found["state"][seen], eye[truth[seen]], [[n] for n in range(len(seen))])
    flan = one_class(fit.logits(found["ans"][pool], found["state"][pool]), labels)
    passed, both = taught(flan, one_class(fit.held_out_logits, labels), True)
    asked = set(doubtful(own))
    figures = {"own": accuracy(own), "answer": accuracy(one_class(found["ans"][pool] - fit.mean_answer, labels))}
    figures |= {"flan": accuracy(flan), "flan_passes": passed, "all_rows": accuracy(both)}
    figures["doubtful_rows"] = accuracy([both[n] if n in asked else own[n] for n in range(len(pool))])
    for name, share in {"server": 0.9, "random": 1 / len(labels)}.items():
        given = (truth + (rng.random(len(rows)) > share) * rng.integers(1, len(labels), len(rows))) % len(labels)
        passed, both = taught(*(one_class(50 * eye[given[part]], labels) for part in (pool, seen)), False)
        figures |= {f"{name}_passes": passed, name: accuracy(both)}
    return figures


def measure(data: Path, name: str, folder: Path) -> Run:
    found = features_of(rows := rows_of(data, name), folder, {})
    with without_notices():
        draws = [one_draw(rows, found, shots, seed) for shots in SHOTS for seed in range(DRAWS)]
    return {key: fmean(draw[key] for draw in draws) for key in draws[0]}
