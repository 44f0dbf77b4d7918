"""Adding classes to a trained model, and going on from one with rows that lack some of its classes."""

from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import AutoModel

from adapt_hf import AdaptError, fit, load
from tests import tiny
from tests.release.test_stored_runs import stopped
from tests.rounding import FAMILIARITY_TOLERANCE
from tests.runs.conftest import write_csv
from tests.speech import sounds
from tests.storage import kinds

FORMAT_1 = Path(__file__).parents[1] / "release/fixtures/format-1"
OLD = ["delivery", "login"]
LEARNING = {"max_steps": 30, "learning_rate": 5e-3}


def rows_of(*names, seed=0, **more):
    return [row for row in tiny.rows(36, seed, **more) if row["label"] in names]


def recall(run, *names):
    rows = rows_of(*names, seed=5)
    return np.mean([row["label"] == answer["label"] for row, answer in zip(rows, run.predict(rows), strict=True)])


def chances(run, rows, names):
    return np.array([[answer["scores"][name] for name in names] for answer in run.predict(rows)])


def odds(run, rows, names):
    found = chances(run, rows, names)
    return found / found.sum(1, keepdims=True)


@pytest.fixture(scope="module")
def knowing(tmp_path_factory, encoder):
    """An encoder that tells all the topics apart, as a pretrained one does."""
    folder, model = tmp_path_factory.mktemp("knowing"), AutoModel.from_pretrained(encoder).requires_grad_(False)
    for axis, words in enumerate(tiny.TOPICS.values()):
        model.embeddings.word_embeddings.weight[list(map(tiny.VOCABULARY.index, words)), axis] = 0.3
    attention = model.encoder.layer[0].attention
    for layer in (attention.self.value, attention.output.dense, model.pooler.dense):
        layer.weight.copy_(torch.eye(16))
    model.save_pretrained(folder)
    tiny.tokenizer().save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def two(tmp_path_factory, knowing):
    folder = tmp_path_factory.mktemp("two")
    fit(rows_of(*OLD), folder, model=knowing, max_steps=4)
    return folder


def test_one_class_is_added_from_its_rows_alone(cli, two, tmp_path):
    data = write_csv(tmp_path / "new.csv", rows_of("billing"))
    assert cli("train", data, "--model", two, "--add-classes", "--output", tmp_path / "grown").status == 0
    before, after, rows = load(two), load(tmp_path / "grown"), rows_of(*OLD, seed=5)
    assert after.outputs == [*OLD, "billing"]
    assert recall(after, "billing") > 0.7
    assert recall(after, *OLD) > 0.7
    assert odds(after, rows, OLD) == pytest.approx(odds(before, rows, OLD), abs=1e-5)
    first, second = ([answer["familiarity"] for answer in run.predict(rows)] for run in (before, after))
    assert all(old <= new + FAMILIARITY_TOLERANCE for old, new in zip(first, second, strict=True))
    shapes = ({name: one.shape[1:] for name, one in run.model.state_dict().items()} for run in (before, after))
    assert next(shapes) == next(shapes)  # nothing of the rows is stored


@pytest.mark.parametrize("method", ["auto", "probe", "finetune"])
def test_without_the_flag_a_class_that_the_rows_lack_is_not_forgotten(method, knowing, tmp_path, caplog):
    options = LEARNING | {"head_learning_rate": 2e-2} if method == "finetune" else {"max_steps": 2, "calibrate": False}
    fit(rows_of(*OLD), tmp_path, model=knowing, method=method, **options)
    second = fit(rows_of("billing", "login", seed=1), model=tmp_path)
    assert "keeps delivery" in caplog.text
    assert recall(second, "delivery") > 0.7
    assert recall(second, "billing") > 0.7


def test_a_printed_head_keeps_its_odds_and_warns_that_it_may_confuse_classes(encoder, tmp_path, caplog):
    first, rows = fit(rows_of(*OLD), tmp_path, model=encoder, method="vib-paper", max_steps=1), tiny.rows()
    grown = fit(rows_of("billing"), model=tmp_path, add_classes=True, max_steps=2, weight_decay=50.0)
    assert odds(grown, rows, OLD) == pytest.approx(odds(first, rows, OLD), abs=1e-5)
    assert "may take the rows of an old one" in caplog.text


