import pytest
import torch
from torch.testing import assert_close

from adapt_hf.geometry import mobius
from adapt_hf.training.mixup import partners
from adapt_hf.training.mixup.partners import (
    draw_any,
    draw_eligible,
    eligible_by_distance,
    eligible_by_share,
    find_candidates,
)

LINE = torch.tensor([0.0, 1, 3, 7, 15, 31])[:, None]


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def sets(candidates, eligible):
    return [sorted(row[kept].tolist()) for row, kept in zip(candidates, eligible, strict=True)]


def test_partner_sets_by_share_epoch_by_epoch():
    candidates, (matrix,) = find_candidates(LINE, [0.0], True, seeded())
    epochs = [sets(candidates, eligible_by_share(matrix, matrix, 0.2, reach)) for reach in (0.1, 0.55, 1.0)]
    assert [epoch[0] for epoch in epochs] == [[2], [2, 3], [2, 3, 4, 5]]
    assert [epoch[3] for epoch in epochs] == [[1], [0, 1], [0, 1, 4, 5]]
    assert matrix[0].tolist() == pytest.approx([0, 2 / 30, 6 / 30, 14 / 30, 1], abs=1e-5)


def test_partner_sets_as_printed_epoch_by_epoch():
    candidates, (matrix,) = find_candidates(LINE, [0.0], False, seeded())
    assert matrix[0].tolist() == pytest.approx([1 / 31, 3 / 31, 7 / 31, 15 / 31, 1], abs=1e-5)
    epochs = [eligible_by_distance(matrix, matrix, 0.2, reach) for reach in (0.1, 0.5, 1.0)]
    # T = 0.2 lies beyond the first τ, so eq. 6 gives no row a partner then.
    assert [empty for _, empty in epochs] == [6, 1, 0]
    assert [sets(candidates, eligible)[0] for eligible, _ in epochs] == [[3], [3, 4], [3, 4, 5]]


def test_each_threshold_follows_its_own_distance():
    diversity, difficulty = torch.tensor([[0.0, 0.4, 0.7, 1]]), torch.tensor([[0.0, 1, 0.7, 0.4]])
    assert eligible_by_share(diversity, difficulty, 0.25, 0.3).tolist() == [[False, False, False, True]]
    assert eligible_by_distance(diversity, difficulty, 0.25, 0.8)[0].tolist() == [[False, False, True, True]]


def test_distances_are_on_the_ball_after_centring_and_scaling():
    features = 15 + 9 * torch.randn(12, 6, generator=seeded())
    candidates, (matrix,) = find_candidates(features, [0.7], False, seeded())
    centred = features - features.mean(0)
    points = mobius.exp0(centred / centred.norm(dim=-1).mean(), 0.7)
    expected = mobius.distance(points[:, None], points[candidates], 0.7)
    assert_close(matrix, expected / expected.max(), atol=1e-4, rtol=0)


@pytest.mark.parametrize("curvature", [0.0, 0.7])
def test_a_bland_row_is_the_nearest_of_all_only_by_plain_distance(curvature):
    features = torch.cat([torch.zeros(1, 64), torch.randn(40, 64, generator=seeded())])
    plain, relative = (find_candidates(features, [curvature], True, seeded(), on)[0][1:, 0] for on in (False, True))
    assert (plain == 0).sum() >= 38
    assert relative.bincount().max() <= 4


@pytest.mark.parametrize("by_row", [False, True])
@pytest.mark.parametrize("features", [torch.ones(2, 3), torch.ones(9, 3), torch.eye(4).repeat(3, 1), LINE])
def test_no_set_is_empty_and_no_row_is_its_own_partner(features, by_row):
    candidates, (matrix,) = find_candidates(features, [1.0], by_row, seeded())
    rows = range(len(features))
    assert candidates.sort().values.tolist() == [[other for other in rows if other != row] for row in rows]
    assert ((matrix >= 0) & (matrix <= 1)).all()
    for cut, reach in [(0, 1e-3), (0.99, 1e-3), (0.99, 1)]:
        assert eligible_by_share(matrix, matrix, cut, reach).any(1).all()
        assert eligible_by_distance(matrix, matrix, cut, reach)[0].any(1).all()


def test_many_rows_keep_few_candidates_spread_over_the_quantiles(monkeypatch):
    monkeypatch.setattr(partners, "MAX_PAIRS", 1000)
    monkeypatch.setattr(partners, "POOL_SIZE", 300)
    features = torch.randn(900, 4, generator=seeded())
    candidates, matrix = find_candidates(features, [0.0], True, seeded())
    assert matrix.shape == (1, 900, 32) and (candidates != torch.arange(900)[:, None]).all()
    quantiles = torch.cdist(features, features).argsort(1).argsort(1).gather(1, candidates.long()) / 900
    assert_close(quantiles.mean(0), torch.linspace(0, 1, 32), atol=0.02, rtol=0)


def test_draws_cover_what_is_eligible_and_nothing_else():
    eligible = torch.tensor([False, True, False, True]).expand(400, 4)
    assert draw_eligible(eligible, seeded()).bincount().tolist() == pytest.approx([0, 200, 0, 200], rel=0.15)
    drawn = torch.stack([draw_any(3, seeded(seed)) for seed in range(20)], 1)
    assert [row.unique().tolist() for row in drawn] == [[1, 2], [0, 2], [0, 1]]
