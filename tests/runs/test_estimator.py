"""`TextClassifier`, and what else a user of scikit-learn expects of the Python interface."""

import pickle
import random

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import adapt_hf
from adapt_hf import AdaptError, TextClassifier
from tests import tiny

FRAME = pd.DataFrame(tiny.rows(30))
X, Y = FRAME["text"], FRAME["label"]


@pytest.fixture
def classifier(encoder):
    return TextClassifier(model=encoder, method="probe", max_steps=1, calibrate=False)


@pytest.mark.parametrize("values", [[10, -1, 2], [True, False, False], ["a", "A", "1.0"], [2.0, 1.0, 3.0]], ids=str)
def test_labels_come_back_as_they_came_in(classifier, values):
    y = np.array(values * 10)
    predicted = classifier.fit(X.tolist(), y).predict(X.to_numpy()[:, None])
    assert (predicted.dtype, classifier.classes_.tolist()) == (y.dtype, sorted(set(values)))
    assert (predicted == y).mean() > 0.8
    assert (classifier.classes_[classifier.predict_proba(X).argmax(1)] == predicted).all()


def test_it_works_in_scikit_learns_tools(classifier):
    with pytest.raises(NotFittedError):
        classifier.predict(X)
    assert clone(classifier).get_params() == classifier.get_params()
    assert cross_val_score(classifier, FRAME[["text"]], Y, cv=2, scoring="neg_log_loss", error_score="raise").max() < 0
    steps = make_pipeline(FunctionTransformer(lambda texts: texts.str.lower()), classifier)
    search = GridSearchCV(steps, {"textclassifier__max_length": [16]}, cv=2, error_score="raise").fit(X, Y)
    assert search.best_estimator_[-1].predictor_.record.settings["max_length"] == 16


def test_it_is_pickled_and_saved_and_leaves_the_random_state_alone(classifier, tmp_path):
    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    before = states()
    chances = classifier.fit(X, Y).predict_proba(X)
    assert pickle.loads(pickle.dumps(classifier)).predict_proba(X) == pytest.approx(chances)
    assert states() == before
    classifier.save(tmp_path)
    assert [one["label"] for one in adapt_hf.load(tmp_path).predict(X)] == classifier.predict(X).tolist()
    with pytest.raises(AdaptError, match="already holds"):
        classifier.save(tmp_path)


def test_missing_values_pairs_and_a_pool(classifier):
    pool = [row["text"] for row in tiny.rows(30, seed=7)]
    classifier.fit(X.where(X.index != 0), Y.where(Y.index != 3), unlabelled=pool)
    assert (classifier.predictor_.record.rows, "unlabelled_rows" in classifier.predictor_.record.settings) == (28, True)
    assert classifier.predict_proba([None, "my card"])[0] == pytest.approx(np.array([8, 10, 10]) / 28)
    assert classifier.predictor_.predict(pd.Series([np.nan, "my card"]))[0]["label"] is None
    assert classifier.fit(np.column_stack([X, X]), Y).predictor_.record.task == "pair"


def test_mistakes_are_named(classifier, encoder):
    with pytest.raises(AdaptError, match="TextClassifier"):
        adapt_hf.fit(X, Y)
    with pytest.raises(AdaptError, match="30 rows, and y has 29"):
        classifier.fit(X, Y[1:])
    with pytest.raises(AdaptError, match="Did you mean max_steps"):
        classifier.set_params(max_step=3).fit(X, Y)
    run = adapt_hf.fit(FRAME, model=encoder, max_steps=1, calibrate=False)
    assert repr(run) == "Run(task='text', outputs=['billing', 'delivery', 'login'])"


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("Name it with --text-column, or use --task text.", 'Name it with text_column, or use task="text".'),
        ("Give --overwrite or --no-calibrate.", "Give overwrite=True or calibrate=False."),
        ("Give --holdout 0.2 or --eval DATA.", "Give holdout=0.2 or eval=DATA."),
        ("The model's '--odd cell' in a--b/--c. Give --task.", "The model's '--odd cell' in a--b/--c. Give task."),
        ("Run adapt-hf push m.v1 r --private. Or --seed 1.", "Run adapt-hf push m.v1 r --private. Or seed=1."),
    ],
)
def test_errors_name_keywords_but_on_the_command_line(written, shown, monkeypatch):
    assert str(AdaptError(written)) == written
    monkeypatch.setattr(AdaptError, "shows_flags", False)
    assert str(AdaptError(written)) == shown


def test_the_command_line_keeps_its_flags(cli, tickets, monkeypatch):
    monkeypatch.setattr(AdaptError, "shows_flags", False)
    assert "--no-geometry" in cli("inspect", tickets, "--no-geometry", "--model", "m").err
    assert not AdaptError.shows_flags


def test_a_pool_takes_the_forms_of_x(classifier):
    pool = [f"card {n}" for n in range(30)]
    for rows, form in [(X, [*pool, None]), (X, [{"text": t} for t in pool]), (np.c_[X, X], np.c_[pool, pool])]:
        assert classifier.fit(rows, Y, unlabelled=form).predictor_.record.settings["unlabelled_rows"] == 30


def test_y_may_not_have_a_label_that_is_renamed(classifier, tmp_path):
    """scikit-learn would score the new name against the old."""
    adapt_hf.fit(FRAME, tmp_path, **classifier.get_params(), rename_labels="login=account")
    for options in ({"rename_labels": "login=billing"}, {"model": tmp_path}):
        with pytest.raises(AdaptError, match="Rename them in y"):
            clone(classifier).set_params(**options).fit(X, Y)
    classifier.set_params(model=tmp_path, method="auto", rename_labels="account=user")
    assert classifier.fit(X, Y.replace("login", "user")).classes_.tolist() == ["billing", "delivery", "user"]
