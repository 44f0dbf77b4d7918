"""The arithmetic of a round, on vectors: a quick model of the labels, its doubts, and rows that cover those."""

import heapq

import numpy as np

# The settings come from development rows; benchmarks/labelling/ says how.
RIDGE = 1.0
DOUBTFUL_FOR_EACH = 8


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)


def ridge_scores(known: np.ndarray, targets: np.ndarray, others: np.ndarray) -> np.ndarray:
    """What a linear fit of the known rows' targets gives for the others."""
    centre, mean = known.mean(0), targets.mean(0)
    known = known - centre
    weights = np.linalg.solve(known.T @ known + RIDGE * np.eye(len(centre)), known.T @ (targets - mean))
    return others @ weights.astype(others.dtype) - centre @ weights + mean


def margins(scores: np.ndarray, several: bool) -> np.ndarray:
    """How far each row is from another answer."""
    if several:
        return np.abs(scores - 0.5).min(1)
    second, best = np.partition(scores, -2, axis=1)[:, -2:].T
    return best - second


def choose(pool: np.ndarray, known: np.ndarray, sureness: np.ndarray | None, count: int) -> list[int]:
    """Rows that are typical of the pool or, given each row's `sureness`, of its doubtful part."""
    among = np.arange(len(pool)) if sureness is None else sureness.argsort(kind="stable")[: DOUBTFUL_FOR_EACH * count]
    return among[covering(pool[among], known, count)].tolist()


def covering(rows: np.ndarray, known: np.ndarray, count: int) -> list[int]:
    """Greedy facility location: each pick brings the rows, in sum, the most nearer to a picked or a known one."""
    likeness = rows @ rows.T
    covered = (rows @ known.T).max(1, initial=0)
    # A row's gain only shrinks, so one that is still the best when worked out again is the best of all.
    gains = [(-np.inf, index) for index in range(len(rows))]
    chosen: list[int] = []
    while len(chosen) < count:
        _, index = heapq.heappop(gains)
        entry = (-float((likeness[index] - covered).clip(0).sum()), index)
        if gains and entry > gains[0]:
            heapq.heappush(gains, entry)
        else:
            chosen.append(index)
            covered = np.maximum(covered, likeness[index])
    return chosen
