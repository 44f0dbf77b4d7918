import random
from pathlib import Path

import pandas as pd
import pytest
import torch
from datasets import ClassLabel, Dataset

import adapt_hf
from adapt_hf import AdaptError
from adapt_hf.recipes.base import Recipe
from adapt_hf.recipes.methods import HEADS
from adapt_hf.recipes.planning import training_settings
from tests import tiny
from tests.rounding import nearly

LEARN = {"max_steps": 50, "learning_rate": 5e-3}


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    """With weights large enough that the first token sees the others, which the stock and printed heads need."""
    return tiny.save_encoder(tmp_path_factory.mktemp("encoder"), dropout=0.05, initializer_range=0.2)


def assert_same_model(one, other):
    torch.testing.assert_close(one.model.state_dict(), other.model.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("method", ["auto", *HEADS])
def test_every_head_learns_and_scores_the_same_once_saved(method, encoder, tmp_path):
    held = tiny.rows(seed=1)
    options = {"bottleneck_size": 8, "head_learning_rate": 0.02} if method.endswith("paper") else {}
    run = adapt_hf.fit(tiny.rows(48), tmp_path, eval=held, model=encoder, method=method, **LEARN, **options)
    assert run.metrics["accuracy"] > 0.6
    assert adapt_hf.load(tmp_path).evaluate(held) == nearly(run.metrics)


def test_probe_leaves_the_encoder_as_it_was(encoder):
    run = adapt_hf.fit(tiny.rows(), model=encoder, method="probe")
    fresh = adapt_hf.BertForAdaptVIB.from_pretrained(encoder).base_model.state_dict()
    torch.testing.assert_close(run.model.base_model.state_dict(), fresh, rtol=0, atol=0, check_device=False)


@pytest.mark.parametrize("method", ["auto", "finetune", "adapt-vib-paper"])
def test_one_seed_gives_one_model_whatever_ran_before(method, encoder):
    def run(seed):
        return adapt_hf.fit(tiny.rows(), model=encoder, method=method, shots=4, seed=seed, max_steps=3, use_cpu=True)

    first = run(1)
    adapt_hf.fit(tiny.rows(seed=5), model=encoder, max_steps=1, bf16=True, use_cpu=True)
    torch.rand(7), random.random()
    assert_same_model(run(1), first)
    with pytest.raises(AssertionError):
        assert_same_model(run(2), first)


def test_every_form_of_the_same_rows_gives_the_same_model(encoder, tickets, tmp_path):
    frame = pd.DataFrame(tiny.rows())
    frame.to_parquet(tmp_path / "rows.parquet")
    frame.to_json(tmp_path / "rows.jsonl", orient="records", lines=True)
    forms = [tickets, frame, Dataset.from_list(tiny.rows()), tmp_path / "rows.parquet", tmp_path / "rows.jsonl"]
    first, *others = (adapt_hf.fit(data, model=encoder, max_steps=2, use_cpu=True) for data in forms)
    for other in others:
        assert_same_model(other, first)


def test_scores_never_come_from_training_rows(encoder):
    def run(data, **options):
        done = adapt_hf.fit(data, model=encoder, max_steps=1, **options)
        return done.model.config.adapt_hf["rows"], done.metrics.get("rows")

    splits = {"train": tiny.rows(30), "validation": tiny.rows(9, seed=1)}
    assert run(tiny.rows(30)) == (30, None)
    assert run(tiny.rows(30), holdout=0.2) == (24, 6)
    assert run(splits) == (30, 9)
    assert run(splits, eval=tiny.rows(5, seed=2), shots=2) == (6, 5)


def test_a_class_with_one_row_trains_and_keeps_its_label(encoder):
    run = adapt_hf.fit([*tiny.rows(), {"text": "zzz qqq", "label": "rare"}], model=encoder, holdout=0.25, **LEARN)
    assert run.predict(["zzz qqq"])[0]["label"] == "rare"


def test_pairs_are_read_as_pairs(encoder):
    rows, held = ([{**row, "text": "please help"} for row in tiny.rows(48, seed, pairs=True)] for seed in (0, 1))
    run = adapt_hf.fit(rows, model=encoder, **LEARN)
    answers = run.predict([(row["text"], row["text_pair"]) for row in held])
    assert sum(answer["label"] == row["label"] for answer, row in zip(answers, held, strict=True)) > 32
    with pytest.raises(AdaptError, match="pair"):
        run.predict(["only one text"])


@pytest.mark.parametrize("method", ["auto", "adapt-vib", "probe", "finetune"])
def test_regression(method, encoder, tmp_path):
    def rows(seed):
        return [{**row, "label": 0.5 + list(tiny.TOPICS).index(row["label"])} for row in tiny.rows(48, seed)]

    run = adapt_hf.fit(rows(0), tmp_path, eval=rows(1), model=encoder, method=method, **LEARN)
    assert run.metrics["pearson"] > 0.6
    assert adapt_hf.load(tmp_path).predict(["my parcel"])[0]["value"] == pytest.approx(
        run.predict(["my parcel"])[0]["value"], abs=1e-5
    )


@pytest.mark.parametrize("method", ["auto", "adapt-vib", "finetune"])
@pytest.mark.parametrize("columns", [False, True])
def test_multi_label(method, columns, encoder):
    def rows(seed):
        rng = random.Random(seed)
        chosen = [rng.sample(list(tiny.TOPICS), rng.randint(0, 2)) for _ in range(64)]
        return [
            {
                "text": " ".join([rng.choice(tiny.FILLERS), *(tiny.TOPICS[name][0] for name in names)]),
                **({name: int(name in names) for name in tiny.TOPICS} if columns else {"labels": names}),
            }
            for names in chosen
        ]

    options = {"max_steps": 120, "learning_rate": 1e-2, "head_learning_rate": 1e-2, "class_weights": "balanced"}
    run = adapt_hf.fit(rows(0), eval=rows(1), model=encoder, method=method, **options)
    assert min(run.metrics["micro_f1"], run.metrics["macro_f1"]) > 0.85
    assert run.predict(["my invoice password"])[0]["labels"] == ["billing", "login"]


def test_cut_rows_are_counted_and_the_limit_is_saved(encoder, tmp_path, caplog):
    rows = [*tiny.rows(), {"text": "parcel " * 30, "label": "delivery"}]
    adapt_hf.fit(rows, tmp_path, model=encoder, max_steps=1, max_length=16)
    assert "1 of 25 rows were cut to the limit of 16 tokens" in caplog.text
    adapt_hf.load(tmp_path).predict(["late " * 15, "late " * 14])
    assert "1 of 2 rows were cut to the limit of 16 tokens" in caplog.text


def test_evaluation_during_training_picks_the_best_checkpoint(encoder, tmp_path):
    options = {"load_best_model_at_end": True, "metric_for_best_model": "accuracy", "eval_steps": 2, "max_steps": 6}
    run = adapt_hf.fit(tiny.rows(), tmp_path, eval=tiny.rows(seed=1), model=encoder, method="adapt-vib", **options)
    seen = [log["eval_accuracy"] for log in run.trainer.state.log_history if "eval_accuracy" in log]
    assert len(seen) == 3
    assert run.metrics["accuracy"] == max(seen)


@pytest.mark.parametrize(
    ("given", "steps"),
    [
        ({}, 400),
        ({"per_device_train_batch_size": 32}, 200),
        ({"gradient_accumulation_steps": 64}, 60),
        ({"max_steps": 5}, 5),
        ({"num_train_epochs": 1}, None),
    ],
)
def test_a_recipes_steps_follow_the_users_batch(given, steps):
    recipe = Recipe("vib", {"max_steps": 400, "per_device_train_batch_size": 16})
    assert training_settings(recipe, given).get("max_steps") == steps


@pytest.mark.hub
def test_the_sample_tickets_on_a_real_encoder(tmp_path):
    data = Path(__file__).parents[2] / "examples" / "data" / "tickets"
    model = "sentence-transformers/all-MiniLM-L6-v2"
    run = adapt_hf.fit(data, tmp_path, model=model)
    assert run.metrics["accuracy"] > adapt_hf.fit(data, model=model, method="probe").metrics["accuracy"] + 0.05
    assert run.predict(["I forgot my password and cannot sign in"])[0]["label"] == "account_access"


def test_classes_that_are_declared_but_have_no_rows_do_not_count(encoder):
    rows = Dataset.from_dict({"text": ["my card", "my parcel"], "label": [1, 1]})
    with pytest.raises(AdaptError, match=r"one class \(b\)"):
        adapt_hf.fit(rows.cast_column("label", ClassLabel(names=["a", "b"])), model=encoder)
