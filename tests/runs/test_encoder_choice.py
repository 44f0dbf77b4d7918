"""The rows choose between the multilingual encoders, in every command that trains."""

import json
import random

import pytest
import torch
from transformers import AutoModel

from adapt_hf import AdaptError, compare, fit, load, review
from adapt_hf.data.splits import read_splits
from adapt_hf.labelling import vectors
from adapt_hf.options import DataOptions
from adapt_hf.recipes import encoders
from adapt_hf.recipes.encoders import Candidate, default_encoders
from adapt_hf.recipes.request import Request
from adapt_hf.runs.fitting import choosing
from adapt_hf.runs.fitting.preflight import checked_plans
from tests import tiny
from tests.data.test_language import GERMAN, NOT_ENGLISH, labelled
from tests.release.test_stored_runs import stopped
from tests.runs.test_sentence_encoders import UNCHANGED, sentence_encoder

SWAHILI = ["Kifurushi changu hakijafika bado.", "Nimetozwa pesa mara mbili.", "Siwezi kuingia kwenye akaunti yangu."]
MPNET, MINILM = "paraphrase-multilingual-mpnet-base-v2", "paraphrase-multilingual-MiniLM-L12-v2"
QUICK = {"max_steps": 2, "calibrate": False}


def splits_of(rows):
    return read_splits(rows, DataOptions(), None)


@pytest.mark.parametrize(
    ("texts", "preset", "titles"),
    [
        (GERMAN, "balanced", [MPNET, "LaBSE up to layer 6"]),
        (GERMAN, "fast", [MINILM]),
        ([text * 60 for text in GERMAN], "balanced", [MINILM, "LaBSE up to layer 4"]),
        (SWAHILI, "best", ["LaBSE up to layer 6", MPNET]),
        (SWAHILI, "fast", ["LaBSE up to layer 4"]),
        (NOT_ENGLISH["Taglish"], "fast", ["LaBSE up to layer 4"]),
    ],
)
def test_the_language_orders_the_candidates(texts, preset, titles):
    rows = splits_of(labelled(texts)).train
    assert [one.title for one in default_encoders(rows, preset)] == titles
    assert (vectors.default_encoders(rows) == (encoders.LABSE,)) == titles[0].startswith("LaBSE")


def test_names_alone_take_the_usual_encoder(monkeypatch):
    def asked_for(name):
        raise LookupError(name)

    monkeypatch.setattr("adapt_hf.runs.building.locate", asked_for)
    with pytest.raises(LookupError, match=MPNET):
        fit(labels="billing,delivery", unlabelled=[{"text": text} for text in SWAHILI])


def blind_to(folder, words):
    """An encoder that cannot tell these words apart."""
    model = AutoModel.from_pretrained(tiny.save_encoder(folder, num_hidden_layers=3))
    with torch.no_grad():
        model.get_input_embeddings().weight.mul_(10)[[tiny.VOCABULARY.index(word) for word in words]] = 0
    model.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root, topics = tmp_path_factory.mktemp("encoders"), [word for words in tiny.TOPICS.values() for word in words]
    return blind_to(root / "usual", topics), blind_to(root / "other", tiny.FILLERS)


@pytest.fixture
def offered(folders, monkeypatch):
    """The usual encoder reads only the filler words, and the other only the topics' words."""
    monkeypatch.setitem(encoders.ENCODERS["text"], "balanced", (folders[0],) * 2)
    monkeypatch.setitem(encoders.ALTERNATIVES, ("text", folders[0]), [Candidate(folders[1], 2, prior=-2)])
    monkeypatch.setattr(encoders, "uncovered_language", lambda *_: None)
    return folders


def by_filler(rows):
    return [
        {"text": f"{row['text']}{f' {label}' * 4}", "label": label}
        for row, label in zip(rows, ["my", "help"] * 99, strict=False)
    ]


@pytest.mark.parametrize(
    "relabel",
    [lambda label: label, lambda label: [label, "money"][: 1 + (label == "billing")], lambda label: len(label) + 0.5],
    ids=["classes", "labels", "numbers"],
)
def test_the_encoder_that_reads_the_rows_is_chosen_and_named(relabel, offered, tmp_path, caplog):
    rows = [row | {"label": relabel(row["label"])} for row in tiny.rows(48)]
    run = fit(rows, tmp_path, task="regression" if isinstance(rows[0]["label"], float) else None, **QUICK)
    reason = run.record.settings["encoder_choice"]
    assert reason.startswith("other up to layer 2. ") and "48 training rows" in reason and "for usual" in reason
    assert reason in caplog.text and reason in (tmp_path / "README.md").read_text()
    assert len(load(tmp_path).model.base_model.encoder.layer) == 2


