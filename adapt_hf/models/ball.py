"""The closed forms that the heads need for the Poincaré ball of curvature -c, in plain torch.

They ship inside every checkpoint, so they cannot use geoopt; the tests hold them to it.
"""

from torch import Tensor

# In fp32 a point may come this close to the ball's boundary, as a share of its radius (geoopt's value).
BOUNDARY = 0.996
# The largest sqrt(c)|u| that `distances` tells apart. Its product of two sinh(2x) terms stays far below fp32's limit.
TANGENT_LIMIT = 8.0


def norm(x: Tensor) -> Tensor:
    """The norm of the last dimension, kept above zero so that it can divide and has a gradient at the origin."""
    return (x.square().sum(-1, keepdim=True) + 1e-12).sqrt()


def expmap0(u: Tensor, c: Tensor) -> Tensor:
    length = c.sqrt() * norm(u)
    return u * length.tanh().clamp(max=BOUNDARY) / length


def logmap0(x: Tensor, c: Tensor) -> Tensor:
    length = c.sqrt() * norm(x)
    return x * length.clamp(max=BOUNDARY).atanh() / length


def mobius_matvec(weight: Tensor, x: Tensor, c: Tensor) -> Tensor:
    return expmap0(logmap0(x, c) @ weight.T, c)


def distances(u: Tensor, v: Tensor, c: Tensor | None) -> Tensor:
    """The distance between exp0 of each of `u` (..., width) and each of `v` (n, width), as (..., n).

    The hyperbolic law of cosines takes one matrix product and never enters the ball. `c=None` gives its flat
    limit, 2|u - v|.
    """
    u_norm, v_norm = norm(u), norm(v).squeeze(-1)
    versine = (1 - (u / u_norm) @ (v / v_norm[:, None]).T).clamp(min=0)
    if c is None:
        return 2 * ((u_norm - v_norm).square() + 2 * u_norm * v_norm * versine + 1e-8).sqrt()
    root = c.sqrt()
    a, b = (root * u_norm).clamp(max=TANGENT_LIMIT), (root * v_norm).clamp(max=TANGENT_LIMIT)
    squared = (a - b).sinh().square() + (2 * a).sinh() * (2 * b).sinh() * versine / 2
    return 2 * (squared + 1e-8 * c).sqrt().asinh() / root
