"""Groups of rows that a trained model has no class for.

A new topic may get a neighbouring class with a probability near 1, so no single row gives it away. As a group it does:
its rows are neighbours of each other, and not of the rows that the model is surest of. The weights are a logistic
regression's, fitted on other intents than those that benchmarks/discover/ reports on.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import ward
from scipy.stats import rankdata
from sklearn.preprocessing import normalize

from ..console import notice
from ..data.cells import counted
from ..data.examples import Examples
from ..runs.predicting.summary import is_out_of_line
from ..runtime.abstaining import MIN_FAMILIARITY
from ..runtime.answers import Prediction
from .choosing import covering
from .grouping import SMOOTHING_NEIGHBOURS, find_groups, neighbour_graph, smoothed

# The seeds of a class are this share of the rows that it is given, or at least so many.
SEED_SHARE, FEWEST_SEEDS = 0.15, 3
RESTART, STEPS = 0.2, 10
REACH_WEIGHT, FAMILIARITY_WEIGHT, DOUBT_WEIGHT, BIAS = -2.3, -1.5, 0.7, -7.0
# A group is shown if its evidence passes the second sum, but only once some group passes the first, or once so many
# rows are unfamiliar that `predict` would say so.
ALARM, SHOWN = 60, 20
FEWEST_ROWS = 8
# The settings are for so many rows, and grow by this power of any more: a large class has corners far from its seeds.
USUAL_ROWS, GROWTH = 260, 0.75
# The rows that a model answers for a round of `suggest`. Unlike their vectors, answers are not cached.
ANSWERED_ROWS = 2_000


def new_topics(
    vectors: np.ndarray, answers: Sequence[Prediction], count: int | None = None, alarm: int = ALARM
) -> np.ndarray:
    """Each row's new group, counted from 0, or -1. Given a `count`, the new rows are divided into that many."""
    found = np.full(len(vectors), -1)
    if len(vectors) < FEWEST_ROWS or not np.ptp(vectors, axis=0).any():
        return found
    growth = max(1, len(vectors) / USUAL_ROWS) ** GROWTH
    neighbours = round(SMOOTHING_NEIGHBOURS * growth)
    tree, evidence = ward(smoothed(vectors, neighbours)), row_evidence(vectors, answers, neighbours)
    unfamiliar = sum(answer.get("familiarity", 1) < MIN_FAMILIARITY for answer in answers)
    is_alarming = is_out_of_line(unfamiliar, len(answers)) or best_subtrees(tree, evidence, alarm * growth)
    if not (is_alarming and (subtrees := best_subtrees(tree, evidence, SHOWN * growth))):
        return found
    rows = np.concatenate(subtrees)
    if count:
        found[rows] = find_groups(vectors[rows], min(count, len(rows)))
        return found
    # A subtree may hold two topics, or half of one. The whole pile's groups say which, where they are large enough.
    groups = find_groups(vectors)[rows]
    sizes = np.bincount(groups)
    large = np.flatnonzero(sizes >= min(FEWEST_ROWS, sizes.max()))
    nearest = (vectors[rows] @ normalize([vectors[rows][groups == one].mean(0) for one in large]).T).argmax(1)
    found[rows] = np.where(np.isin(groups, large), np.searchsorted(large, groups), nearest)
    return found


def with_new_topics(chosen: list[int], model: Any, pool: Examples, vectors: np.ndarray, known: np.ndarray) -> list[int]:
    """A round's rows, of which up to half now come from new topics. A false alarm only costs a few labels."""
    if model.task.reader.name not in ("text", "multilabel"):
        return chosen
    answered = np.random.default_rng(0).permutation(len(pool))[:ANSWERED_ROWS]
    new = answered[new_topics(vectors[answered], model.answer(pool.select(answered.tolist())), alarm=SHOWN) >= 0]
    if not (count := min(len(new), len(chosen) // 2)):
        return chosen
    notice(f"The round starts with {counted(count, 'row')} from groups that the model seems not to know.")
    return list(dict.fromkeys([*new[covering(vectors[new], known, count)].tolist(), *chosen]))[: len(chosen)]


def row_evidence(vectors: np.ndarray, answers: Sequence[Prediction], neighbours: int) -> np.ndarray:
    """About the log odds that each row is of no known class. `reach` is personalised PageRank from the seeds."""
    chances = np.array([list(answer["scores"].values()) for answer in answers])
    familiarity = np.array([answer.get("familiarity", 0.5) for answer in answers])
    classes, sureness = chances.argmax(1), rankdata(familiarity) + rankdata(chances.max(1))
    seeds = np.zeros(len(vectors))
    for own in (np.flatnonzero(classes == one) for one in set(classes)):
        seeds[own[np.argsort(-sureness[own], kind="stable")[: max(FEWEST_SEEDS, round(SEED_SHARE * len(own)))]]] = 1
    walk, reach = normalize(neighbour_graph(vectors, neighbours), "l1"), seeds
    for _ in range(STEPS):
        reach = RESTART * seeds + (1 - RESTART) * (walk @ reach)
    doubt = np.log(1.001 - chances.max(1))
    evidence = REACH_WEIGHT * np.log(reach + 0.01) + FAMILIARITY_WEIGHT * np.log(familiarity + 0.1)
    return evidence + DOUBT_WEIGHT * (doubt - np.median(doubt)) + BIAS


def best_subtrees(tree: np.ndarray, evidence: np.ndarray, cost: float) -> list[list[int]]:
    """The rows of those disjoint subtrees that have the most evidence in sum, when each has this `cost`."""
    nodes: dict[int, tuple[list[int], float, list[list[int]]]] = {row: ([row], 0, []) for row in range(len(evidence))}
    for node, (left, right) in enumerate(tree[:, :2].astype(int).tolist(), len(evidence)):
        one, other = nodes.pop(left), nodes.pop(right)
        rows, parts = one[0] + other[0], one[1] + other[1]
        whole = evidence[rows].sum() - cost if len(rows) >= FEWEST_ROWS else 0
        nodes[node] = (rows, whole, [rows]) if whole > parts else (rows, parts, one[2] + other[2])
    return nodes.popitem()[1][2]
