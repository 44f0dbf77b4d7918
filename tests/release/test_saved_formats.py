"""Models that earlier releases saved must open, and answer as they did."""

import json
from functools import partial

import numpy as np
import pytest
import soundfile
from transformers import AutoFeatureExtractor, AutoTokenizer

from adapt_hf import AdaptVIBConfig, fit, load
from tests.release.material import FIXTURES, KINDS, RATE, data_of, encoder_for, keep

FORMAT_VERSION = AdaptVIBConfig().format_version
TEXTS = ["Please refund my invoice", "the parcel is late again"]
TONE = (0.4 * np.sin(np.arange(4000) * 2 * np.pi * 900 / RATE)).astype(np.float32)
# Each model's kind of data and its method.
MODELS = {**{kind: (kind, "auto") for kind in KINDS}, "stock": ("text", "finetune")}


def outputs_of(name, folder):
    predictor = load(folder)
    if name == "speech":
        soundfile.write(data := "clip.wav", TONE, RATE)
        inputs = AutoFeatureExtractor.from_pretrained(folder)(TONE, sampling_rate=RATE, return_tensors="pt")
    else:
        data = [tuple(TEXTS)] if name == "pair" else TEXTS
        inputs = AutoTokenizer.from_pretrained(folder)("please refund my late parcel", return_tensors="pt")
    predictions = [{key: value for key, value in row.items() if key != "input"} for row in predictor.predict(data)]
    logits = predictor.model(**inputs.to(predictor.model.device)).logits
    return {"logits": logits.flatten().tolist(), "predictions": predictions}


def approximate(text):
    return pytest.approx(float(text), rel=1e-3, abs=1e-4)


def without_additions(found, pinned):
    if isinstance(pinned, dict):
        return {key: without_additions(found[key], pinned[key]) for key in pinned}
    if isinstance(pinned, list):
        return [without_additions(*pair) for pair in zip(found, pinned, strict=True)]
    return found


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_saved_model_answers_as_it_did(version, name):
    folder = FIXTURES / f"format-{version}" / name
    expected = json.loads((folder / "expected.json").read_text(), parse_float=approximate)
    assert without_additions(outputs_of(name, folder), expected) == expected


def save_model(name, target):
    kind, method = MODELS[name]
    fit(data_of(kind), "model", model=encoder_for(kind), method=method, max_steps=20)
    keep("model", target)
    (target / "expected.json").write_text(json.dumps(outputs_of(name, target), indent=1) + "\n")


MAKERS = {f"format-{FORMAT_VERSION}/{name}": partial(save_model, name) for name in MODELS}
