import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score, precision_recall_fscore_support

from adapt_hf.scoring.intervals import wilson_interval
from adapt_hf.scoring.scorecard import Scorecard, baselines_of

NAMES = ["a", "b", "c"]


def scores_of(truth, predicted, units=None):
    rows, predictions = [{"label": name} for name in truth], [{"label": name, "score": 0.8} for name in predicted]
    return Scorecard(NAMES).add(rows, predictions, units).scores()


def noisy(rng, count, right=0.7):
    truth = rng.choice(NAMES, count, p=[0.6, 0.3, 0.1])
    return truth.tolist(), np.where(rng.random(count) < right, truth, rng.choice(NAMES, count)).tolist()


def share_held(trials, truth):
    return {
        name: np.mean([one[f"{name}_interval"][0] <= truth[name] <= one[f"{name}_interval"][1] for one in trials])
        for name in truth
        if f"{name}_interval" in truth
    }


@pytest.mark.parametrize(("right", "total"), [(0, 5), (5, 5), (1, 1), (17, 40), (990, 1000)])
def test_accuracy_has_wilsons_interval(right, total):
    expected = stats.binomtest(right, total).proportion_ci(method="wilson")
    assert wilson_interval(right, total) == pytest.approx(expected)
    scores = scores_of("a" * total, "a" * right + "b" * (total - right))
    assert scores["accuracy_interval"] == scores["per_class"]["a"]["recall_interval"] == pytest.approx(expected)
    assert scores["per_class"]["c"]["f1_interval"] == [0, 1]


def test_scores_are_scikit_learns():
    truth, predicted = noisy(np.random.default_rng(0), 90)
    scores = scores_of(truth, predicted)
    ours = [[own[name] for own in scores["per_class"].values()] for name in ("precision", "recall", "f1", "support")]
    assert np.allclose(ours, precision_recall_fscore_support(truth, predicted))
    assert scores["macro_f1"] == pytest.approx(f1_score(truth, predicted, average="macro"))


def test_an_accuracy_comes_with_the_commonest_classes_and_with_those_never_predicted():
    scores = scores_of("bbbbbbbaac", "bbbbbbbbbc")
    assert baselines_of(scores) == {"majority_class": "b", "majority_baseline": 0.7, "never_predicted": ["a"]}
    assert scores_of("aab", "aab")["never_predicted"] == []  # no row had c
    rows = [{"label": own} for own in (["b", "a"], ["a", "b"], ["c"], [])]
    scores = Scorecard(NAMES).add(rows, [{"labels": ["a"], "scores": dict.fromkeys(NAMES, 0.5)}] * 4).scores()
    assert list(baselines_of(scores).values()) == [["a", "b"], 0.5, ["b", "c"]]
    rows = [{"label": name} for name in (None, None, None, "a", "a", "b")]
    answers = [{"label": name, "score": 0.5} for name in (None, None, "a", "a", "a", "a")]
    scores = Scorecard(NAMES, abstaining=True).add(rows, answers).scores()
    assert (scores["majority_baseline"], scores["answered_majority_baseline"]) == (2 / 6, 2 / 4)


def test_intervals_hold_the_true_scores():
    rng = np.random.default_rng(0)
    held = share_held([scores_of(*noisy(rng, 80)) for _ in range(150)], scores_of(*noisy(rng, 20_000)))
    assert set(held) == {"accuracy", "macro_f1"} and all(0.9 < share < 0.995 for share in held.values())


def test_intervals_hold_the_true_scores_of_a_regression():
    def drawn(count):
        truth = rng.normal(size=count)
        predictions = [{"value": value} for value in truth + rng.normal(size=count)]
        return Scorecard().add([{"label": value} for value in truth], predictions).scores()

    rng = np.random.default_rng(0)
    held = share_held([drawn(50) for _ in range(150)], drawn(20_000))
    assert set(held) == {"pearson", "spearman", "mse", "mae"} and all(0.9 < share < 0.995 for share in held.values())


def test_groups_that_share_their_luck_count_as_one_row_each():
    truth, predicted = "a" * 200, "a" * 150 + "b" * 50
    low, high = scores_of(truth, predicted, [range(start, start + 10) for start in range(0, 200, 10)])[
        "accuracy_interval"
    ]
    assert [low, high] == pytest.approx(wilson_interval(15, 20), abs=0.02)


def test_labels_are_judged_as_given_whatever_their_probabilities():
    prediction = {"labels": ["a"], "scores": {"a": 0.3, "b": 0.6}}
    scores = Scorecard(["a", "b"]).add([{"label": ["a"]}], [prediction]).scores()
    assert (scores["micro_f1"], scores["ece"]) == pytest.approx((1, 0.65))
