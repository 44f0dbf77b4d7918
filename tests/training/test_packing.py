import random

import pytest
import torch
from transformers import AutoModel

from adapt_hf.training.features import like_length_batches
from adapt_hf.training.packing import STACKS, places_for, without_padding
from tests import tiny
from tests.runs.test_entailment_pairs import RELATIVE


@pytest.mark.parametrize("seed", range(20))
def test_rows_get_places_that_neither_overlap_nor_cross_a_line(seed):
    rng = random.Random(seed)
    lengths = [rng.randint(1, 30) for _ in range(rng.randint(1, 20))]
    width = max(lengths)
    starts, lines = places_for(lengths, width)
    slots = [range(start, start + length) for start, length in zip(starts, lengths, strict=True)]
    assert len({slot for row in slots for slot in row}) == sum(lengths)
    assert all(row[0] // width == row[-1] // width < lines for row in slots)
    assert lines <= 2 * sum(lengths) / width + 1


@pytest.mark.parametrize("family", sorted({*STACKS, *tiny.FAMILIES}))
@pytest.mark.parametrize("attention", ["eager", None])
@pytest.mark.parametrize("side", ["right", "left"])
def test_real_tokens_keep_their_states(family, attention, side):
    torch.manual_seed(0)
    config = tiny.encoder_config(family, initializer_range=0.3)
    encoder = AutoModel.from_config(config, attn_implementation=attention).eval()
    texts = [row["text"] for row in tiny.rows(9)] + ["late " * 30]
    batch = tiny.tokenizer()(texts, padding=True, padding_side=side, return_token_type_ids=False, return_tensors="pt")
    real = batch["attention_mask"].bool()
    with without_padding(encoder):
        packed = encoder(**batch)[0]
    torch.testing.assert_close(packed[real], encoder(**batch)[0][real], atol=1e-4, rtol=1e-3)


def test_deberta_v3_keeps_its_states_in_fewer_lines():
    config = tiny.encoder_config("deberta-v2", initializer_range=0.3, **RELATIVE)
    encoder, texts = AutoModel.from_config(config).eval(), [row["text"] for row in tiny.rows(9)] + ["late " * 30]
    batch = tiny.tokenizer()(texts, padding=True, return_tensors="pt")
    real = batch["attention_mask"].bool()
    with without_padding(encoder) as packing:
        packed = encoder(**batch)[0]
    assert packing[0].lines < len(texts)
    torch.testing.assert_close(packed[real], encoder(**batch)[0][real], atol=1e-4, rtol=1e-3)


def test_rows_of_uneven_length_are_not_padded_to_the_longest():
    rows = [{"input_ids": [1] * length} for length in (10, 200, 12, 190, 11, 9)]
    batches = like_length_batches(tiny.model(), rows, lambda some: {}, 3, "Reading")
    assert [indices for indices, _ in batches] == [[1, 3], [2, 4, 0], [5]]