def test_rows_of_old_classes_do_not_move_them_under_the_flag(two):
    rows, grown = tiny.rows(), fit(tiny.rows(seed=1), model=two, add_classes=True, method="auto+sentmix", max_steps=4)
    assert odds(grown, rows, OLD) == pytest.approx(odds(load(two), rows, OLD), abs=1e-5)


def test_the_encoder_trains_when_every_class_has_rows_or_freeze_says_so(two, caplog):
    first = load(two).model.base_model.encoder.layer[0].output.dense.weight
    for rows, options in [(tiny.rows(), {}), (rows_of("billing", "login"), {"freeze": "none"})]:
        model = fit(rows, model=two, max_steps=2, **options).model
        assert not torch.equal(model.base_model.encoder.layer[0].output.dense.weight.cpu(), first.cpu())
        assert ("may forget delivery" in caplog.text) == bool(options)


def test_a_multi_label_model_takes_a_file_of_one_label_and_keeps_its_own(knowing, tmp_path):
    listed = [row | {"label": [row["label"]]} for row in rows_of(*OLD)]
    first = fit(listed, tmp_path, model=knowing, task="multilabel", max_steps=4)
    second, rows = fit(rows_of("billing"), model=tmp_path, add_classes=True), tiny.rows(seed=5)
    assert chances(second, rows, OLD) == pytest.approx(chances(first, rows, OLD), abs=1e-5)
    given = [("billing" in answer["labels"]) for answer in second.predict(rows)]
    assert np.mean([found == (row["label"] == "billing") for row, found in zip(rows, given, strict=True)]) > 0.75


def test_a_tagger_keeps_the_types_that_the_new_rows_leave_untagged(knowing, tmp_path):
    fit(kinds.tagged_rows(OLD), tmp_path, model=knowing, **LEARNING)
    grown = fit(kinds.tagged_rows(["billing"]), model=tmp_path, add_classes=True, **LEARNING)
    assert (
        min(scores["f1"] for scores in grown.evaluate(kinds.tagged_rows(), allow_seen=True)["per_class"].values()) > 0.7
    )


@pytest.mark.parametrize("kind", ["text", "pair", "multilabel", "stock", "speech"])
def test_a_model_of_format_1_grows(kind, tmp_path):
    first, data = load(FORMAT_1 / kind), [row | {"label": "new"} for row in rows_of("login", pairs=kind == "pair")]
    if kind == "speech":
        data = tmp_path / "clips"
        for seed in range(2):
            sounds.write(data / "new" / f"{seed}.wav", sounds.tone(6000, seed=seed))
    fit(data, tmp_path / "grown", model=FORMAT_1 / kind, add_classes=True, max_steps=3)
    grown, same = load(tmp_path / "grown"), chances if kind == "multilabel" else odds
    assert grown.outputs == [*first.outputs, "new"]
    assert same(grown, data, first.outputs) == pytest.approx(same(first, data, first.outputs), abs=1e-4)


def test_a_stopped_run_resumes_to_the_same_model(two, tmp_path):
    def run(name, **more):
        return fit(rows_of("billing"), tmp_path / name, model=two, add_classes=True, max_steps=6, **more)

    stopped(lambda: run("broken"), lambda args, state: state.global_step == 3)
    assert torch.equal(run("broken", resume=True).model.head.prototypes, run("whole").model.head.prototypes)


def test_what_cannot_grow_is_refused(two, encoder):
    new = rows_of("billing")
    for rows, options, message in [
        (new, {}, "Give it with --model"),
        (new, {"model": encoder}, "no classes to add to"),
        (new, {"model": FORMAT_1 / "regression"}, "predicts a number"),
        (new, {"model": two, "task": "multilabel"}, "This model's task is text"),
        (new, {"model": two, "calibrate": True}, "keeps its own calibration"),
        (rows_of("login"), {"model": two}, "no class that the model lacks"),
    ]:
        with pytest.raises(AdaptError, match=message):
            fit(rows, add_classes=True, **options)
    with pytest.raises(AdaptError, match="give --add-classes"):
        fit(new, model=two)
