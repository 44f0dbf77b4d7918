"""The arithmetic, on points whose topics are known."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score, silhouette_score

from adapt_hf.discovering.describing import keywords_of, names_of
from adapt_hf.labelling.choosing import unit
from adapt_hf.labelling.grouping import find_groups, silhouette
from adapt_hf.labelling.novelty import new_topics


def topics(sizes, seed):
    rng, truth = np.random.default_rng(seed), np.repeat(range(len(sizes)), sizes)
    return unit(rng.normal(size=(len(sizes), 48))[truth] + rng.normal(size=(len(truth), 48))), truth


@pytest.mark.parametrize("sizes", [[40, 40], [60, 30, 15, 15], [20] * 9])
def test_the_topics_and_their_number_are_found(sizes):
    vectors, truth = topics(sizes, 0)
    assert adjusted_rand_score(truth, find_groups(vectors)) > 0.95


@pytest.mark.parametrize(("rows", "count"), [(1, 1), (2, 2), (3, 1), (7, 7), (40, 1), (40, 13)])
def test_as_many_groups_are_made_as_were_asked_for(rows, count):
    assert set(find_groups(topics([rows], 1)[0], count)) == set(range(count))


def test_the_silhouette_is_scikit_learns():
    vectors, groups = topics([9, 5, 1, 12], 2)
    members = sparse.csr_array(np.eye(4)[groups])
    assert silhouette(vectors, members, groups) == pytest.approx(silhouette_score(vectors, groups, metric="cosine"))


def answers_for(truth, seed, familiar):
    """Topics from 4 on go to the first class with a probability near 1, and hardly any row is unfamiliar."""
    rng = np.random.default_rng(seed)
    for topic in truth:
        chance = 1 - rng.uniform(0, 0.01) if topic < 4 else 1 - rng.uniform(0.01, 0.03)
        scores = {str(one): chance if one == topic * (topic < 4) else (1 - chance) / 3 for one in range(4)}
        yield {"scores": scores} | ({"familiarity": rng.uniform(0.05, 1 if topic < 4 else 0.3)} if familiar else {})


@pytest.mark.parametrize("familiar", [True, False])
@pytest.mark.parametrize("seed", range(2))
def test_topics_that_hide_in_a_class_are_found_and_known_ones_raise_no_alarm(seed, familiar):
    vectors, truth = topics([30] * 4 + [25, 25], seed)
    answers = list(answers_for(truth, seed, familiar))
    assert adjusted_rand_score(truth.clip(3), new_topics(vectors, answers)) > 0.9
    assert set(new_topics(vectors, answers, 1)[120:]) == {0}
    assert set(new_topics(vectors[:120], answers[:120])) == {-1}


@pytest.mark.parametrize(
    ("texts", "wanted"),
    [
        (
            ["Where is my parcel?", "The parcel is lost", "Where is my refund?", "A refund, please"],
            ["parcel", "refund"],
        ),
        (["我的包裹在哪里", "包裹丢了", "请给我退款", "退款还没到"], ["包裹", "退款"]),
        (["荷物が届きません", "荷物はどこ", "パスワードを忘れました", "パスワードが違う"], ["荷物", "パスワード"]),
        (["พัสดุอยู่ไหน", "ไม่ได้รับพัสดุ", "ลืมรหัสผ่าน", "รหัสผ่านผิด"], ["พัสดุ", "รหัสผ่าน"]),
        (["मेरा पार्सल कहाँ", "पार्सल खो गया", "भुगतान नहीं हुआ", "दो बार भुगतान"], ["पार्सल", "भुगतान"]),
    ],
)
def test_keywords_in_scripts_with_and_without_spaces(texts, wanted):
    assert [own[0] for own in keywords_of(texts, np.array([0, 0, 1, 1]))] == wanted


def test_names_differ_and_can_be_listed():
    groups = [{"keywords": own} for own in (["card", "fee", "x"], ["card", "fee"], [], ["a"], ["b"], ["login"])]
    written = [None, None, None, '="Lost, late; gone"', "far too long " * 9, None]
    assert names_of(groups, written, ["Login"]) == [
        "card fee",
        "card fee 2",
        "group 3",
        "Lost late gone",
        "b",
        "login 6",
    ]
