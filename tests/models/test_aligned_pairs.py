import pytest
import torch
from torch.testing import assert_close

from adapt_hf.models.alignment import SIMILARITIES, aligned_features, sentences_apart
from tests import tiny

PAD, OPEN, SEP = 0, 2, 3


def padded(rows, left=False):
    width = max(map(len, rows))
    lines = [[PAD] * (width - len(row)) + row if left else row + [PAD] * (width - len(row)) for row in rows]
    return torch.tensor(lines), (torch.tensor(lines) != PAD).long()


def aligned_model(family="bert"):
    return tiny.model(family, head_type="linear", pooling="aligned", separator_id=SEP).eval()


@pytest.mark.parametrize("left", [False, True])
@pytest.mark.parametrize("between", [[SEP], [SEP, SEP]], ids=["bert", "roberta"])
def test_the_sentences_come_out_as_if_each_was_tokenized_alone(between, left):
    firsts, seconds = [[10, 11, 12], [13], [], [14, 15]], [[20], [21, 22, 23, 24], [25], []]
    joined = [[OPEN, *a, *between, *b, SEP] for a, b in zip(firsts, seconds, strict=True)]
    alone = padded([[OPEN, *words, SEP] for words in firsts + seconds])
    assert_close(sentences_apart(*padded(joined, left), SEP, PAD), alone)


def test_a_sentence_covers_its_own_part_but_not_the_reverse():
    whole = torch.eye(4)
    features = aligned_features(torch.stack([whole, whole]), torch.tensor([[1, 1, 1, 1], [1, 1, 0, 0]]))[0]
    assert_close(features[4:8], torch.zeros(4))
    assert_close(features[-SIMILARITIES:], torch.tensor([0.5**0.5, 0.5, 0.0, 1.0, 1.0]))


@pytest.mark.parametrize("family", ["bert", "distilbert", "xlm-roberta", "mpnet", "modernbert"])
def test_a_pair_scores_the_same_alone_and_in_a_batch(family):
    model, encode, rows = aligned_model(family), tiny.tokenizer(), tiny.rows(5, pairs=True)
    pairs = [(row["text"], row["text_pair"]) for row in rows]
    alone = [model(**encode([pair], return_tensors="pt")).logits for pair in pairs]
    assert_close(model(**encode(pairs, padding=True, return_tensors="pt")).logits, torch.cat(alone))


def test_a_single_text_gives_finite_scores_and_embeddings_are_refused():
    model = aligned_model()
    assert model(**tiny.tokenizer()("my parcel", return_tensors="pt")).logits.isfinite().all()
    with pytest.raises(ValueError, match="plain input_ids"):
        model(inputs_embeds=torch.zeros(1, 4, 16))
