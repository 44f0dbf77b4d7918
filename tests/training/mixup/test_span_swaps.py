import random
from types import SimpleNamespace

import pytest
import torch
from torch.testing import assert_close
from transformers import DataCollatorForTokenClassification, DataCollatorWithPadding

from adapt_hf import SSMixCollator
from adapt_hf.geometry import mobius
from adapt_hf.training.mixup.saliency import saliency, unit_scaled
from adapt_hf.training.mixup.spans import (
    Swap,
    apply_swaps,
    choose_swaps,
    entity_starts,
    later_pieces,
    number_sentences,
    pair_up,
    partner_shares,
)
from tests import tiny
from tests.training.mixup.runs import TAGS, tagged_rows


def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def test_the_least_salient_span_gives_way_to_the_partners_most_salient():
    sentences = torch.tensor([[0, 1, 1, 1, 1, 1, 1, 0], [0, 1, 1, 1, 1, 0, 0, 0]])
    # The single lowest token of the first row (1) is not in its lowest span (2, 2).
    scores = torch.tensor([[0, 1, 8, 2, 2, 9, 7, 0], [99, 6, 1, 5, 4, 99, 99, 99]]).float()
    swaps = choose_swaps(scores, sentences, 0.34)
    assert swaps == [Swap(0, start=3, partner=1, source=3, length=2), Swap(1, start=2, partner=0, source=5, length=1)]
    assert apply_swaps(torch.arange(16).view(2, 8), swaps).tolist() == [
        [0, 1, 2, 11, 12, 5, 6, 7],
        [8, 9, 5, 11, 12, 13, 14, 15],
    ]
    assert partner_shares(sentences, swaps).tolist() == pytest.approx([2 / 6, 1 / 4])


def test_a_span_has_at_least_one_token_and_at_most_the_partners_length():
    sentences = torch.tensor([[0, 1, 1, 1, 1, 0], [0, 1, 0, 0, 0, 0], [0, 1, 1, 0, 0, 0], [0] * 6])
    for share in (0.01, 1.0):
        swaps = choose_swaps(noise(4, 6), sentences, share)
        assert [(swap.row, swap.length) for swap in swaps] == [(0, 1), (1, 1)]
    assert partner_shares(sentences, swaps).tolist() == [0.25, 1, 0, 0]


def test_rows_are_paired_with_their_neighbours():
    assert [pair_up(rows) for rows in (1, 2, 5)] == [[0], [1, 0], [1, 0, 3, 2, 0]]


def test_each_sentence_of_a_pair_is_mixed_by_itself():
    # RoBERTa's layout, <s> a </s></s> b </s>, once padded on the left.
    ids = torch.tensor([[0, 10, 11, 2, 2, 12, 13, 2], [1, 1, 0, 20, 2, 2, 21, 2]])
    sentences = number_sentences(ids, ids != 1, special={0, 1, 2}, separators={2})
    mixed = apply_swaps(ids, choose_swaps(ids.float(), sentences, 0.1))
    assert mixed.tolist() == [[0, 20, 11, 2, 2, 21, 13, 2], [1, 1, 0, 11, 2, 2, 13, 2]]


@pytest.mark.parametrize("seed", range(8))
def test_special_tokens_and_padding_never_move(seed):
    rng, encode = random.Random(seed), tiny.tokenizer()
    encode.padding_side = rng.choice(["left", "right"])
    rows = [encode(row["text"], row.get("text_pair")) for row in tiny.rows(rng.randint(1, 9), seed, pairs=seed % 2)]
    batch = SSMixCollator(encode)(rows)
    ids, sentences = batch["input_ids"], batch["mix_sentences"]
    swaps = choose_swaps(noise(*ids.shape, seed=seed), sentences, rng.random())
    mixed, special = apply_swaps(ids, swaps), torch.tensor(encode.all_special_ids)
    assert len(swaps) == len(rows) * (1 + seed % 2)
    assert torch.equal(mixed[torch.isin(ids, special)], ids[torch.isin(ids, special)])
    assert torch.equal(torch.isin(mixed, special), torch.isin(ids, special))
    without_tokenizer = SSMixCollator(lambda rows: DataCollatorWithPadding(encode)(rows))
    assert torch.equal(without_tokenizer(rows)["mix_sentences"], sentences)


