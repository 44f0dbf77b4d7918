"""Who passes, and what an answer counts for."""

import numpy as np
import pytest

from adapt_hf.runs.teaching.exam import combined, grade
from adapt_hf.runs.teaching.prompt import Prompt
from adapt_hf.runs.teaching.teachers import Examined, passing
from adapt_hf.scoring.judging import ACCURACY, MICRO_F1
from tests import tiny
from tests.teaching.conftest import PROMPT, examples

LABELS, ROWS = list(tiny.TOPICS), examples(tiny.rows(48))
TRUTH = ROWS.column("label")


def answers(names):
    return [name and PROMPT.prediction({}, {name: 1.0}) for name in names]


def graded(names, rows=ROWS):
    return grade(rows, answers(names), LABELS, ACCURACY)


def test_guesses_fail_and_a_good_teacher_passes():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        guesses = rng.choice(LABELS, len(ROWS))
        assert not graded(guesses).beats_chance
        assert graded(np.where(rng.random(len(ROWS)) < 0.8, TRUTH, guesses)).beats_chance


def test_always_the_commonest_class_fails_however_common_it_is():
    rows = ROWS.select([0] * 45 + [1, 2])
    assert (found := graded([TRUTH[0]] * 47, rows)).score > 0.95 and not found.beats_chance


def test_a_few_rows_can_be_passed_and_no_answer_is_wrong():
    assert graded(TRUTH[:3], ROWS.select(range(3))).beats_chance
    assert graded([None] * 12 + TRUTH[12:])[:3] == (0.75, 48, 12)


def verdict(name, exam, **own):
    (found,) = combined([{"scores": own}], [(answers([name]), exam)], LABELS, several=False)
    return found and found["label"]


def test_a_better_exam_overrules_more():
    own, weak = {"billing": 0.9, "delivery": 0.05, "login": 0.05}, graded(TRUTH[:24] + TRUTH[25:] + TRUTH[:1])
    assert [verdict("login", exam, **own) for exam in (graded(TRUTH), weak)] == ["login", "billing"]
    assert verdict(None, weak, **own) is None


def test_a_teacher_that_never_gives_a_class_does_not_take_it_from_our_model():
    exam = graded([name.replace("login", "billing") for name in TRUTH])
    assert verdict("billing", exam, billing=0.15, delivery=0.05, login=0.8) == "login"
    assert verdict("billing", exam, billing=0.15, delivery=0.8, login=0.05) == "billing"


def test_each_of_several_labels_is_weighed_by_itself():
    prompt = Prompt("multilabel", dict.fromkeys([*LABELS, "urgent"]))
    rows = examples([row | {"label": [row["label"], *["urgent"] * (n % 2)]} for n, row in enumerate(ROWS.rows)])
    given, labels = [prompt.prediction({}, {name: 1.0}) for name in TRUTH], list(prompt.classes)
    exam = grade(rows, given, labels, MICRO_F1)
    own = [{"scores": {"billing": 0.3, "delivery": 0.7, "login": 0.1, "urgent": 0.8}}]
    assert exam.beats_chance and exam.score == pytest.approx(0.8)
    assert combined(own, [(given[:1], exam)], labels, several=True)[0]["labels"] == ["billing", "urgent"]


def test_a_teacher_far_below_our_own_model_is_dropped(caplog):
    own = {"value": 0.9, "interval": [0.8, 0.95], "rows": 24, "trained_on": 24}
    exams = {"good": graded(TRUTH[:37] + [None] * 11), "poor": graded(TRUTH[:33] + [None] * 15), "new": None}
    teachers = [Examined(name, None, exam) for name, exam in exams.items()]
    assert [one.name for one in passing(teachers, ACCURACY, own, weighed=True)] == ["good", "new"]
    assert [one.name for one in passing(teachers, ACCURACY, own, weighed=False)] == ["new"]
    for said in ("own model: accuracy 90% on 24", "poor: accuracy 69% on 48", "answer for 15", "new is unchecked"):
        assert said in caplog.text
