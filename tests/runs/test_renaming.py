"""`--rename-labels`, in the rows and in a trained model."""

import json

import pandas as pd
import pytest

import adapt_hf
from adapt_hf import AdaptError
from adapt_hf.data.renaming import Renames
from adapt_hf.data.splits import read_splits
from adapt_hf.data.table import DataOptions
from tests import tiny

STILL = {"max_steps": 1, "learning_rate": 1e-12, "head_learning_rate": 1e-12, "calibrate": False}
TAGGED = [{"tokens": ["my", "card", "is", "late", "code"], "tags": ["O", "B-A", "I-A", "B-B", "B-C"]}] * 4
SEVERAL = [{"text": f"card {n}", "labels": own} for n, own in enumerate([["a", "b"], ["c"], ["b"], ["d", "a"]])]


def read(rows, renames):
    return read_splits(rows, DataOptions(rename_labels=renames)).train


def test_rows_are_read_as_if_the_file_had_been_edited():
    rows = read(tiny.rows(6), "BILLING=Delivery, login=")
    assert (rows.column("label"), rows.labels) == (["Delivery"] * 4, ["Delivery"])
    assert read(tiny.rows(3), {"billing": "login", "login": "billing"}).column("label") == [
        "login",
        "delivery",
        "billing",
    ]
    assert read(SEVERAL, "a=b,c=").column("label") == [["b"], [], ["b"], ["d", "b"]]
    assert read(TAGGED, "A=B,C=").rows[0]["tags"] == ["O", "B-B", "I-B", "B-B", "O"]
    assert Renames('<=50K=low,"a, b=c"') == {"<=50K": "low", "a, b": "c"}


@pytest.mark.parametrize("given", ["billing", "=x", "a=b,A=c", ["a"]])
def test_a_list_that_is_unclear_is_refused(given):
    with pytest.raises(AdaptError, match=r"rename.labels"):
        Renames(given)


def test_every_command_refuses_a_name_that_matches_nothing(cli, tickets, trained, encoder, tmp_path):
    (pool := tmp_path / "pool.txt").write_text("\n".join(row["text"] for row in tiny.rows(20, seed=9)))
    run = ["--output", tmp_path / "out", "--model", encoder]
    for command in (
        *([name, tickets, *run] for name in ("train", "review", "compare")),
        ["inspect", tickets, "--no-geometry"],
        ["evaluate", trained, tickets, "--allow-seen"],
        ["predict", trained, pool],
        ["suggest", pool, "--labelled", tickets, "--output", tmp_path / "round.csv", "--model", encoder],
    ):
        done = cli(*command, "--rename-labels", "login=access,biling=x")
        assert (done.status, "names 'biling'" in done.err) == (2, True), command


def test_a_round_carries_the_new_names(encoder):
    pool = [row["text"] for row in tiny.rows(20, seed=9)]
    options = {"labels": "billing,spam,other", "rename_labels": "login=access,spam=,billing=", "model": encoder}
    rows = adapt_hf.suggest(pool, labelled=tiny.rows(6), rows=3, **options)
    assert {row["label"] for row in rows} == {None, "access", "delivery"}
    assert {row["guess (not read)"] for row in rows[:3]} <= {"access", "delivery", "other"}


def test_a_model_is_renamed_as_it_trains_on_and_remembers_it(cli, trained, tmp_path):
    old, first, second = tiny.rows(30, seed=3), tmp_path / "first", tmp_path / "second"
    run = adapt_hf.fit(
        tiny.rows(9, seed=4), first, model=trained, rename_labels="billing=orders,delivery=orders", **STILL
    )
    assert (run.outputs, run.record.class_counts) == (["orders", "login"], {"orders": 6, "login": 3})
    assert adapt_hf.load(first).evaluate(old)["accuracy"] >= adapt_hf.load(trained).evaluate(old)["accuracy"]
    # The old names go on being read, and one rename follows another.
    run = adapt_hf.fit(tiny.rows(9, seed=4), second, model=first, rename_labels="orders=shop", **STILL)
    assert run.record.renamed == {"billing": "shop", "delivery": "shop", "orders": "shop"}
    assert list(adapt_hf.load(second).evaluate(old)["per_class"]) == ["shop", "login"]
    assert adapt_hf.fit(old, model=second, labels="billing,login", **STILL).outputs == ["shop", "login"]
    rows = adapt_hf.suggest(["my card", "my code", "the parcel"], labelled=old, labels="billing", model=second, rows=1)
    assert {row["label"] for row in rows} == {None, "shop", "login"}


