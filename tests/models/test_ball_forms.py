"""The plain-torch forms that ship in checkpoints, held to geoopt."""

import pytest
import torch

from adapt_hf.geometry import mobius
from adapt_hf.models import ball


def points(seed, rows, c):
    generator = torch.Generator().manual_seed(seed)
    directions = torch.randn(rows, 6, generator=generator, dtype=torch.float64)
    lengths = 2 * torch.rand(rows, 1, generator=generator, dtype=torch.float64) / max(c, 1) ** 0.5
    return directions / directions.norm(dim=-1, keepdim=True) * lengths


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("c", [1e-4, 0.4, 1, 10])
def test_closed_forms_agree_with_geoopt(seed, c):
    u, v, k = points(seed, 7, c), points(seed + 10, 4, c), torch.tensor(c, dtype=torch.float64)
    x, y, weight = mobius.exp0(u, k), mobius.exp0(v, k), points(seed, 5, 1) / 2
    close = {"rtol": 1e-5, "atol": 1e-6}
    torch.testing.assert_close(ball.expmap0(u, k), x, **close)
    torch.testing.assert_close(ball.logmap0(x, k), u, **close)
    torch.testing.assert_close(ball.mobius_matvec(weight, x, k), mobius.matvec(weight, x, k), **close)
    torch.testing.assert_close(ball.distances(u, v, k), mobius.distance(x[:, None], y, k), **close)


def test_known_distance_is_the_balls_and_not_the_spheres():
    half = torch.tensor([[0.5]]).atanh()
    assert ball.distances(torch.zeros(1, 1), half, torch.tensor(1.0)).item() == pytest.approx(1.0986, abs=1e-4)


def test_flat_distance_is_twice_the_euclidean():
    u, v = points(0, 7, 1), points(1, 4, 1)
    torch.testing.assert_close(ball.distances(u, v, None), 2 * torch.cdist(u, v))
