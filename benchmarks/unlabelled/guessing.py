"""How right the labels are that a student gets from names alone. Only training rows are read."""

import random
from pathlib import Path
from statistics import fmean

import numpy as np

import adapt_hf
from adapt_hf.data.examples import Examples
from adapt_hf.runs.teaching.ridge import logits_without_labels
from adapt_hf.runs.teaching.seq2seq import log_scores

from ..runner import Run
from .names import DESCRIPTIONS
from .weighing import as_examples, features_of, rows_with_one_label

ROWS, DRAWS = 800, 10
# In an uneven pool, one class keeps all its rows and another only this share.
RAREST_SHARE = 0.15
# Each set's folder, and its classes if it does not have them all. A class of `hwu64` is the first word of an intent.
SETS = {
    "subj": ("subj", ""),
    "offensive": ("offensive", ""),
    "emotions": ("go_emotions", "anger joy sadness surprise"),
    "transfers": ("banking77", "declined_transfer failed_transfer pending_transfer transfer_timing"),
    "top-ups": ("banking77", "pending_top_up top_up_failed top_up_limits top_up_reverted verify_top_up"),
    "apps": ("hwu64", "alarm calendar email lists music news transport"),
    "sst2": ("sst2", ""),
    "trec": ("trec", ""),
    # These had no part in the tuning.
    "fees": ("banking77", "card_payment_fee_charged cash_withdrawal_charge exchange_charge transfer_fee_charged"),
    "errands": ("hwu64", "cooking datetime recommendation social takeaway weather"),
    "moods": ("go_emotions", "disgust fear neutral"),
}


def rows_of(data: Path, name: str) -> Examples:
    folder, classes = SETS[name]
    rows = rows_with_one_label(data / folder)
    if folder == "hwu64":
        rows = [row | {"label": row["label"].split("_")[0]} for row in rows]
    rows = [row for row in rows if not classes or row["label"] in classes.split()]
    return as_examples(name, random.Random(0).sample(rows, min(ROWS, len(rows))))


def measure(data: Path, name: str, folder: Path) -> Run:
    found = features_of(rows := rows_of(data, name), folder, DESCRIPTIONS)
    run = adapt_hf.fit(labels={label: DESCRIPTIONS.get(label) for label in rows.labels}, disable_tqdm=True)
    names = log_scores(run.predict(rows.texts), rows.labels)
    truth = np.array([rows.labels.index(label) for label in rows.column("label")])

    def accuracies(kept: np.ndarray) -> dict[str, float]:
        guesses, answers, vectors, states = (one[kept] for one in (names, found["ans"], found["e5"], found["state"]))
        logits = {
            "names": guesses - guesses.mean(0),
            "answer": answers - answers.mean(0),
            "encoder": logits_without_labels(guesses, vectors),
            "both": logits_without_labels(guesses, vectors, states),
        }
        return {key: fmean(own.argmax(1) == truth[kept]) for key, own in logits.items()}

    rng, shares = np.random.default_rng(0), np.geomspace(1, RAREST_SHARE, len(rows.labels))
    uneven = [accuracies(rng.random(len(rows)) < rng.permutation(shares)[truth]) for _ in range(DRAWS)]
    figures = accuracies(np.arange(len(rows)))
    return figures | {f"{key}_uneven": fmean(draw[key] for draw in uneven) for key in figures}
