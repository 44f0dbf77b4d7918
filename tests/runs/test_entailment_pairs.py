"""Pairs start from an entailment model where their rows prefer it."""

import pytest
import torch
from transformers import AutoModel, AutoModelForSequenceClassification, pipeline

import adapt_hf
from adapt_hf.recipes import by_task, encoders
from adapt_hf.recipes.encoders import Candidate, default_encoders
from tests import tiny
from tests.release.test_stored_runs import stopped
from tests.runs.test_auto import overlapping
from tests.runs.test_encoder_choice import blind_to, splits_of

# As DeBERTa-v3 has them.
RELATIVE = {"relative_attention": True, "pos_att_type": ["p2c", "c2p"], "position_buckets": 8, "share_att_key": True}
RELATIVE |= {"position_biased_input": False, "norm_rel_ebd": "layer_norm"}
ROWS = tiny.rows(48, pairs=True)


@pytest.fixture(scope="module")
def entailment(tmp_path_factory):
    folder, names = tmp_path_factory.mktemp("nli"), dict(enumerate(["contradiction", "ENTAILMENT", "neutral"]))
    torch.manual_seed(0)
    config = tiny.encoder_config("deberta-v2", id2label=names, initializer_range=0.2, **RELATIVE)
    AutoModelForSequenceClassification.from_config(config).save_pretrained(folder)
    tiny.tokenizer().save_pretrained(folder)
    return str(folder)


def offer(monkeypatch, usual, entailment):
    monkeypatch.setitem(encoders.ENCODERS["pair"], "balanced", (usual, usual))
    monkeypatch.setitem(encoders.ALTERNATIVES, ("pair", usual), [Candidate(entailment), Candidate(entailment, 1)])


@pytest.mark.parametrize(("preset", "size"), [("fast", "xsmall"), ("balanced", "base"), ("best", "base")])
def test_each_preset_offers_an_entailment_model_whole_and_cut(preset, size):
    pair = {"text": "The parcel never arrived.", "text_pair": "The customer is still waiting."}
    titles = [one.title for one in default_encoders(splits_of([pair | {"label": n} for n in "ab"]).train, preset)]
    assert titles[1:] == [f"nli-deberta-v3-{size}", f"nli-deberta-v3-{size} up to layer 10"]


def test_rows_that_a_sentence_encoder_serves_better_keep_it(encoder, entailment, monkeypatch):
    offer(monkeypatch, encoder, entailment)
    assert adapt_hf.fit(overlapping(40, 0), max_steps=1, calibrate=False).record.method == "aligned"


def test_a_chosen_entailment_model_resumes_is_calibrated_and_loads_anywhere(entailment, tmp_path, monkeypatch):
    offer(monkeypatch, blind_to(tmp_path / "blind", tiny.VOCABULARY), entailment)
    folder, pairs = tmp_path / "model", [{"text": row["text"], "text_pair": row["text_pair"]} for row in ROWS[:4]]
    stopped(lambda: adapt_hf.fit(ROWS, folder), lambda args, state: state.global_step == 1)
    run = adapt_hf.fit(ROWS, folder, resume=True)
    assert run.record.method == "entailment" and run.estimate["value"] > 0.6
    scores = [one["score"] for one in run.predict(pairs)]
    assert scores == pytest.approx([one["score"] for one in adapt_hf.fit(ROWS).predict(pairs)], abs=1e-4)
    assert scores == pytest.approx([one["score"] for one in pipeline("text-classification", folder)(pairs)], abs=1e-4)
    assert AutoModel.from_pretrained(folder).base_model.config.model_type == "deberta-v2"
    more = adapt_hf.fit(tiny.rows(12, 1, pairs=True), model=folder, max_steps=2)
    assert (more.record.method, more.record.settings["freeze"]) == ("entailment", "embeddings")


@pytest.mark.parametrize(
    ("options", "most", "pooling", "freeze"),
    [
        ({}, 48, "cls", "encoder"),
        ({"layers": 1}, 48, "mean", "encoder"),
        ({}, 47, "cls", "embeddings"),
        ({"preset": "best"}, 48, "cls", "embeddings"),
        ({"freeze": "none"}, 48, "cls", "none"),
    ],
    ids=str,
)
def test_few_rows_fit_only_the_head(options, most, pooling, freeze, entailment, monkeypatch):
    monkeypatch.setattr(by_task, "MOST_FROZEN_ROWS", most)
    run = adapt_hf.fit(ROWS, model=entailment, calibrate=False, **options)
    assert (run.model.config.pooling, run.record.settings["freeze"]) == (pooling, freeze)
    assert (run.trainer.state.global_step == 1) == (freeze == "encoder")
