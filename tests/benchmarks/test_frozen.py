import torch
from transformers import AutoModel

from benchmarks.frozen import FrozenFeatures
from tests import tiny


def test_shared_features_are_the_encoders_own_and_are_computed_once(encoder):
    model, frozen, passes = AutoModel.from_pretrained(encoder), FrozenFeatures(), []
    texts = [row["text"] for row in tiny.rows(6)]
    whole, part = (tiny.tokenizer()(own, padding=True, return_tensors="pt") for own in (texts, texts[:2:-1]))
    expected = [model(**inputs).last_hidden_state * inputs.attention_mask[..., None] for inputs in (whole, part)]
    model.train().embeddings.register_forward_hook(lambda *_: passes.append(1))

    for name, inputs, states, reused, count in (
        ("one", whole, expected[0], False, 1),
        ("one", part, expected[1], True, 1),
        ("another", part, expected[1], False, 2),
    ):
        with frozen.sharing(name):
            torch.testing.assert_close(model(**inputs).last_hidden_state, states)
        assert (frozen.reused, len(passes)) == (reused, count)
