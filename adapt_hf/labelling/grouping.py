"""Groups of like rows: Ward's clustering of vectors that were first averaged over a graph of nearest neighbours.

The settings were chosen on other intents than those that benchmarks/discover/ reports on.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, ward
from sklearn.decomposition import PCA
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize

SMOOTHING_NEIGHBOURS, DIMENSIONS = 8, 64
# The number of groups has the highest modularity on a wider graph, plus this share of the silhouette. Modularity alone
# splits a few large classes and joins many small ones.
MODULARITY_NEIGHBOURS, RESOLUTION, SILHOUETTE_WEIGHT = 12, 0.8, 0.25
MOST_GROUPS = 100


def neighbour_graph(vectors: np.ndarray, neighbours: int) -> Any:
    """Symmetric and sparse. Each row is also its own neighbour."""
    graph = kneighbors_graph(vectors, min(neighbours + 1, len(vectors)), include_self=True)
    return (graph + graph.T) / 2


def smoothed(vectors: np.ndarray, neighbours: int = SMOOTHING_NEIGHBOURS) -> np.ndarray:
    """Two steps of averaging take out much of what is only a row's wording."""
    walk = normalize(neighbour_graph(vectors, min(neighbours, len(vectors) // 8)), "l1")
    points = normalize(walk @ (walk @ vectors))
    return PCA(min(DIMENSIONS, *points.shape), random_state=0).fit_transform(points)


def find_groups(vectors: np.ndarray, count: int | None = None) -> np.ndarray:
    """Each row's group, counted from 0. The vectors have length 1."""
    if len(vectors) < 2 or not np.ptp(vectors, axis=0).any():
        return np.zeros(len(vectors), int)
    tree = ward(smoothed(vectors))
    counts = [count] if count else range(2, max(2, min(MOST_GROUPS, len(vectors) // 4)) + 1)
    graph = neighbour_graph(vectors, min(MODULARITY_NEIGHBOURS, len(vectors) // 4))

    def quality(groups: np.ndarray) -> float:
        members = sparse.csr_array((np.ones(len(groups), np.float32), (range(len(groups)), groups)))
        return modularity(graph, members) + SILHOUETTE_WEIGHT * silhouette(vectors, members, groups)

    # Cutting by the order of the merges gives exactly so many groups, even where some are equally far apart.
    tree[:, 2] = np.arange(1, len(vectors))
    return max((fcluster(tree, len(vectors) - one, "distance") - 1 for one in counts), key=quality)


def modularity(graph: Any, members: Any) -> float:
    shares = (members.T @ graph @ members).toarray() / graph.sum()
    return float(shares.trace() - RESOLUTION * np.square(shares.sum(0)).sum())


def silhouette(vectors: np.ndarray, members: Any, groups: np.ndarray) -> float:
    """By cosine distance, whose mean over a group follows from its sum. scikit-learn's compares every pair of rows."""
    sizes, own = members.sum(0), (range(len(groups)), groups)
    if len(sizes) < 2:
        return 0.0
    totals = sizes - vectors @ (members.T @ vectors).T
    within, between = totals[own] / (sizes[groups] - 1).clip(1), totals / sizes
    between[own] = np.inf
    nearest = between.min(1)
    return float(np.mean((sizes[groups] > 1) * (nearest - within) / np.maximum(within, nearest).clip(1e-9)))
