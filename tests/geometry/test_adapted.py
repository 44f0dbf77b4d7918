import copy
import runpy
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from adapt_hf import AdaptError, adapt, estimate_curvature
from adapt_hf.geometry import mobius

NETWORKS = {
    "mlp": (lambda: nn.Sequential(nn.Linear(6, 8), nn.Tanh(), nn.Linear(8, 3)), (12, 6)),
    "sequence": (lambda: nn.Sequential(nn.Conv1d(4, 5, 3), nn.AdaptiveAvgPool1d(1)), (12, 4, 9)),
    "image": (lambda: nn.Sequential(nn.Conv2d(2, 4, 3), nn.ReLU(True), nn.AvgPool2d(2, padding=1)), (12, 2, 6, 6)),
    "pooling alone": (lambda: nn.AdaptiveAvgPool3d(2), (12, 3, 2, 4, 4)),
    "attention": (lambda: nn.TransformerEncoderLayer(8, 2, 16, dropout=0, batch_first=True).eval(), (4, 5, 8)),
}


@pytest.fixture(params=NETWORKS)
def case(request):
    build, shape = NETWORKS[request.param]
    torch.manual_seed(0)
    return build(), torch.randn(shape)


def mlp():
    torch.manual_seed(0)
    return NETWORKS["mlp"][0]()


@pytest.mark.parametrize("c", [0, 1e-8])
@pytest.mark.parametrize("size", [1, 100])
def test_the_flat_limit_is_the_original(case, c, size):
    network, inputs = case
    assert_close(adapt(network, "*", curvature=c)(inputs * size), network(inputs * size), atol=1e-5 * size, rtol=1e-4)


def test_curvature_changes_the_output_and_gets_a_gradient(case):
    network, inputs = case
    before = network(inputs)
    adapted = adapt(network, "*", curvature=1)
    output = adapted(inputs)
    (output * torch.randn_like(output)).sum().backward()
    assert (output - before).abs().max() > 1e-2
    assert adapted.curvature.grad.abs() > 1e-4
    assert torch.equal(network(inputs), before) and not hasattr(network, "curvature")


def test_the_state_dict_round_trips(case):
    network, inputs = case
    adapted, fresh = adapt(network, "*"), adapt(network, "*")
    optimizer = torch.optim.SGD(adapted.parameters(), lr=0.01)
    adapted(inputs).square().mean().backward()
    optimizer.step()
    fresh.load_state_dict(adapted.state_dict())
    assert torch.equal(fresh(3 * inputs[:2]), adapted(3 * inputs[:2]))
    assert network.state_dict().keys() < adapted.state_dict().keys()


def test_a_bias_is_added_and_a_window_pooled_on_the_ball():
    torch.manual_seed(0)
    layer, inputs = nn.Linear(6, 4), torch.randn(5, 6)
    scale = layer(inputs).norm(dim=-1).mean()
    point = mobius.add(mobius.exp0(inputs @ layer.weight.T / scale, 0.7), mobius.exp0(layer.bias / scale, 0.7), 0.7)
    assert_close(adapt(layer, layer, 0.7)(inputs), scale * mobius.log0(point, 0.7))
    scale = inputs.norm(dim=-1).mean()
    middle = mobius.gyromidpoint(mobius.exp0(inputs / scale, 0.7), 0.7)
    assert_close(adapt(nn.AdaptiveAvgPool1d(1), "", 0.7)(inputs.T)[:, 0], scale * mobius.log0(middle, 0.7))


def test_one_curvature_starts_from_the_first_batch_only():
    adapted, inputs = adapt(mlp(), ["0", "2"]), torch.randn(40, 6)
    first = adapted(inputs)
    adapted(5 * torch.rand(20, 6))
    assert adapted.curvature.item() == pytest.approx(estimate_curvature(inputs))
    assert_close(adapted(inputs[:1]), first[:1])
    assert len(list(adapted.parameters())) == len(list(mlp().parameters())) + 1


def test_targets_may_be_names_patterns_classes_or_modules():
    network, inputs = mlp(), torch.randn(9, 6)
    expected = adapt(network, ["2", "0"], 1)(inputs)
    for targets in ("[02]", nn.Linear, network, [network[0], "2", "0"]):
        assert torch.equal(adapt(network, targets, 1)(inputs), expected)
    assert not torch.equal(adapt(network, "0", 1)(inputs), expected)


def test_a_copy_has_its_own_curvature():
    adapted, inputs = adapt(mlp(), "*", 1), torch.randn(9, 6)
    twin = copy.deepcopy(adapted)
    twin(inputs).sum().backward()
    assert twin.curvature.grad is not None and adapted.curvature.grad is None


def test_a_curvature_stepped_below_zero_can_come_back():
    adapted = adapt(mlp(), "*", 1)
    adapted.curvature.data.fill_(-0.2)
    adapted(torch.randn(9, 6)).sum().backward()
    assert adapted.curvature > 0 and adapted.curvature.grad.isfinite() and adapted.curvature.grad != 0


@pytest.mark.parametrize("size", [0, 1e4])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_extreme_inputs_stay_finite(case, size, dtype):
    network, inputs = case
    adapted = adapt(network, "*", 10).to(dtype)
    adapted(inputs.to(dtype))
    output = adapted((inputs * size).to(dtype))
    output.sum().backward()
    assert output.dtype == dtype and output.isfinite().all() and adapted.curvature.grad.isfinite()


def test_layers_left_euclidean_are_named(caplog):
    adapt(nn.Sequential(nn.Linear(3, 3), nn.LayerNorm(3), nn.Linear(3, 3, bias=False)), "*")
    assert "1, 2 stay Euclidean" in caplog.text


@pytest.mark.parametrize(
    ("targets", "c", "cause"),
    [
        ("head", None, "'head' matches no submodule.*0, 2"),
        ("1", None, "holds no layer"),
        ([], None, "no targets"),
        ("0", -1, "curvature is -1"),
    ],
)
def test_what_cannot_work_is_refused(targets, c, cause):
    with pytest.raises(AdaptError, match=cause):
        adapt(mlp(), targets, c)


def test_adapting_twice_is_refused():
    with pytest.raises(AdaptError, match="already has a curvature"):
        adapt(adapt(mlp(), "0"), "2")


def test_the_example_trains(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "adapt_any_model.py"), run_name="__main__")
    start, _, adapted, end = (line.split(": ")[1] for line in capsys.readouterr().out.splitlines())
    assert float(adapted.split("%")[0]) > 85 and start != end
