import math

import pytest
import torch
from torch.distributions import Normal, kl_divergence
from torch.nn import functional as F

from adapt_hf.geometry.curvature import measure_geometry
from adapt_hf.models.losses import MULTI_LABEL, REGRESSION, SINGLE_LABEL, summed_loss
from tests import tiny

PROBLEMS = {
    SINGLE_LABEL: (3, torch.arange(12) % 3),
    MULTI_LABEL: (3, (torch.arange(36).view(12, 3) % 4 == 0).float()),
    REGRESSION: (1, torch.linspace(-1, 4, 12)),
}


def head_for(problem=SINGLE_LABEL, **settings):
    return tiny.model(num_labels=PROBLEMS[problem][0], problem_type=problem, **settings).head


def features(norm=5.0, seed=0):
    return norm * F.normalize(torch.randn(12, 16, generator=torch.Generator().manual_seed(seed)), dim=-1)


@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("head_type", ["prototype", "printed"])
@pytest.mark.parametrize("precision", ["fp32", "bf16 autocast", "bf16 weights"])
def test_loss_and_gradients_are_finite_at_any_norm_and_curvature(problem, head_type, precision):
    for c in (1e-4, 0.01, 1, 10):
        head = head_for(problem, head_type=head_type, curvature=c).train()
        head.to(torch.bfloat16 if precision == "bf16 weights" else torch.float32)
        for norm in (0, 1e-6, 1, 30, 1e4):
            inputs = features(norm).to(torch.float32 if precision == "fp32" else torch.bfloat16).requires_grad_()
            with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bf16 autocast"):
                logits, kl, *_ = head(inputs)
            loss = summed_loss(logits, PROBLEMS[problem][1], problem) + 1e-5 * kl.sum()
            gradients = torch.autograd.grad(loss, [inputs, *head.parameters()])
            assert logits.dtype == torch.float32
            assert all(value.isfinite().all() for value in (loss, *gradients)), (c, norm)


@pytest.mark.parametrize("problem", PROBLEMS)
def test_adapt_vib_becomes_vib_as_curvature_vanishes(problem):
    flat, nearly, curved = (head_for(problem, curvature=c).eval()(features()).logits for c in (0.0, 1e-8, 1.0))
    torch.testing.assert_close(nearly, flat, atol=1e-4, rtol=1e-4)
    assert (curved - flat).abs().max() > 0.05


def test_printed_head_cancels_its_curvature_until_the_edge_clips():
    flat, curved = (head_for(head_type="printed", curvature=c).double().train() for c in (0.0, 2.0))
    inside, outside = features(100).double(), features(1e6).double()
    torch.testing.assert_close(curved.encode(inside)[0], flat.encode(inside)[0])
    assert torch.autograd.grad(curved(inside).logits[:, 0].sum(), curved.log_curvature)[0].abs() < 1e-9
    assert curved(inside).at_edge.sum() == 0
    assert curved(outside).at_edge.all()
    assert curved.encode(outside)[0].norm() < flat.encode(outside)[0].norm() / 10


def test_printed_head_has_the_papers_sizes():
    head = head_for(head_type="printed", bottleneck_size=8)
    assert [head.mlp[0].weight.shape, head.mlp[2].weight.shape, head.to_mean.weight.shape] == [
        (14, 16),
        (12, 14),
        (8, 12),
    ]


def test_a_started_head_has_centred_unit_codes_and_prototypes_at_the_class_means():
    head, inputs, labels = head_for().eval(), features() + 7, PROBLEMS[SINGLE_LABEL][1]
    head.start_from(inputs, labels, measure_geometry)
    codes = head.encode(inputs)[0]
    assert codes.mean(0).norm() < 1e-5
    assert codes.norm(dim=-1).mean().item() == pytest.approx(1)
    torch.testing.assert_close(
        head.prototypes[:, 0], torch.stack([codes[labels == label].mean(0) for label in range(3)])
    )
    assert head.curvature().item() == pytest.approx(measure_geometry(inputs).curvature)


def test_a_narrow_bottleneck_starts_at_the_leading_directions():
    inputs = features(0.01)
    inputs[:, 9] = torch.linspace(-3, 3, 12)
    head = head_for(bottleneck_size=1).eval()
    head.start_from(inputs, PROBLEMS[SINGLE_LABEL][1], measure_geometry)
    assert F.normalize(head.to_mean, dim=-1)[0, 9].abs() > 0.99


@pytest.mark.parametrize("head_type", ["prototype", "linear"])
def test_regression_starts_at_the_scale_of_its_targets(head_type):
    head, prices = head_for(REGRESSION, head_type=head_type).eval(), 3e5 + 1e4 * features()[:, 0]
    head.start_from(features(), prices, measure_geometry)
    assert (head(features()).logits[:, 0] - prices).std() < 0.75 * prices.std()
    assert head(features()).logits.mean().item() == pytest.approx(prices.mean().item(), rel=0.01)


def test_kl_is_that_of_the_code_from_the_prior():
    head = head_for().train()
    mean, spread, _ = head.encode(features())
    expected = kl_divergence(Normal(mean, F.softplus(spread)), Normal(head.prior_mean, F.softplus(head.prior_spread)))
    torch.testing.assert_close(head(features()).kl, expected.sum(-1), rtol=1e-3, atol=1e-3)


def test_training_logits_give_the_samples_mean_probability():
    samples = torch.tensor([[[2.0, 0.0, -1.0]], [[-3.0, 1.0, 0.5]]])
    torch.testing.assert_close(head_for().average(samples).softmax(-1), samples.softmax(-1).mean(0))
    torch.testing.assert_close(head_for(MULTI_LABEL).average(samples).sigmoid(), samples.sigmoid().mean(0))


def test_only_training_draws_noise():
    head = head_for()
    assert not torch.equal(head.train()(features()).logits, head(features()).logits)
    assert torch.equal(head.eval()(features()).logits, head(features()).logits)


def test_loss_agrees_with_torchs_and_weighs_a_mixed_label_class_by_class():
    logits, weights = features()[:, :3], torch.tensor([0.5, 1.0, 3.0])
    labels, multi = torch.tensor([0, 1, 2, -100] * 3), PROBLEMS[MULTI_LABEL][1]
    expected = F.cross_entropy(logits, labels, weights, reduction="sum", label_smoothing=0.1)
    torch.testing.assert_close(summed_loss(logits, labels, SINGLE_LABEL, weights, 0.1), expected)
    torch.testing.assert_close(
        summed_loss(logits, multi, MULTI_LABEL), 12 * F.binary_cross_entropy_with_logits(logits, multi)
    )
    mixed = summed_loss(torch.zeros(1, 3), torch.tensor([[0.75, 0.0, 0.25]]), SINGLE_LABEL, weights)
    assert mixed.item() == pytest.approx((0.75 * 0.5 + 0.25 * 3) * math.log(3))
