"""Abstaining, calibration in each task, and what `train` says."""

import json
import random
from unittest import mock

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from scipy.special import expit

import adapt_hf
from adapt_hf.models.familiarity import familiarity
from adapt_hf.runs.calibrating.logits import quantiles
from adapt_hf.runs.calibrating.temperature import fit_yes_or_no, label_thresholds
from tests import tiny
from tests.release.material import FIXTURES
from tests.runs.conftest import write_csv
from tests.speech import sounds
from tests.tagging import sentences

FOREIGN = "zq7xk9 qz8 4471 0093 ?!"


def genuine(count, seed):
    rng = random.Random(seed)
    return [row | {"text": " ".join(rng.choices(tiny.TOPICS[row["label"]], k=5))} for row in tiny.rows(count)]


@pytest.fixture(scope="module")
def model(encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("abstaining")
    adapt_hf.fit(genuine(150, 0), folder, model=encoder, max_steps=4)
    return folder


def test_familiarity_is_the_share_of_genuine_rows_that_are_stranger():
    steps = quantiles(np.linspace(0, 1, 2000))
    found = familiarity(torch.tensor([-1, 0.1, 0.5, 0.9, 2]), steps)
    assert found.tolist() == pytest.approx([1, 0.9, 0.5, 0.1, 0], abs=0.01)


def test_foreign_rows_are_refused_and_few_genuine_ones(model):
    predictor = adapt_hf.load(model)
    assert predictor.predict([FOREIGN], abstain=True)[0]["label"] is None
    assert predictor.predict([FOREIGN])[0]["label"] in tiny.TOPICS
    assert predictor.evaluate(genuine(200, 1), abstain=True)["coverage"] > 0.85


@pytest.mark.parametrize(("flag", "field"), [("--min-familiarity", "familiarity"), ("--min-score", "score")])
def test_a_limit_withholds_just_the_rows_under_it(flag, field, model, tickets, cli):
    plain = adapt_hf.load(model).predict(tickets)
    limit = np.mean([row[field] for row in plain])
    found = [json.loads(line)["label"] for line in cli("predict", model, tickets, flag, limit).out.splitlines()]
    assert found == [None if row[field] < limit else row["label"] for row in plain]
    assert None in found and any(found)


def test_abstaining_is_right_only_for_a_label_that_the_model_lacks(model, cli, tmp_path):
    rows = [{"text": " ".join(tiny.TOPICS["billing"]), "label": label} for label in ("billing", "weather")]
    data = write_csv(tmp_path / "test.csv", rows + [{"text": FOREIGN, "label": "weather"}] * 6)
    assert cli("evaluate", model, data).status == 2
    scores = json.loads(cli("evaluate", model, data, "--abstain", "--json").out)
    assert (scores["accuracy"], scores["coverage"], scores["answered_accuracy"]) == (7 / 8, 2 / 8, 1 / 2)
    silent = json.loads(cli("evaluate", model, data, "--min-score", 1, "--json").out)
    assert (silent["accuracy"], silent["coverage"], silent["answered_accuracy"]) == (7 / 8, 0, None)


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [
        ("text", ["--abstain"], "train a new model on labelled rows"),
        ("text", ["--min-score", 90], "from 0 to 1"),
        ("multilabel", ["--min-score", 0.5], "one class a row"),
    ],
)
def test_a_model_that_cannot_abstain_says_why(name, flags, message, cli):
    result = cli("predict", FIXTURES / "format-1" / name, "--text", "my parcel", *flags)
    assert result.status == 2 and message in result.err and not result.out


def test_a_saved_model_holds_neither_the_text_nor_the_vector_of_a_class_of_one_row(encoder, tmp_path):
    run = adapt_hf.fit([*tiny.rows(), {"text": FOREIGN, "label": "7"}], tmp_path, model=encoder)
    assert not any(FOREIGN.encode() in path.read_bytes() for path in tmp_path.iterdir())
    features = run.model.embed(**run.processor(FOREIGN, return_tensors="pt"))
    stored = [one.reshape(-1, 16) for one in load_file(tmp_path / "model.safetensors").values() if 16 in one.shape[-1:]]
    for vector in (features, run.model.head.encode(features)[0]):
        assert torch.cosine_similarity(torch.cat(stored), vector).max() < 0.999


