"""Operations on the Poincaré ball of curvature `-c`, over the last dimension of their tensors.

Results are in fp32 or better, because the ball's edge is too close to 1 for half precision.
"""

import warnings

import torch
from torch import Tensor

with warnings.catch_warnings():
    # geoopt compiles its functions with TorchScript, which warns once for each of them.
    warnings.simplefilter("ignore")
    from geoopt.manifolds.stereographic import math as ball

Curvature = float | Tensor


def _wide(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def _k(c: Curvature, x: Tensor) -> Tensor:
    """geoopt's signed curvature, in which a positive value is the sphere."""
    return -torch.as_tensor(c, dtype=torch.promote_types(x.dtype, torch.float32), device=x.device)


def exp0(u: Tensor, c: Curvature) -> Tensor:
    """Map tangent vectors at the origin into the ball. In fp32, norms above 3.1/√c all land on its edge."""
    k = _k(c, u)
    return ball.project(ball.expmap0(_wide(u), k=k), k=k)


def log0(x: Tensor, c: Curvature) -> Tensor:
    """Map points of the ball to tangent vectors at the origin."""
    return ball.logmap0(_wide(x), k=_k(c, x))


def add(x: Tensor, y: Tensor, c: Curvature) -> Tensor:
    """Möbius addition, x ⊕ y."""
    k = _k(c, x)
    return ball.project(ball.mobius_add(_wide(x), _wide(y), k=k), k=k)


def scale(r: float | Tensor, x: Tensor, c: Curvature) -> Tensor:
    """Möbius scalar multiplication, r ⊙ x."""
    k = _k(c, x)
    return ball.project(ball.mobius_scalar_mul(torch.as_tensor(r).to(k), _wide(x), k=k), k=k)


def matvec(weight: Tensor, x: Tensor, c: Curvature) -> Tensor:
    """The Möbius product of a matrix, shaped like `nn.Linear.weight`, with points of the ball."""
    k = _k(c, x)
    with torch.autocast(x.device.type, enabled=False):
        return ball.project(ball.mobius_matvec(weight.to(k), _wide(x), k=k), k=k)


def distance(x: Tensor, y: Tensor, c: Curvature) -> Tensor:
    """The length of the geodesic between points of the ball."""
    return ball.dist(_wide(x), _wide(y), k=_k(c, x))


def gyromidpoint(points: Tensor, c: Curvature, weights: Tensor | None = None) -> Tensor:
    """The weighted midpoint of points shaped `(..., n, width)`, with weights shaped `(..., n)`."""
    k = _k(c, points)
    weights = None if weights is None else weights.to(k)
    return ball.weighted_midpoint(_wide(points), k=k, weights=weights, reducedim=[points.dim() - 2])
