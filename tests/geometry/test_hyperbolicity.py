import subprocess
import sys

import numpy as np
import pytest
import torch

from adapt_hf.errors import AdaptError
from adapt_hf.geometry.curvature import curvature_from_delta, estimate_curvature
from adapt_hf.geometry.hyperbolicity import delta_from_distances, delta_hyperbolicity, noise_reference


def cloud(rows, width, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, width))


def cubic_delta(distances):
    products = (distances[0, :, None] + distances[0] - distances) / 2
    return float((torch.minimum(products[:, :, None], products[None]).amax(1) - products).max())


def test_the_unit_square_has_its_known_delta():
    result = delta_hyperbolicity([[0, 0], [0, 1], [1, 0], [1, 1]])
    assert (result.delta, result.delta_rel, result.delta_rel_std) == pytest.approx((0.4142, 0.5858, 0), abs=1e-4)


def test_a_tree_has_delta_zero():
    # Rows mark the edges on the path from the root, so the L1 distance is the distance in the tree.
    rng = np.random.default_rng(0)
    paths = torch.zeros(60, 60, dtype=torch.float64)
    for node in range(1, 60):
        paths[node] = paths[rng.integers(node)]
        paths[node, node] = rng.integers(1, 9)
    paths = paths.roll(7, 0)
    assert delta_from_distances(torch.cdist(paths, paths, p=1).numpy()) == 0


@pytest.mark.parametrize("seed", range(40))
def test_pruning_gives_the_value_of_the_cubic_form(seed):
    rng = np.random.default_rng(seed)
    points = torch.tensor(cloud(rng.integers(1, 130), rng.choice([1, 2, 5, 100]), seed))
    if seed % 3 == 0:
        points = points.round()
    distances = torch.cdist(points, points, compute_mode="donot_use_mm_for_euclid_dist")
    assert delta_from_distances(distances.numpy()) == pytest.approx(cubic_delta(distances), abs=1e-12)


def test_delta_rel_ignores_scale_and_shift():
    points = cloud(60, 8)
    plain, moved = delta_hyperbolicity(points), delta_hyperbolicity(points * 1e-3 + 1e3)
    assert moved.delta_rel == pytest.approx(plain.delta_rel, rel=1e-6)
    assert moved.delta == pytest.approx(plain.delta * 1e-3, rel=1e-6)


def test_the_base_point_is_drawn_by_the_seed():
    points = cloud(30, 4)
    assert delta_hyperbolicity(points).delta_rel_std > 0.01
    assert delta_hyperbolicity(points, seed=1) == delta_hyperbolicity(points, seed=1) != delta_hyperbolicity(points)


def test_tensors_arrays_and_lists_agree():
    tensor = torch.tensor(cloud(20, 4)).bfloat16().requires_grad_()
    values = tensor.tolist()
    assert delta_hyperbolicity(tensor) == delta_hyperbolicity(values) == delta_hyperbolicity(np.array(values))


def test_global_random_state_is_untouched():
    before = torch.get_rng_state(), np.random.get_state()[1].copy()
    estimate_curvature(cloud(20, 4))
    noise_reference(cloud(20, 4))
    assert torch.equal(before[0], torch.get_rng_state())
    assert np.array_equal(before[1], np.random.get_state()[1])


def test_the_noise_reference_matches_noise_and_exposes_a_star():
    noise = cloud(300, 6) * [5, 3, 1, 1, 1, 1]
    assert noise_reference(noise, 80).delta == pytest.approx(delta_hyperbolicity(noise, 80).delta, rel=0.15)
    star = np.eye(6)[np.arange(300) % 6] * np.linspace(0, 1, 300)[:, None] ** 3
    assert delta_hyperbolicity(star, 80).delta_rel < 0.8 * noise_reference(star, 80).delta_rel


@pytest.mark.parametrize("rows", [40, 150])
@pytest.mark.parametrize("decay", [0, 0.3, 0.5])
def test_few_rows_of_wide_noise_do_not_look_like_a_hierarchy(rows, decay):
    clouds = [cloud(rows, 384, seed) * np.arange(1, 385) ** -float(decay) for seed in range(4)]
    real = np.mean([delta_hyperbolicity(points).delta_rel for points in clouds])
    reference = np.mean([noise_reference(points, seed=seed).delta_rel for seed, points in enumerate(clouds)])
    assert reference == pytest.approx(real, abs=0.025)


@pytest.mark.parametrize("points", [[[1.0, 2.0]], [[0.0, 1.0], [1.0, 0.0]], np.ones((9, 3)), np.arange(9.0)[:, None]])
def test_the_noise_reference_of_a_point_or_a_line_is_zero(points):
    assert noise_reference(points).delta_rel == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("points", "options", "cause"),
    [
        ([], {}, "shape"),
        ([1.0, 2.0], {}, "shape"),
        ([[1.0], [1.0, 2.0]], {}, "one length"),
        (["a text"], {}, "Embed texts"),
        ([[0.0], [float("nan")]], {}, "Row 1"),
        ([[0.0]], {"sample_size": 3}, "sample_size"),
        ([[0.0]], {"draws": 0}, "draws"),
    ],
)
@pytest.mark.parametrize("measure", [delta_hyperbolicity, noise_reference])
def test_bad_input_is_named(measure, points, options, cause):
    with pytest.raises(AdaptError, match=cause):
        measure(points, **options)


def test_curvature_follows_the_formula(caplog):
    assert curvature_from_delta(0.144) == pytest.approx(1)
    assert curvature_from_delta(0.288) == pytest.approx(0.25)
    points = cloud(40, 16)
    assert estimate_curvature(points) == pytest.approx((0.144 / delta_hyperbolicity(points).delta_rel) ** 2)
    assert not caplog.text


@pytest.mark.parametrize("points", [np.arange(20.0)[:, None], np.ones((20, 3))], ids=["line", "identical"])
def test_curvature_is_bounded_with_a_notice(points, caplog):
    assert estimate_curvature(points) == 10
    assert "largest curvature" in caplog.text


def test_too_few_points_give_curvature_one_with_a_notice(caplog):
    assert estimate_curvature(cloud(3, 4)) == 1
    assert "at least 8 points" in caplog.text


def test_geoopt_is_imported_late_and_quietly():
    script = (
        "import sys, warnings, adapt_hf.geometry.curvature\n"
        "assert 'geoopt' not in sys.modules\n"
        "with warnings.catch_warnings(record=True) as seen:\n"
        "    warnings.simplefilter('always')\n"
        "    import adapt_hf.geometry.mobius\n"
        "assert not seen, seen"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