def test_other_labels_choose_the_other_encoder(offered):
    assert fit(by_filler(tiny.rows(48)), **QUICK).record.settings["encoder_choice"].startswith("usual. ")


def test_more_rows_outweigh_the_prior():
    errors = {(usual := Candidate("usual")): 0.55, (other := Candidate("other", prior=-2)): 0.5}
    assert [choosing.likeliest(errors, rows) for rows in (20, 100)] == [usual, other]


def test_no_number_of_rows_lets_a_slight_lead_outweigh_the_prior():
    errors = {(usual := Candidate("usual")): 0.91, Candidate("other", prior=-2): 0.87}
    assert choosing.likeliest(errors, choosing.MOST_ROWS) == usual


def test_an_encoder_that_cannot_take_an_option_is_left_out(offered, caplog):
    assert "layers" not in fit(tiny.rows(48), freeze=3, **QUICK).record.settings
    assert "other up to layer 2 is not tried" in caplog.text
    with pytest.raises(AdaptError, match="0 to 3"):
        fit(tiny.rows(), freeze=4)


def test_a_run_resumes_without_choosing_again(offered, tmp_path, monkeypatch):
    def work():
        return fit(tiny.rows(48), tmp_path, resume=True, calibrate=False)

    stopped(work, lambda args, state: state.global_step == 3)
    monkeypatch.delattr(choosing, "frozen_features")
    run = work()
    assert len(run.model.base_model.encoder.layer) == 2 and run.record.settings["encoder_choice"].startswith("other")


def test_labels_that_are_held_out_have_no_say(offered):
    rows = tiny.rows(48)
    noisy = rows[:30] + [
        row | {"label": random.Random(index).choice(list(tiny.TOPICS))} for index, row in enumerate(rows[30:])
    ]
    choices = [checked_plans(splits_of(own), Request.of({})) for own in (rows, noisy)]
    assert len({choice.best(range(30)).record.settings["encoder_choice"] for choice in choices}) == 1
    assert len({choice.best().record.settings["encoder_choice"] for choice in choices}) == 2


@pytest.fixture
def probed(monkeypatch):
    """The number of rows behind each choice."""
    counts, likeliest = [], choosing.likeliest
    monkeypatch.setattr(choosing, "likeliest", lambda errors, rows: counts.append(rows) or likeliest(errors, rows))
    return counts


def test_each_fold_of_a_review_chooses_by_its_own_rows(offered, probed, tmp_path):
    for _ in range(2):
        review(tiny.rows(48), tmp_path, folds=2, **QUICK)
    assert sorted(probed) == sorted([48, 24, 24, 12] * 2)


def test_each_seed_of_a_comparison_chooses_once_by_its_training_rows(offered, probed, tmp_path):
    compare(tiny.rows(60), tmp_path, methods="probe,auto", seeds=1, **QUICK)
    assert probed == [48]
    report = compare(tiny.rows(60), tmp_path, methods="probe,auto", seeds=2, **QUICK).report
    assert [run["settings"]["layers"] for run in json.loads((tmp_path / "results.json").read_text())["runs"]] == [2] * 4
    assert "rows chose the encoder" in report.read_text()


def test_a_cut_encoder_gives_the_mean_of_that_layer(encoder, tmp_path):
    sentence_encoder(tmp_path / "encoder", encoder, "cls", [(16, 8)])
    run = fit(tiny.rows(), tmp_path / "model", model=tmp_path / "encoder", layers=1, **UNCHANGED)
    inputs = run.processor("my card", return_tensors="pt")
    states = AutoModel.from_pretrained(encoder)(**inputs, output_hidden_states=True).hidden_states
    torch.testing.assert_close(run.model.cpu().embed(**inputs), states[1].mean(1))
    for model, cause in ((encoder, "has 2"), (tmp_path / "model", "plain encoder")):
        with pytest.raises(AdaptError, match=cause):
            fit(tiny.rows(), model=model, layers=3)