def test_many_decisions_overrule_the_guess():
    rng = np.random.default_rng(0)
    logits, shares = 3 * rng.normal(size=(4000, 3)), np.array([-3.0, -1.0, 0.0])
    truth = rng.random(logits.shape) < expit(0.4 * logits + 0.5 * shares - 1)
    assert fit_yes_or_no(logits, truth, shares, 1.0) == pytest.approx([0.4, 0.5, -1], abs=0.1)
    assert fit_yes_or_no(np.empty(0), np.empty(0), 1.0) == [1, 0]


def test_a_label_that_is_hard_to_find_gets_a_lower_threshold():
    sure = np.tile([0.0, 1.0], 50)
    assert label_thresholds(sure[:, None]) == pytest.approx([0.5])
    easy, hard = label_thresholds(np.stack([sure, 0.05 + 0.3 * sure], 1))
    assert 0.05 < hard < 0.35 < easy


def test_several_labels_get_honest_probabilities_and_their_own_thresholds(encoder, tmp_path):
    def rows(count, seed):
        rng = random.Random(seed)
        return [{**row, "label": [row["label"], *["noise"] * (rng.random() < 0.3)]} for row in tiny.rows(count, seed)]

    options = {"eval": rows(200, 1), "model": encoder, "max_steps": 4, "preset": "fast"}
    plain, run = (adapt_hf.fit(rows(64, 0), tmp_path / str(on), calibrate=on, **options) for on in (False, None))
    assert run.metrics["ece"] < plain.metrics["ece"] and run.estimate["name"] == "micro_f1"
    saved = adapt_hf.load(tmp_path / "None")
    limits = dict(zip(saved.outputs, saved.model.config.label_thresholds, strict=True))
    assert min(limits, key=limits.get) == "noise"
    for row in saved.predict(rows(50, 1)):
        assert row["labels"] == [name for name, score in row["scores"].items() if score > limits[name]]


def test_entities_get_honest_scores_and_keep_their_tags(encoder, tmp_path):
    train, held = sentences.rows(100), sentences.rows(100, 1)
    options = {"eval": held, "model": encoder, "max_steps": 2}
    plain, run = (adapt_hf.fit(train, tmp_path / str(on), calibrate=on, **options) for on in (False, None))
    assert run.metrics["f1"] == plain.metrics["f1"] and run.estimate["name"] == "f1"
    assert adapt_hf.load(tmp_path / "None").evaluate(held)["ece"] < plain.metrics["ece"] - 0.1


def test_speech_is_calibrated_without_encoding_a_clip_again(tmp_path):
    sounds.write_classes(tmp_path / "clips")
    kind, encoder = adapt_hf.Wav2Vec2ForAdaptVIB, sounds.save_encoder(tmp_path / "encoder", "whisper")
    with mock.patch.object(kind, "windows", autospec=True, side_effect=kind.windows) as windows:
        run = adapt_hf.fit(tmp_path / "clips", model=encoder, max_steps=4)
    assert sum(len(call.args[1]) for call in windows.call_args_list) == 12
    assert run.estimate["rows"] == 6 and 0 <= run.predict(tmp_path / "clips" / "low")[0]["familiarity"] <= 1


@pytest.mark.parametrize("flags", [[], ["--verbose"]])
def test_train_speaks_of_rows_and_accuracy_and_of_curvature_only_if_asked(flags, cli, tickets, encoder, tmp_path):
    result = cli("train", tickets, "--output", tmp_path, "--model", encoder, "--max_steps", 3, *flags)
    assert "Rough estimate: accuracy" in result.out and "Scores on" not in result.out
    assert ("curvature" in (result.out + result.err.replace(str(tmp_path), "")).lower()) == bool(flags)
    card = (tmp_path / "README.md").read_text()
    assert "rough estimate" in card and "model-index" not in card and "Final curvature" in card