def test_a_swap_is_not_applied_twice(trained, caplog):
    old, swap = tiny.rows(30, seed=3), "billing=login,login=billing"
    run = adapt_hf.fit(tiny.rows(9, seed=4), model=trained, rename_labels=swap, **STILL)
    assert run.evaluate(old, rename_labels=swap)["accuracy"] == adapt_hf.load(trained).evaluate(old)["accuracy"]
    assert run.evaluate(old)["accuracy"] < 0.5
    assert "named another class before" in caplog.text


@pytest.mark.parametrize("method", ["auto", "probe", "finetune"])
def test_dropping_a_class_leaves_the_others_as_they_were(method, encoder, tmp_path):
    before = adapt_hf.fit(tiny.rows(9), tmp_path, model=encoder, method=method, max_steps=1, calibrate=False)
    after = adapt_hf.fit(tiny.rows(9), model=tmp_path, rename_labels="billing=", **STILL)
    (wanted,) = before.predict(["my parcel"], rename_labels="billing=")
    assert after.predict(["my parcel"])[0]["scores"] == pytest.approx(wanted["scores"], abs=1e-3)


def test_entity_types_of_a_model(encoder, tmp_path):
    before = adapt_hf.fit(TAGGED, tmp_path, model=encoder, max_steps=1, calibrate=False)
    only_c = [{"tokens": ["my", "code"], "tags": ["O", "B-C"]}] * 2
    after = adapt_hf.fit(only_c, model=tmp_path, rename_labels="A=,B=X", **STILL)
    assert after.outputs == ["O", "B-X", "I-X", "B-C", "I-C"]
    assert after.model.head.prototypes[-2:].allclose(before.model.head.prototypes[-2:], atol=1e-4)
    assert list(before.evaluate(TAGGED, allow_seen=True, rename_labels="A=,B=X")["per_class"]) == ["C", "X"]


def test_merged_labels_of_a_multi_label_model_need_rows(encoder, tmp_path):
    adapt_hf.fit(SEVERAL, tmp_path, model=encoder, max_steps=1, calibrate=False)
    assert adapt_hf.fit(SEVERAL, model=tmp_path, rename_labels="a=b", **STILL).outputs == ["b", "c", "d"]
    with pytest.raises(AdaptError, match="learned anew"):
        adapt_hf.fit(SEVERAL[1:3], model=tmp_path, rename_labels="a=d", **STILL)


def test_predict_and_evaluate_merge_the_models_answers(cli, trained, tickets, tmp_path):
    model = adapt_hf.load(trained)
    (plain,), (merged,) = (model.predict(["my card"], rename_labels=one) for one in (None, "login=billing"))
    assert merged["score"] == pytest.approx(plain["scores"]["billing"] + plain["scores"]["login"])
    pd.DataFrame(tiny.rows(30, seed=3)).to_csv(test := tmp_path / "test.csv", index=False)
    scores = json.loads(cli("evaluate", trained, test, "--json", "--rename-labels", "login=billing").out)
    assert list(scores["per_class"]) == ["billing", "delivery"]
    answers = model.predict(test, rename_labels="login=billing")
    right = [one["label"] == one["input"]["label"].replace("login", "billing") for one in answers]
    assert scores["accuracy"] == pytest.approx(sum(right) / len(right))


def test_the_rows_of_a_dropped_class_do_not_return_as_unlabelled(encoder):
    rows, others = tiny.rows(9), [{"text": f"card {n}", "label": None} for n in range(7)]
    run = adapt_hf.fit(rows, unlabelled=rows + others, rename_labels="login=", model=encoder, **STILL)
    assert run.record.settings["unlabelled_rows"] == len(others)


def test_merged_entity_types_need_rows(encoder, tmp_path):
    """The mean of two types' weights finds neither, so the model could not tag the rows with that type itself."""
    adapt_hf.fit(TAGGED, tmp_path, model=encoder, **STILL)
    with pytest.raises(AdaptError, match="learned anew, and the list lacks B"):
        adapt_hf.fit([{"tokens": ["code"], "tags": ["B-C"]}] * 4, model=tmp_path, rename_labels="A=B", **STILL)
