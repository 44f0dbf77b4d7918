from benchmarks.mixups.__main__ import rows_of
from benchmarks.mixups.studies import Study
from benchmarks.texts.suites import mislabelled
from tests import tiny


def test_wrong_labels_are_really_wrong():
    rows = tiny.rows(30)
    changed, wrong = mislabelled(rows, 6, seed=0)
    assert {index for index, row in enumerate(rows) if row != changed[index]} == wrong
    assert len(wrong) == 6


def test_the_mean_weighs_sets_equally_on_the_seeds_that_all_have():
    study = Study(["small", "large"], "finetune", ["ciaug"], seeds=3)

    def runs(name, setting, right, wrong, seeds):
        figures = {"tallies": {"earned": [1] * right + [0] * wrong}, "ece": 0.1}
        return [study.key(name, setting, seed) | figures for seed in range(seeds)]

    saved = runs("small", "finetune", 5, 5, 3) + runs("small", "ciaug", 9, 1, 3)
    saved += runs("large", "finetune", 70, 30, 3) + runs("large", "ciaug", 70, 30, 2)
    assert [(row[0], *row[2:4]) for row in rows_of(study, saved)] == [
        ("small", 3, "50.0 / 90.0"),
        ("large", 2, "70.0 / 70.0"),
        ("mean", 2, "60.0 / 80.0"),
    ]
