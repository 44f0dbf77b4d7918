"""What we report about a set of embeddings, since δ alone misleads."""

from typing import NamedTuple

from .curvature import estimate_curvature
from .hyperbolicity import Points, delta_hyperbolicity, noise_reference


class Geometry(NamedTuple):
    delta_rel: float
    delta_rel_std: float
    delta_rel_noise: float
    curvature: float


def measure_geometry(points: Points) -> Geometry:
    measured = delta_hyperbolicity(points)
    return Geometry(
        measured.delta_rel, measured.delta_rel_std, noise_reference(points).delta_rel, estimate_curvature(points)
    )
