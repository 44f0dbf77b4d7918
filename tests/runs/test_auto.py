"""What `auto` adds to the named methods: names as rows, calibration, and aligned pairs."""

import itertools
import random

import numpy as np
import pytest
import torch
from scipy.special import softmax
from transformers import pipeline

import adapt_hf
from adapt_hf import AdaptError
from adapt_hf.data.splits import read_splits
from adapt_hf.data.table import DataOptions
from adapt_hf.recipes.names import rows_of_names
from adapt_hf.runs.calibrating.held_out import held_half
from adapt_hf.runs.calibrating.temperature import fit_temperature
from adapt_hf.runs.machine import gains_from_bf16
from tests import tiny

QUICK = {"max_steps": 4, "use_cpu": True}


def named(labels):
    rows = [{"text": f"row {index}", "label": label} for index, label in enumerate(labels)]
    names = rows_of_names(read_splits(rows, DataOptions()).train, {})
    return names and names.column("text")


@pytest.mark.parametrize(
    ("labels", "texts"),
    [
        (["CardArrival", "top_up-failed"], ["card arrival", "top up failed"]),
        (["体育", "财经"], ["体育", "财经"]),
        (["0", "1"], None),
        (["A", "B"], None),
        (["LABEL_0", "LABEL_1"], None),
        (["class a", "class b"], None),
    ],
)
def test_only_names_that_say_something_become_rows(labels, texts):
    assert named(labels) == texts


@pytest.mark.parametrize(
    ("options", "rows"),
    [({}, 27), ({"name_rows": False}, 24), ({"method": "adapt-vib"}, 24), ({"method": "vib", "name_rows": True}, 27)],
)
def test_names_are_trained_on_under_auto_or_when_asked(options, rows, encoder):
    run = adapt_hf.fit(tiny.rows(), model=encoder, calibrate=False, **QUICK, **options)
    assert (len(run.trainer.train_dataset), run.model.config.adapt_hf["rows"]) == (rows, 24)


@pytest.mark.parametrize(("factor", "weight"), [(0.3, 1.0), (2.5, 0.0)])
def test_many_unseen_rows_overrule_the_guess(factor, weight):
    rng, shares = np.random.default_rng(0), np.array([70, 20, 10])
    logits, log_shares = 2 * rng.normal(size=(5000, 3)), np.log(shares) - np.log(shares).mean()
    targets = np.array([rng.choice(3, p=row) for row in softmax(factor * logits + weight * log_shares, axis=1)])
    found = fit_temperature(logits, targets, log_shares)
    assert found == (pytest.approx(factor, rel=0.1), pytest.approx(weight, abs=0.15))


@pytest.mark.parametrize("lead", [2, 4, 8])
def test_eight_unseen_rows_that_are_all_right_promise_nine_in_ten(lead):
    targets = np.arange(8) % 2
    factor, _ = fit_temperature(lead * np.eye(2)[targets], targets, np.zeros(2))
    assert softmax([factor * lead, 0])[0] == pytest.approx(0.9, abs=0.05)


def test_a_held_out_run_is_never_judged_on_a_text_that_it_saw():
    splits = read_splits(tiny.rows(12) * 3, DataOptions())
    held = held_half(splits.train, 0, [[label] for label in splits.train.column("label")])
    assert len(held) == 18
    assert not set(splits.train.select(held).texts) & set(splits.train.without(held).texts)


def test_labels_that_are_noise_leave_the_model_unsure(encoder):
    def rows(count, seed):
        rng = random.Random(seed)
        return [{**row, "label": rng.choice("01")} for row in tiny.rows(count, seed)]

    options = {"eval": rows(300, 1), "model": encoder, "max_steps": 60, "learning_rate": 1e-2}
    plain, calibrated = (adapt_hf.fit(rows(64, 0), calibrate=on, **options).metrics["ece"] for on in (False, True))
    assert calibrated < 0.1 < 0.15 < plain


