"""Gromov's δ: how far a set of points is from being a tree."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ..errors import AdaptError

Points = Tensor | ArrayLike

_CELLS_AT_ONCE = 2**18


@dataclass(frozen=True)
class Hyperbolicity:
    """Means over the draws. A tree has 0.

    Attributes:
        delta: δ, in the points' own units.
        delta_rel: 2δ over the diameter, from 0 to 1.
        delta_rel_std: The standard deviation of `delta_rel` between draws.
    """

    delta: float
    delta_rel: float
    delta_rel_std: float


def delta_hyperbolicity(points: Points, sample_size: int = 200, draws: int = 10, seed: int = 0) -> Hyperbolicity:
    """Measure δ on the Euclidean distances between rows of `points`.

    Each draw takes up to `sample_size` rows and a base point at random, and finds their exact δ.
    """
    _check_sampling(sample_size, draws)
    matrix = as_matrix(points)
    generator = torch.Generator().manual_seed(seed)
    deltas, relative = [], []
    for _ in range(draws):
        sample = matrix[torch.randperm(len(matrix), generator=generator)[:sample_size]].double()
        sample = sample - sample[0]
        distances = torch.cdist(sample, sample).fill_diagonal_(0).numpy()
        delta, diameter = delta_from_distances(distances), float(distances.max())
        deltas.append(delta)
        relative.append(2 * delta / diameter if diameter else 0.0)
    return Hyperbolicity(float(np.mean(deltas)), float(np.mean(relative)), float(np.std(relative)))


def noise_reference(points: Points, sample_size: int = 200, draws: int = 10, seed: int = 0) -> Hyperbolicity:
    """The same measure on Gaussian noise with the covariance of `points`, corrected for their number.

    Noise in many dimensions has a low δ too, so only a value clearly below this one suggests a hierarchy.
    """
    _check_sampling(sample_size, draws)
    centred = as_matrix(points).double()
    centred = centred - centred.mean(0)
    count, width = centred.shape
    root = torch.linalg.qr(centred, mode="r").R / max(count - 1, 1) ** 0.5
    kept, size = _real_share(root, count), min(count, sample_size * draws)
    generator = torch.Generator().manual_seed(seed)
    shaped = torch.randn(size, len(root), generator=generator, dtype=torch.float64) @ root
    even = torch.randn(size, width, generator=generator, dtype=torch.float64) * root.norm() / width**0.5
    return delta_hyperbolicity(kept**0.5 * shaped + (1 - kept) ** 0.5 * even, sample_size, draws, seed)


def _real_share(root: Tensor, count: int) -> float:
    """How much of the covariance `root.T @ root` to keep, in a blend with an even one, to undo sampling error.

    Few points in many dimensions seem to favour some directions by chance, and noise that copied those would make
    plain noise look like a hierarchy. This is the unbiased estimate of tr(Σ²) for Gaussian points, over the observed.
    """
    freedom, width = count - 1, root.shape[1]
    trace, squares = float(root.square().sum()), float((root @ root.T).square().sum())
    observed = squares - trace**2 / width
    if freedom < 2 or observed <= 0:
        return 1.0
    real = freedom**2 / ((freedom - 1) * (freedom + 2)) * (squares - trace**2 / freedom) - trace**2 / width
    return min(max(real / observed, 0.0), 1.0) ** 0.5


def delta_from_distances(distances: np.ndarray) -> float:
    """The exact δ of a distance matrix, with its first point as the base.

    With G the Gromov products, a pair (i, j) gives max_k min(G_ik, G_jk) - G_ij. Two upper bounds rule out nearly
    every pair: the smaller of the two rows' maxima, then the same max-min product on G rounded up to one byte.
    """
    products = (distances[0, :, None] + distances[0] - distances) / 2
    # k = i never gives more than 0, but the diagonal is each row's maximum and would make the first bound useless.
    np.fill_diagonal(products, 0)
    highest = products.max(1)
    unit = highest.max() / 254
    if unit <= 0:
        return 0.0
    # Each row's own best k gives a value near the answer for the bounds to beat.
    guesses = np.minimum(products[products.argmax(1)], highest[:, None]) - products
    np.fill_diagonal(guesses, 0)
    delta = guesses.max()
    rounded = (products / unit + 1).astype(np.uint8)
    rows, columns = np.triu(np.minimum(highest[:, None], highest) - products > delta, 1).nonzero()
    step = max(_CELLS_AT_ONCE // len(products), 1)
    for start in range(0, len(rows), step):
        i, j = rows[start : start + step], columns[start : start + step]
        may_win = np.minimum(rounded[i], rounded[j]).max(1) * unit - products[i, j] > delta
        i, j = i[may_win], j[may_win]
        delta = (np.minimum(products[i], products[j]).max(1) - products[i, j]).max(initial=delta)
    return float(delta)


def as_matrix(points: Points) -> Tensor:
    """The points as a checked matrix on the CPU."""
    if isinstance(points, Tensor):
        matrix = points.detach().cpu()
    else:
        try:
            matrix = torch.from_numpy(np.array(points, dtype=np.float64))
        except (TypeError, ValueError) as error:
            raise AdaptError("The points must be rows of numbers, all of one length. Embed texts first.") from error
    if matrix.dim() != 2 or not matrix.numel():
        raise AdaptError(f"The points have shape {tuple(matrix.shape)}. Give a matrix with one row for each point.")
    broken = (~(matrix.amin(1).isfinite() & matrix.amax(1).isfinite())).nonzero()
    if len(broken):
        raise AdaptError(f"Row {int(broken[0])} of the points holds NaN or infinity. Give finite numbers only.")
    return matrix


def _check_sampling(sample_size: int, draws: int) -> None:
    if sample_size < 4:
        raise AdaptError(f"sample_size is {sample_size}, but δ compares four points. Use 4 or more.")
    if draws < 1:
        raise AdaptError(f"draws is {draws}. Use 1 or more.")
