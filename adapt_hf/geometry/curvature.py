"""The curvature that suits a set of points."""

from contextlib import nullcontext
from typing import NamedTuple

from ..console import is_verbose, notice, without_notices
from .hyperbolicity import Points, as_matrix, delta_hyperbolicity, noise_reference

MAX_CURVATURE = 10.0
MIN_POINTS = 8
# δ_rel of the unit Poincaré disk, cut off 1e-5 from its edge.
_DISK_DELTA_REL = 0.144


def estimate_curvature(points: Points) -> float:
    """The `c` of a ball that is as tree-like as the rows of `points`: at most 10, and 1 when they are too few."""
    matrix = as_matrix(points)
    return curvature_from_delta(delta_hyperbolicity(matrix).delta_rel, len(matrix))


def curvature_from_delta(delta_rel: float, count: int = MIN_POINTS) -> float:
    """(0.144 / δ_rel)² of `count` points, bounded because it grows without limit as they approach a tree."""
    if count < MIN_POINTS:
        notice(f"Curvature needs at least {MIN_POINTS} points to be estimated, not {count}; using 1.")
        return 1.0
    if delta_rel * MAX_CURVATURE**0.5 < _DISK_DELTA_REL:
        notice(f"The points are almost a tree (δ_rel {delta_rel:.3f}); using the largest curvature, {MAX_CURVATURE:g}.")
        return MAX_CURVATURE
    return (_DISK_DELTA_REL / delta_rel) ** 2


class Geometry(NamedTuple):
    """What we report about a set of embeddings, since δ alone misleads."""

    delta_rel: float
    delta_rel_std: float
    delta_rel_noise: float
    curvature: float


def measure_geometry(points: Points) -> Geometry:
    matrix = as_matrix(points)
    measured = delta_hyperbolicity(matrix)
    curvature = curvature_from_delta(measured.delta_rel, len(matrix))
    return Geometry(measured.delta_rel, measured.delta_rel_std, noise_reference(matrix).delta_rel, curvature)


def quiet_geometry(points: Points) -> Geometry:
    """The same for training, which speaks of curvature only if verbose."""
    with nullcontext() if is_verbose() else without_notices():
        return measure_geometry(points)
