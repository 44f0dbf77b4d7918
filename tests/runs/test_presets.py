"""Each preset's encoder and recipe, and a stored run's hold on them."""

import json

import pytest

from adapt_hf import AdaptError, compare, fit
from adapt_hf.recipes.encoders import ENCODERS
from tests import tiny
from tests.release.test_stored_runs import stopped


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    return tiny.save_encoder(tmp_path_factory.mktemp("deep"), num_hidden_layers=8)


def trained_layers(run):
    return [next(layer.parameters()).requires_grad for layer in run.model.base_model.encoder.layer]


@pytest.mark.parametrize(
    ("options", "frozen"),
    [({}, 4), ({"preset": "best"}, 4), ({"preset": "fast"}, 0), ({"method": "adapt-vib"}, 0), ({"freeze": 7}, 7)],
    ids=str,
)
def test_auto_trains_the_upper_half_of_a_deep_encoder(options, frozen, deep):
    run = fit(tiny.rows(), model=deep, max_steps=1, calibrate=False, **options)
    assert trained_layers(run) == [False] * frozen + [True] * (8 - frozen)
    assert not run.model.get_input_embeddings().weight.requires_grad
    assert run.record.settings["preset"] == options.get("preset", "balanced")


def test_layers_that_cannot_be_frozen_are_refused_only_when_asked_for(deep, tmp_path):
    shared = tiny.save_encoder(tmp_path, "albert", num_hidden_layers=8)
    assert fit(tiny.rows(), model=shared, max_steps=1).record.settings["freeze"] == "embeddings"
    for model, cause in ((shared, "shared"), (deep, "0 to 8")):
        with pytest.raises(AdaptError, match=cause):
            fit(tiny.rows(), model=model, freeze=9)


def test_a_stored_run_keeps_its_encoder_when_the_default_changes(encoder, deep, tmp_path, monkeypatch):
    def work():
        return fit(tiny.rows(), tmp_path / "model", resume=True), compare(
            tiny.rows(), tmp_path / "comparison", methods="probe", seeds=1
        )

    monkeypatch.setitem(ENCODERS["text"], "balanced", (encoder, encoder))
    stopped(work, lambda args, state: state.global_step == 3)
    compare(tiny.rows(), tmp_path / "comparison", methods="probe", seeds=1)
    monkeypatch.setitem(ENCODERS["text"], "balanced", (deep, deep))
    assert len(trained_layers(work()[0])) == 2
    assert json.loads((tmp_path / "comparison/results.json").read_text())["settings"]["model"] == encoder
    assert len(trained_layers(fit(tiny.rows(12), tmp_path / "model", resume=True, overwrite=True, max_steps=1))) == 8


def test_another_preset_does_not_resume(encoder, tmp_path):
    stopped(lambda: fit(tiny.rows(), tmp_path, model=encoder), lambda args, state: state.global_step == 3)
    with pytest.raises(AdaptError, match="preset was balanced, now fast"):
        fit(tiny.rows(), tmp_path, model=encoder, preset="fast", resume=True)


def test_uncalibrated_rare_labels_gain_by_default_and_more_with_balanced_weights(encoder):
    rows = [row | {"label": [row["label"], *["urgent"] * (index % 16 == 0)]} for index, row in enumerate(tiny.rows(48))]

    def chance(**options):
        answers = fit(rows, model=encoder, name_rows=False, calibrate=False, **options).predict(tiny.rows(30, seed=1))
        return sum(answer["scores"]["urgent"] for answer in answers) / len(answers)

    assert chance(preset="fast") + 0.05 < chance() < chance(class_weights="balanced") - 0.05


@pytest.mark.parametrize(
    ("classes", "words", "preset", "name"),
    [
        (2, 5, "fast", "all-MiniLM-L6-v2"),
        (2, 5, None, "e5-base-v2"),
        (2, 5, "best", "e5-base-v2"),
        (9, 5, None, "all-mpnet-base-v2"),
        (9, 5, "best", "all-mpnet-base-v2"),
        (2, 400, None, "all-MiniLM-L6-v2"),
        (2, 400, "best", "e5-base-v2"),
    ],
)
def test_the_encoder_follows_from_the_preset_and_the_rows(classes, words, preset, name, monkeypatch, caplog):
    def asked_for(name):
        raise LookupError(name)

    monkeypatch.setattr("adapt_hf.runs.building.locate", asked_for)
    rows = [
        {"text": f"{'this is what we have ' * (words // 5)}{index}", "label": f"c{index % classes}"}
        for index in range(4 * classes)
    ]
    with pytest.raises(LookupError, match=name):
        fit(rows, preset=preset)
    assert ("the same model as the default" in caplog.text) == ((words, preset) == (5, "best"))


def test_layers_that_train_after_all_get_the_lower_rate(deep, tmp_path):
    def rate(**options):
        return fit(tiny.rows(), max_steps=1, **options).trainer.args.learning_rate

    assert rate(model=deep, freeze="none") == rate(model=deep, preset="fast") < rate(model=deep)
    assert rate(model=deep, method="finetune", output=tmp_path) == rate(model=tmp_path)
