import pytest
import torch
from torch.testing import assert_close

from adapt_hf.geometry import mobius


@pytest.fixture(params=[1e-4, 0.3, 1.0, 10.0])
def c(request):
    return request.param


def vectors(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64) * 0.15


def test_known_values_are_those_of_the_ball_and_not_the_sphere():
    assert float(mobius.distance(torch.zeros(1), torch.tensor([0.5]), 1.0)) == pytest.approx(1.0986, abs=1e-4)
    total = mobius.add(torch.tensor([0.3, 0]), torch.tensor([0, 0.4]), 1.0)
    assert total.tolist() == pytest.approx([0.3431, 0.3588], abs=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_identities(c, seed):
    u, v = vectors(2, 7, 5, seed=seed)
    x, y = mobius.exp0(u, c), mobius.exp0(v, c)
    assert_close(mobius.log0(x, c), u)
    assert_close(mobius.add(-x, mobius.add(x, y, c), c), y)
    assert_close(mobius.scale(2, x, c), mobius.add(x, x, c))
    assert_close(mobius.distance(torch.zeros_like(x), x, c), 2 * u.norm(dim=-1))


def test_a_bare_matrix_product_cancels_the_curvature(c):
    u, weight = vectors(7, 5), vectors(3, 5, seed=1)
    assert_close(mobius.log0(mobius.matvec(weight, mobius.exp0(u, c), c), c), u @ weight.T)


def test_the_gyromidpoint_halves_the_geodesic_and_obeys_weights(c):
    points = mobius.exp0(vectors(4, 2, 5), c)
    x, y = points.unbind(1)
    middle = mobius.gyromidpoint(points, c)
    assert_close(mobius.distance(x, middle, c), mobius.distance(x, y, c) / 2)
    assert_close(mobius.distance(y, middle, c), mobius.distance(x, y, c) / 2)
    assert_close(mobius.gyromidpoint(points, c, torch.tensor([0.0, 3.0]).expand(4, 2)), y)


def test_the_flat_limit_is_euclidean():
    points = vectors(6, 5)
    assert_close(mobius.add(points[0], points[1], 1e-12), points[0] + points[1])
    assert_close(mobius.gyromidpoint(points, 1e-12), points.mean(0))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("norm", [0, 1, 1e4])
def test_values_and_gradients_are_finite_at_the_origin_and_the_edge(c, dtype, norm):
    u = (vectors(3, 5) * norm).to(dtype).requires_grad_()
    curvature = torch.tensor(c, requires_grad=True)
    x = mobius.exp0(u, curvature)
    result = mobius.log0(mobius.add(x, mobius.gyromidpoint(x, curvature), curvature), curvature)
    result.sum().backward()
    assert all(value.isfinite().all() for value in (result, u.grad, curvature.grad))
