import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from adapt_hf.comparing import bootstrap
from adapt_hf.comparing.bootstrap import Interval, Tallies, interval, wilcoxon


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(bootstrap, "RESAMPLES", 200)
    monkeypatch.setattr(bootstrap, "SEED_DRAWS", 1000)


def simulate(rng, skills, seeds=5, rows=150, seed_luck=0.25, row_luck=0.7, held_out=False):
    """Each method's runs. Rows differ in difficulty and in which method they favour, and each run has its own luck."""
    pool = 5 * rows if held_out else rows
    difficulty, favour = rng.normal(0, 1.5, pool), rng.normal(0, row_luck, (len(skills), pool))
    scored = [np.sort(rng.choice(pool, rows, replace=False)) for _ in range(seeds)]

    def run(method, at):
        odds = 1 + skills[method] + rng.normal(0, seed_luck) + (favour[method] - difficulty)[at]
        return Tallies((rng.random(rows) < expit(odds)).tolist(), rows=at.tolist() if held_out else None)

    return [[run(method, at) for at in scored] for method in range(len(skills))]


@pytest.mark.parametrize(
    "world",
    [
        {},
        {"seeds": 3, "seed_luck": 0.8, "row_luck": 0},
        {"seeds": 10, "seed_luck": 0, "row_luck": 3},
        {"held_out": True, "rows": 40},
    ],
    ids=["usual", "seeds matter", "rows matter", "held out"],
)
def test_equal_methods_are_rarely_called_different(quick, world):
    rng = np.random.default_rng(0)
    called = [interval(*simulate(rng, [0, 0], **world)).side_of(0) != 0 for _ in range(200)]
    assert np.mean(called) <= 0.07


def test_the_risk_holds_for_all_methods_together(quick):
    rng = np.random.default_rng(1)
    called = {1: 0, 6: 0}
    for _ in range(100):
        baseline, *others = simulate(rng, [0] * 7, seed_luck=0, row_luck=5, seeds=8, rows=80)
        for comparisons in called:
            called[comparisons] += any(interval(own, baseline, comparisons).side_of(0) for own in others)
    assert called[6] <= 8 < called[1]


@pytest.mark.parametrize("skill", [1.0, -1.0])
def test_a_real_gap_is_found(quick, skill):
    rng = np.random.default_rng(2)
    sides = [interval(*simulate(rng, [skill, 0], rows=300, seed_luck=0.15), 3).side_of(0) for _ in range(50)]
    assert sides.count(np.sign(skill)) >= 40
    assert -np.sign(skill) not in sides


def test_without_luck_in_the_rows_it_is_the_t_interval():
    values = [0.61, 0.72, 0.66, 0.70]
    expected = stats.t.interval(0.95, 3, np.mean(values), stats.sem(values))
    assert interval([Tallies([value]) for value in values])[1:] == pytest.approx(expected, abs=1e-3)


def test_without_luck_in_the_seeds_it_is_the_binomial_interval():
    run = Tallies([1] * 300 + [0] * 100)
    assert interval([run] * 5)[1:] == pytest.approx(np.divide(stats.binom.interval(0.95, 400, 0.75), 400), abs=0.006)


def test_a_row_that_several_seeds_hold_out_counts_once():
    earned = [1, 0] * 20
    same = interval([Tallies(earned, rows=list(range(40)))] * 4)
    apart = interval([Tallies(earned, rows=list(range(start, start + 40))) for start in range(0, 160, 40)])
    assert same.high - same.low == pytest.approx(2 * (apart.high - apart.low), rel=0.15)


def test_a_score_is_a_ratio_of_sums_and_not_a_mean_of_ratios():
    assert Tallies([2, 0, 0], [2, 8, 0]).score == 0.2
    assert Tallies([0], [0]).score == 0


def test_identical_runs_tie_and_one_seed_has_no_bounds():
    runs = simulate(np.random.default_rng(3), [0], seeds=7)[0]
    assert interval(runs, runs) == (0, 0, 0)
    assert wilcoxon(runs, runs) == 1
    assert interval([Tallies([1, 1])], [Tallies([0, 0])]) == Interval(1.0)


def test_wilcoxon_needs_six_seeds():
    wins, others = [Tallies([0.5 + seed / 100]) for seed in range(1, 7)], [Tallies([0.5])] * 6
    assert wilcoxon(wins, others) == pytest.approx(2 / 2**6)
    assert wilcoxon(wins[:5], others[:5]) is None