@pytest.mark.parametrize(
    ("method", "weights", "share"),
    [("probe", None, 0.2), ("auto", None, 1 / (1 + 4**0.6)), ("probe", "balanced", 0.5), ("auto", "balanced", 0.5)],
)
def test_where_the_text_tells_nothing_a_class_gets_its_share_or_a_more_even_one(method, weights, share, encoder):
    rows = [{**row, "label": label} for row in tiny.rows(40) for label in "00001"]
    run = adapt_hf.fit(rows, model=encoder, method=method, class_weights=weights, **QUICK)
    assert np.mean([row["scores"]["1"] for row in run.predict(tiny.rows(40))]) == pytest.approx(share, abs=0.05)


def test_a_rare_class_is_given_where_it_is_almost_the_likeliest_and_pipeline_agrees(encoder, tmp_path):
    """Two in five texts on delivery are `lost`, and no other text is."""
    labels = {"delivery": ["lost"] * 2 + ["other"] * 3, "login": ["other"] * 15}
    rows = [
        {"text": " ".join(words), "label": label}
        for topic, own in labels.items()
        for words in itertools.permutations(tiny.TOPICS[topic][:4])
        for label in own
    ]
    options, texts = {"model": encoder, "calibrate": True, **QUICK}, [rows[0]["text"], rows[-1]["text"]]
    plain, lifted = adapt_hf.fit(rows, method="adapt-vib", **options), adapt_hf.fit(rows, tmp_path, **options)
    assert [row["label"] for row in plain.predict(texts)] == ["other", "other"]
    assert [row["label"] for row in lifted.predict(texts)] == ["lost", "other"]
    assert [row["label"] for row in pipeline("text-classification", str(tmp_path))(texts)] == ["lost", "other"]


@pytest.mark.parametrize(("weights", "share"), [(None, 0.2), ("balanced", 0.5)])
def test_a_probe_weighs_each_of_several_labels(weights, share, encoder):
    rows = [{**row, "label": labels} for row in tiny.rows(12) for labels in [["common"]] * 4 + [["rare"]]]
    run = adapt_hf.fit(rows, model=encoder, method="probe", class_weights=weights, **QUICK)
    assert run.predict(tiny.rows(1))[0]["scores"] == pytest.approx({"common": 1 - share, "rare": share}, abs=0.03)


def test_calibration_changes_only_the_temperature_and_bias_and_leaves_no_trace(encoder, tmp_path):
    options = {"model": encoder, "logging_steps": 1, "save_steps": 2, "keep_checkpoints": True, **QUICK}
    off, on = (adapt_hf.fit(tiny.rows(), tmp_path / str(on), calibrate=on, **options) for on in (False, True))
    before, after = off.model.state_dict(), on.model.state_dict()
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert changed == {"head.log_temperature", "head.bias"}
    assert len(on.trainer.state.log_history) == len(off.trainer.state.log_history)
    files = [sorted(path.relative_to(folder) for path in folder.rglob("*")) for folder in tmp_path.iterdir()]
    assert files[0] == files[1]


@pytest.mark.parametrize("method", ["auto", "auto+ciaug", "auto+ssmix"])
@pytest.mark.parametrize("count", [3, 8])
def test_a_handful_of_rows_still_trains(method, count, encoder, caplog):
    run = adapt_hf.fit(tiny.rows(count), model=encoder, method=method, **QUICK)
    assert sum(run.predict(["my parcel"])[0]["scores"].values()) == pytest.approx(1)
    assert ("only a guess" in caplog.text) == (count == 3)
    assert method != "auto" or "Curvature" not in caplog.text


def test_a_trained_model_is_not_calibrated_on_rows_that_it_may_have_seen(trained):
    before = adapt_hf.load(trained).model.head.log_temperature
    still = {"model": trained, "learning_rate": 0.0, "head_learning_rate": 0.0, **QUICK}
    default, asked = (adapt_hf.fit(tiny.rows(seed=7), calibrate=on, **still).model.head for on in (None, True))
    assert default.log_temperature == before != asked.log_temperature
    with pytest.raises(adapt_hf.AdaptError, match="cannot calibrate it"):
        adapt_hf.fit(tiny.rows(), calibrate=True, **still)