def test_a_span_widens_to_the_whole_entity_and_carries_its_tags():
    o, b, i = 0, 1, 2
    tags = torch.tensor([[-100, o, b, i, o, o, o, -100], [-100, o, b, -100, i, o, -100, -100]])
    sentences = torch.tensor([[0, 1, 1, 1, 1, 1, 1, 0], [0, 1, 1, 1, 1, 1, 0, 0]])
    scores = torch.tensor([[0, 9, 5, 0, 1, 2, 3, 0], [0, 1, 0, 9, 0, 2, 0, 0]]).float()
    swaps = choose_swaps(scores, sentences, 0.1, entity_starts(tags, dict(enumerate(TAGS))))
    # The first row's lowest three tokens start inside its entity, so the next lowest three go.
    assert swaps == [Swap(0, 2, 1, 2, 3), Swap(1, 1, 0, 1, 1)]
    assert apply_swaps(tags, swaps)[0].tolist() == [-100, o, b, -100, i, o, o, -100]


@pytest.mark.parametrize("seed", range(12))
def test_swapped_tags_stay_valid_iob2_on_whole_words(seed):
    rng, encode = random.Random(seed), tiny.tokenizer()
    batch = SSMixCollator(DataCollatorForTokenClassification(encode))(rng.sample(list(tagged_rows()), 8))
    ids, tags = batch["input_ids"], batch["labels"]
    starts = entity_starts(tags, dict(enumerate(TAGS)))
    swaps = choose_swaps(noise(*ids.shape, seed=seed), batch["mix_sentences"], rng.random(), starts)
    assert len(swaps) >= 7
    for row, row_tags in zip(apply_swaps(ids, swaps), apply_swaps(tags, swaps), strict=True):
        pieces = encode.convert_ids_to_tokens(row.tolist())
        assert [piece[0] in "#[" for piece in pieces] == (row_tags == -100).tolist()
        assert {word for word in encode.decode(row).split() if "9" in word or "z" in word} <= {"x9", "x9z"}
        names = [TAGS[tag] for tag in row_tags if tag != -100]
        assert all(before[2:] == name[2:] for before, name in zip(["O", *names], names, strict=False) if name[0] == "I")


@pytest.mark.parametrize(
    "pieces", [["play", "##ing", "."], ["▁play", "ing", "."], ["Ġplay", "ing", "."], ["a", "##b", "東"]]
)
def test_later_pieces_of_a_word_are_no_place_to_cut(pieces):
    tokenizer = SimpleNamespace(convert_ids_to_tokens=lambda ids: [pieces[index] for index in ids])
    assert later_pieces(torch.tensor([[0, 1, 1, 2, 0]]), tokenizer).tolist() == [[False, True, True, False, False]]


@pytest.mark.parametrize("c", [1e-4, 0.4, 1, 10])
@pytest.mark.parametrize("size", [1e-4, 0.2])
def test_saliency_is_the_gyromidpoint_of_the_squared_coordinates(c, size):
    gradients = size * noise(3, 5, 16)
    points = mobius.exp0(gradients.double().square()[..., None], c)
    expected = mobius.log0(mobius.gyromidpoint(points, c), c).squeeze(-1)
    assert_close(saliency(gradients, c).double(), expected, rtol=1e-4, atol=0)


def test_curvature_changes_the_ranking_only_once_gradients_are_scaled():
    gradients, tokens = 1e-4 * noise(1, 40, 64), torch.ones(1, 40, dtype=torch.bool)
    euclidean = saliency(gradients, 0).argsort()
    assert torch.equal(euclidean, gradients.norm(dim=-1).argsort())
    assert torch.equal(saliency(gradients, 1).argsort(), euclidean)
    assert not torch.equal(saliency(unit_scaled(gradients, tokens), 1).argsort(), euclidean)


def test_scaling_ignores_the_loss_scale_and_fixed_tokens_and_survives_overflow():
    gradients, tokens = noise(2, 4, 8), torch.tensor([[False, True, True, False], [False] * 4])
    scaled = unit_scaled(gradients, tokens)
    assert float(scaled[0, 1:3].square().mean()) == pytest.approx(1)
    gradients[0, 0] = torch.inf
    assert_close(unit_scaled(gradients * 1e-25, tokens), scaled)
    assert saliency(scaled * 1e3, 10).isfinite().all()
