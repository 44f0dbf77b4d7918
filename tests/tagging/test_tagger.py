"""What `auto` trains on an encoder that is cut at a layer, and how few and rare entities are still found."""

import random
from dataclasses import replace
from unittest import mock

import pytest
import torch
from transformers import pipeline

import adapt_hf
from adapt_hf.models.head_tagging import LinearTaggingHead
from adapt_hf.recipes.base import Context
from adapt_hf.recipes.by_task import tagging
from adapt_hf.recipes.encoders import default_encoders
from adapt_hf.recipes.methods import TAGGER_CONFIG
from tests import tiny
from tests.release.test_stored_runs import stopped
from tests.rounding import close, nearly
from tests.runs.test_entailment_pairs import RELATIVE
from tests.tagging import sentences
from tests.tagging.test_tagging_training import ENTITIES, TEXT, found_in

ENGLISH = ["The", "parcel", "that", "I", "ordered", "never", "arrived"]
GERMAN = ["Das", "Paket", "ist", "leider", "noch", "nicht", "angekommen"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """On DeBERTa-v3's architecture, stopped once and resumed."""
    root = tmp_path_factory.mktemp("tagger")
    options = {"model": tiny.save_encoder(root / "encoder", "deberta-v2", **RELATIVE), "layers": 1, "max_steps": 20}
    stopped(
        lambda: adapt_hf.fit(sentences.rows(48), root / "model", **options), lambda _, state: state.global_step == 3
    )
    return adapt_hf.fit(sentences.rows(48), root / "model", resume=True, **options), root / "model"


def test_it_learns_and_answers_alike_when_loaded_piped_or_exported(trained, tmp_path):
    run, folder = trained
    assert run.record.method == "tagger" and found_in(run) == ENTITIES
    assert adapt_hf.load(folder).predict([TEXT * 9]) == nearly(run.predict([TEXT * 9]))
    found = pipeline("token-classification", str(folder), aggregation_strategy="simple")(TEXT)
    assert [(entity["entity_group"], entity["start"], entity["end"]) for entity in found] == ENTITIES
    adapt_hf.export(folder, tmp_path / "export")
    assert found_in(adapt_hf.load(tmp_path / "export")) == ENTITIES


def test_a_new_type_starts_without_moving_the_old_ones(trained):
    run, folder = trained
    rows = sentences.rows(24, names={"KEY": [["password"]]})
    more = adapt_hf.fit(rows, model=folder, max_steps=1, learning_rate=0.0, head_learning_rate=0.0)
    assert torch.equal(more.model.head.weight[:-1], run.model.head.weight)
    assert found_in(more) == ENTITIES and found_in(more, "my password") == [("KEY", 3, 11)]


def test_a_token_is_read_with_its_neighbours_and_never_with_padding():
    model, ids = sentences.model(**TAGGER_CONFIG).eval(), torch.tensor([[2, 7, 15, 3, 0, 0]])
    own, before, after = model.embed(input_ids=ids, attention_mask=(ids > 0).long())[0, :4].chunk(3, -1)
    assert close(2 * before[1:], own[:-1]) and close(2 * after[:-1], own[1:])
    assert not before[0].any() and not after[-1].any()


@pytest.mark.parametrize(
    "tags", [["O", "B-A", "O"], ["B-A", "I-A", "I-A"], ["B-A", "O", "B-B"]], ids=["no I", "no O", "two types"]
)
def test_a_single_row_is_learned(encoder, tags):
    row = {"tokens": ["my", "card", "today"], "tags": tags}
    assert adapt_hf.fit([row], model=encoder, layers=2, max_steps=1).evaluate([row], allow_seen=True)["f1"] == 1


def test_balanced_weights_favour_the_types_over_o(encoder):
    def found(**options):
        run = adapt_hf.fit(sentences.rows(12), model=encoder, layers=2, max_steps=1, calibrate=False, **options)
        return run.model.head.bias[3:] - run.model.head.bias[2]

    assert (found(class_weights="balanced") > found()).all()


def test_the_head_starts_from_a_bounded_number_of_tokens(encoder, monkeypatch):
    monkeypatch.setattr("adapt_hf.training.trainer.START_TOKENS", 100)
    with mock.patch.object(LinearTaggingHead, "start_labels", autospec=True) as start:
        adapt_hf.fit(sentences.rows(200), model=encoder, layers=2, max_steps=1, calibrate=False)
    assert 30 < len(start.call_args.args[1]) < 150


@pytest.mark.parametrize(
    ("words", "preset", "title", "freeze", "steps", "rate"),
    [
        (ENGLISH, "balanced", "nli-deberta-v3-base up to layer 6", "embeddings", 150, 2e-4),
        (ENGLISH, "best", "nli-deberta-v3-base up to layer 6", "embeddings", 300, 2e-4),
        (ENGLISH, "fast", "nli-deberta-v3-xsmall up to layer 6", "embeddings", 75, 1e-4),
        (GERMAN, "balanced", "xlm-roberta-base up to layer 8", "4", 150, 3e-4),
        (GERMAN, "fast", "xlm-roberta-base up to layer 8", "encoder", 1, 5e-5),
    ],
)
def test_each_preset_reads_a_middle_layer(words, preset, title, freeze, steps, rate):
    rows = sentences.examples([{"tokens": words, "tags": ["B-BILL"] + ["O"] * (len(words) - 1)}] * 8)
    (candidate,) = default_encoders(replace(rows, columns={"tokens": "tokens", "tags": "tags"}), preset)
    width = 384 if "small" in candidate.name else 768
    config = tiny.encoder_config(num_hidden_layers=candidate.layers, hidden_size=width)
    recipe = tagging(Context(rows, config, "adapt-vib", "prototype", True, True, preset, None, cut=True))
    assert (candidate.title, recipe.freeze, recipe.training["max_steps"]) == (title, freeze, steps)
    assert recipe.training["learning_rate"] == pytest.approx(rate)


def doubtful(count, seed):
    """Each `card` is an entity with a chance of 0.3 and each `parcel` of 0.4, whatever is around it."""
    rng, rows = random.Random(seed), []
    for _ in range(count):
        words = rng.choices([*tiny.FILLERS, "card", "parcel"], k=12)
        chances = {"card": ("B-BILL", 0.3), "parcel": ("B-POST", 0.4)}
        tags = [chances[word][0] if word in chances and rng.random() < chances[word][1] else "O" for word in words]
        rows.append({"tokens": words, "tags": tags})
    return rows


@pytest.fixture(scope="module")
def scores(encoder):
    options = {"model": encoder, "layers": 2, "max_steps": 1, "eval": doubtful(300, 1)}
    return [adapt_hf.fit(doubtful(200, 0), calibrate=on, **options).metrics for on in (False, None)]


def test_calibration_finds_about_as_many_entities_as_there_are(scores):
    plain, calibrated = (own["recall"] / own["precision"] for own in scores)
    assert plain < 0.5 and 0.7 < calibrated < 1.4
    assert scores[1]["f1"] > scores[0]["f1"] + 0.1


def test_the_scores_of_those_entities_are_honest(scores):
    assert scores[1]["ece"] < 0.08


def test_a_first_round_offers_sentences_with_names(encoder):
    rng = random.Random(0)
    plain = [" ".join(rng.choices(tiny.FILLERS, k=7)).capitalize() for _ in range(600)]
    named = [f"{text} with Ada Lind" for text in plain[:120]]
    shouting = [f"{text} Help Today" for text in plain[120:240]]
    rows = adapt_hf.suggest(named + shouting + plain[240:], task="tagging", labels="person", model=encoder, rows=5)
    assert all("Ada Lind" in row["text"] for row in rows)
