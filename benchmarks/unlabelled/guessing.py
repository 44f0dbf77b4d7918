"""How right the labels are that a student gets from names alone. Only training rows are read."""

import gzip
import json
import random
from pathlib import Path
from statistics import fmean

import numpy as np

import adapt_hf
from adapt_hf.data.examples import Examples
from adapt_hf.runs.teaching.ridge import logits_without_labels

from ..runner import Run
from .names import DESCRIPTIONS
from .weighing import features_of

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
    with gzip.open(data / folder / "train.jsonl.gz", "rt") as file:
        read = [(row["text"], row.get("labels") or [row["label"]]) for row in map(json.loads, file)]
    labelled = [(text, own[0].split("_")[0] if folder == "hwu64" else own[0]) for text, own in read if len(own) == 1]
    rows = [{"text": text, "label": label} for text, label in labelled if not classes or label in classes.split()]
    rows = random.Random(0).sample(rows, min(ROWS, len(rows)))
    return Examples(name, rows, [""] * len(rows), rows, sorted({row["label"] for row in rows}), {"text": "text"})


def measure(data: Path, name: str, folder: Path) -> Run:
    found = features_of(rows := rows_of(data, name), folder, DESCRIPTIONS)
    run = adapt_hf.fit(labels={label: DESCRIPTIONS.get(label) for label in rows.labels}, disable_tqdm=True)
    names = np.log([[one["scores"][label] + 1e-12 for label in rows.labels] for one in run.predict(rows.texts)])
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
