"""How to read a pair: ridge fits on frozen features of training rows, scored on the rows that a draw leaves out."""

from pathlib import Path

import numpy as np
import torch
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from ..encoders.features import aligned, features_of, joint
from ..encoders.probes import DRAWS, draw, fit_classes, joined
from ..encoders.sets import balanced, path_of, rows_of
from ..runner import Run

ROWS = 120
ENCODERS = {
    "aligned-en": "sentence-transformers/paraphrase-mpnet-base-v2",
    "nli": "cross-encoder/nli-deberta-v3-base",
    "aligned-small": "sentence-transformers/all-MiniLM-L6-v2",
    "nli-small": "cross-encoder/nli-deberta-v3-xsmall",
}
# Each preset's sentence encoder and entailment model.
PRESETS = {"balanced": ("aligned-en", "nli"), "fast": ("aligned-small", "nli-small")}
WAYS = ["Aligned", "Entailment", "Entailment, 10 layers", "The rows' choice"]


def cached_features(data: Path, cache: Path, name: str, encoder: str) -> dict[str, np.ndarray]:
    if not (path := path_of(cache, name, encoder)).exists():
        auto, read = (AutoModelForSequenceClassification, joint) if "nli" in encoder else (AutoModel, aligned)
        model = auto.from_pretrained(ENCODERS[encoder], dtype=torch.float32)
        tokenizer = AutoTokenizer.from_pretrained(ENCODERS[encoder])
        cache.mkdir(parents=True, exist_ok=True)
        np.savez(path, **features_of(read, model, tokenizer, balanced(rows_of(data, name), ROWS)))
    return dict(np.load(path))


def measure(data: Path, cache: Path, name: str, preset: str, shots: int) -> Run:
    """Each way's balanced accuracy. The rows choose by their leave-one-out error."""
    rows, (apart, together) = balanced(rows_of(data, name), ROWS), PRESETS[preset]
    stored = {encoder: cached_features(data, cache, name, encoder) for encoder in (apart, together)}
    scores = []
    for seed in range(DRAWS):
        labelled, ways = draw(rows, shots, seed), (f"{apart}.aligned", f"{together}.first", f"{together}.layer10")
        fits = [fit_classes(joined(stored, way, labelled), rows, labelled) for way in ways]
        scores.append([fit.score for fit in (*fits, min(fits, key=lambda fit: fit.leave_one_out_error))])
    return {"scores": dict(zip(WAYS, np.mean(scores, 0).round(1).tolist(), strict=True))}
