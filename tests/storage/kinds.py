"""Tiny data and a tiny encoder for each kind of model."""

import re

import numpy as np
from transformers import AutoFeatureExtractor, AutoTokenizer

from tests import tiny
from tests.speech import sounds

AUTO_CLASSES = {
    "text": "AutoModelForSequenceClassification",
    "tagging": "AutoModelForTokenClassification",
    "speech": "AutoModelForAudioClassification",
}
KINDS = ["text", "pair", "multilabel", "regression", "tagging", "speech"]
TONE = (0.4 * np.sin(np.arange(4000) * 2 * np.pi * 900 / sounds.RATE)).astype(np.float32)


def tagged_rows(types=("billing", "delivery", "login")):
    tags = {word: f"B-{topic}" for topic in types for word in tiny.TOPICS[topic]}
    sentences = [row["text"].split() for row in tiny.rows()]
    return [{"tokens": words, "tags": [tags.get(word, "O") for word in words]} for words in sentences]


def data_and_encoder(kind, folder):
    if kind == "speech":
        sounds.write_classes(folder / "clips", count=3)
        return folder / "clips", sounds.save_encoder(folder / "encoder", "whisper")
    rows = tagged_rows() if kind == "tagging" else tiny.rows(pairs=kind == "pair")
    if kind == "multilabel":
        rows = [{**row, "label": [row["label"], *["polite"] * ("please" in row["text"])]} for row in rows]
    elif kind == "regression":
        rows = [{**row, "label": len(row["text"]) / 7} for row in rows]
    return rows, tiny.save_encoder(folder / "encoder")


def inputs_of(kind, model):
    """One row, through the processor that is saved with `model`."""
    if kind == "speech":
        return AutoFeatureExtractor.from_pretrained(model)(TONE, sampling_rate=sounds.RATE, return_tensors="pt")
    return AutoTokenizer.from_pretrained(model)("please refund my late parcel", return_tensors="pt")


def snippet_of(card):
    return re.search(r"(?ms)^```python\n(.*?)^```", card)[1]
