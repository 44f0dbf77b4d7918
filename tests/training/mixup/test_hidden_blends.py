import pytest
import torch
from torch import nn
from torch.testing import assert_close

from adapt_hf import AdaptError
from adapt_hf.geometry import mobius
from adapt_hf.models.losses import MULTI_LABEL, REGRESSION, SINGLE_LABEL, summed_loss
from adapt_hf.training.mixup.hidden import mixed_forward, mobius_blend
from adapt_hf.training.mixup.layers import Site, default_depths, find_layers
from adapt_hf.training.mixup.targets import entropy, mix_targets
from tests import tiny
from tests.training.mixup.runs import stock


class Echo(nn.Module):
    """Its hidden states are its token ids. It returns them with the mask that the upper layers were given."""

    def __init__(self):
        super().__init__()
        self.layer, self.base_model = nn.Identity(), nn.Identity()

    def forward(self, input_ids, attention_mask):
        return self.layer(input_ids[..., None].float()).squeeze(-1), attention_mask


def echo(ids, weights, tags=None):
    model, ids = Echo(), torch.tensor(ids)
    inputs = {"input_ids": ids, "attention_mask": (ids != 0).long()}
    return mixed_forward(model, model, Site(model.layer), inputs, torch.tensor(weights), tags)


def test_the_blended_state_and_mask():
    states, mask = echo([[4, 12, 0, 0], [20, 40, 80, 0], [8, 8, 8, 8], [2, 6, 0, 0]], [0.25, 0.5])
    assert mask.tolist() == [[1, 1, 1, 0], [1, 1, 1, 1]]
    # Where the shorter row has ended, its mean (8, then 4) stands in for it.
    assert (states * mask).tolist() == [[8, 19, 26, 0], [5, 7, 6, 6]]


def test_left_padding_blends_too_and_masks_with_holes_are_refused():
    states, mask = echo([[0, 4, 12], [20, 40, 80]], [0.25])
    assert (states.tolist(), mask.tolist()) == ([[11, 13, 29]], [[1, 1, 1]])
    with pytest.raises(AdaptError, match="padding is on one side"):
        echo([[0, 4, 12], [20, 40, 0]], [0.25])


def test_tags_and_states_are_mixed_position_by_position():
    tags = torch.tensor([[-100, 0, 1, -100, -100], [-100, 2, -100, 1, -100]])
    states, _ = echo([[4, 4, 4, 4, 0], [8, 8, 8, 8, 8]], [0.25], tags)
    assert states.tolist() == [[5, 5, 4, 8, 8]]
    targets = mix_targets(tags[:1], tags[1:], torch.full((1, 5), 0.25), SINGLE_LABEL, 3)
    assert targets.tolist() == [[[0, 0, 0], [0.75, 0, 0.25], [0, 1, 0], [0, 1, 0], [0, 0, 0]]]


def test_each_row_has_its_own_weight_which_falls_on_the_partners_target():
    weights = torch.tensor([0.25, 0.5])

    def mixed(own, partner, problem):
        return mix_targets(torch.tensor(own), torch.tensor(partner), weights, problem, 2).tolist()

    assert mixed([0, 1], [1, 0], SINGLE_LABEL) == [[0.75, 0.25], [0.5, 0.5]]
    assert mixed([[1, 1], [0, 0]], [[0, 1], [1, 0]], MULTI_LABEL) == [[0.75, 1], [0.5, 0]]
    assert mixed([4.0, 0.0], [8.0, 3.0], REGRESSION) == [5, 1.5]


def test_cross_entropy_less_entropy_is_the_kl_divergence():
    logits, targets = torch.tensor([[0.3, -1, 2]]), torch.tensor([[0.75, 0, 0.25]])
    loss = summed_loss(logits, targets, SINGLE_LABEL) - entropy(targets, SINGLE_LABEL, None)
    assert_close(loss, nn.functional.kl_div(logits.log_softmax(-1), targets, reduction="sum"))


@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert", "deberta-v2", "modernbert", "mpnet"])
@pytest.mark.parametrize("depth", [0, 1, 2])
def test_a_weight_of_0_or_1_gives_the_longer_row_alone(family, depth):
    model = stock(family).eval()
    layers = find_layers(model)
    site = Site(layers[depth - 1]) if depth else Site(layers[0], before=True)
    texts = ["my card is charged", "late", "reset", "the parcel is late today", "help with code", "my card again"]
    inputs = dict(tiny.tokenizer()(texts, padding=True, return_tensors="pt", return_token_type_ids=False))
    plain = model(**inputs).logits
    assert_close(mixed_forward(model, model, site, inputs, torch.tensor([0.0, 1, 1])).logits, plain[[0, 3, 5]])
    halfway = mixed_forward(model, model, site, inputs, torch.full((3,), 0.5)).logits
    assert (halfway - plain[[0, 3, 5]]).abs().amax(1).min() > 1e-4


def test_gradients_reach_both_rows_and_the_weight():
    model, encode = stock(), tiny.tokenizer()
    inputs, weight = (
        dict(encode(["card", "late today"], padding=True, return_tensors="pt")),
        torch.tensor([0.3], requires_grad=True),
    )
    mixed_forward(model, model, Site(find_layers(model)[0]), inputs, weight).logits[0, 0].backward()
    words = encode.convert_tokens_to_ids(["card", "late", "code"])
    assert model.get_input_embeddings().weight.grad[words].any(1).tolist() == [True, True, False]
    assert weight.grad != 0


def test_the_mobius_blend_is_hypmix_on_scaled_states():
    own, partner = torch.tensor([[12.0, 0]]), torch.tensor([[0, 20.0]])
    x, y = mobius.exp0(own / 20, 1), mobius.exp0(partner / 20, 1)
    expected = 20 * mobius.log0(mobius.add(mobius.scale(0.7, x, 1), mobius.scale(0.3, y, 1), 1), 1)
    assert_close(mobius_blend(own, partner, torch.tensor(0.3)), expected)
    assert (expected - torch.lerp(own, partner, 0.3)).norm() > 0.5
    assert_close(mobius_blend(own, partner, torch.tensor(0.0)), own)


def test_the_layer_set_scales_to_the_depth():
    assert [default_depths(0, depth) for depth in (1, 6, 12, 24)] == [[1], [5, 6], [10, 12], [20, 24]]
    assert default_depths(3, 4) == [4]
