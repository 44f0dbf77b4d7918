"""What we report about a set of embeddings, since δ alone misleads."""

from typing import NamedTuple

from .curvature import curvature_from_delta
from .hyperbolicity import Points, as_matrix, delta_hyperbolicity, noise_reference


class Geometry(NamedTuple):
    delta_rel: float
    delta_rel_std: float
    delta_rel_noise: float
    curvature: float


def measure_geometry(points: Points) -> Geometry:
    matrix = as_matrix(points)
    measured = delta_hyperbolicity(matrix)
    curvature = curvature_from_delta(measured.delta_rel, len(matrix))
    return Geometry(measured.delta_rel, measured.delta_rel_std, noise_reference(matrix).delta_rel, curvature)
