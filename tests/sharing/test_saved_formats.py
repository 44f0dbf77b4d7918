"""Models that earlier releases saved must open, and answer as they did."""

import json
from pathlib import Path

import pytest

from adapt_hf import load
from adapt_hf.models.configuration_adapt import FORMAT_VERSION
from tests.sharing import kinds
from tests.speech import sounds

FIXTURES = Path(__file__).with_name("fixtures")
TEXTS = ["Please refund my invoice", "the parcel is late again"]


def outputs_of(kind, folder, scratch):
    predictor = load(folder)
    if kind == "speech":
        data = sounds.write(scratch / "clip.wav", kinds.TONE)
    else:
        data = [tuple(TEXTS)] if kind == "pair" else TEXTS
    predictions = [{key: value for key, value in row.items() if key != "input"} for row in predictor.predict(data)]
    inputs = kinds.inputs_of(kind, folder).to(predictor.model.device)
    return {"logits": predictor.model(**inputs).logits.flatten().tolist(), "predictions": predictions}


def approximate(text):
    return pytest.approx(float(text), rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("kind", kinds.KINDS)
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_saved_model_answers_as_it_did(version, kind, tmp_path):
    folder = FIXTURES / f"format-{version}" / kind
    expected = json.loads((folder / "expected.json").read_text(), parse_float=approximate)
    assert outputs_of(kind, folder, tmp_path) == expected