def overlapping(count, seed):
    """A pair is `same` if its second sentence only repeats words of the first."""
    rng, words = random.Random(seed), [*tiny.FILLERS, *(word for topic in tiny.TOPICS.values() for word in topic)]
    drawn = [(rng.sample(words, 8), index % 2) for index in range(count)]
    return [
        {"text": " ".join(some[:4]), "text_pair": " ".join(some[4 * new :][:4]), "label": ["same", "new"][new]}
        for some, new in drawn
    ]


def test_pairs_are_compared_from_a_few_rows_and_work_in_a_pipeline(encoder, tmp_path):
    held = overlapping(60, 1)
    run = adapt_hf.fit(overlapping(40, 0), tmp_path, eval=held, model=encoder)
    assert run.metrics["accuracy"] > 0.95
    assert (run.record.requested_method, run.record.method) == ("auto", "aligned")
    pairs = [{"text": row["text"], "text_pair": row["text_pair"]} for row in held[:4]]
    piped = pipeline("text-classification", str(tmp_path))(pairs)
    assert [row["score"] for row in piped] == pytest.approx([row["score"] for row in run.predict(pairs)], abs=1e-5)


def test_a_pair_model_goes_on_training_its_encoder(encoder, tmp_path):
    first = adapt_hf.fit(overlapping(24, 0), tmp_path, model=encoder, **QUICK).model
    second = adapt_hf.fit(overlapping(24, 1), model=tmp_path, **QUICK).model
    assert second.config.pooling == "aligned"
    assert not torch.equal(*(model.base_model.encoder.layer[0].output.dense.weight for model in (first, second)))


@pytest.mark.parametrize(("classes", "options"), [(2, {"method": "auto+ssmix"}), (2, {"bottleneck_size": 8}), (6, {})])
def test_pairs_are_read_jointly_under_a_mixup_or_a_bottleneck_or_among_many_classes(classes, options, encoder):
    rows = [{**row, "label": index % classes} for index, row in enumerate(overlapping(24, 0))]
    config = adapt_hf.fit(rows, model=encoder, **QUICK, **options).model.config
    assert (config.head_type, config.pooling) == ("prototype", "mean")


@pytest.mark.parametrize(
    ("pairs", "options", "message"),
    [
        (False, {"pooling": "aligned"}, "needs sentence pairs"),
        (True, {"method": "adapt-vib+ssmix", "pooling": "aligned"}, "aligned"),
        (True, {"name_rows": True}, "no use for name_rows"),
        (False, {"method": "finetune", "calibrate": True}, "no use for calibrate"),
        (False, {"method": "finetune", "contrast": 1.0}, "bottleneck head"),
    ],
)
def test_what_would_be_ignored_is_refused(pairs, options, message, encoder):
    with pytest.raises(AdaptError, match=message):
        adapt_hf.fit(tiny.rows(pairs=pairs), model=encoder, **QUICK, **options)


@pytest.mark.parametrize(("native", "width", "used"), [(True, 384, True), (False, 384, False), (True, 128, False)])
def test_a_cpu_trains_in_bf16_only_where_that_is_faster(native, width, used, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    assert gains_from_bf16("cpu", width) == used


def test_the_flags_that_turn_the_additions_off(cli, tickets, encoder, tmp_path):
    flags = ["--no-calibrate", "--no-name-rows", "--contrast", 0, "--bf16", "false", "--max_steps", 1]
    assert cli("train", tickets, "--output", tmp_path, "--model", encoder, *flags).status == 0
    settings = adapt_hf.load(tmp_path).model.config.adapt_hf["settings"]
    assert not any(settings.get(name) for name in ("calibrate", "name_rows", "contrast", "bf16"))
