import pytest

from adapt_hf import AdaptError, AdaptTrainer, CIAugArguments, CIAugTrainer, SSMixArguments
from tests import tiny
from tests.training.mixup.runs import CHECKPOINTING, logged, stock, trained, trainer


@pytest.mark.parametrize(
    ("method", "options", "cause"),
    [
        ("ssmix", {"span_share": 0}, r"span_share is 0; .*\(0, 1\]"),
        ("ssmix", {"span_share": float("nan")}, "span_share is nan"),
        ("ssmix", {"plain_steps": 1.5}, "whole number"),
        ("ssmix", {"plain_steps": 4}, "none of the 4 steps"),
        ("ssmix", {"show_mixed": -1}, "show_mixed is -1"),
        ("ssmix", {"saliency_curvature": "round"}, "choose one of none, one"),
        ("hsmix", {"curvature_texts": "texts.txt"}, "curvature_texts would have no effect"),
        ("euc-ciaug", {"curvature_texts": "texts.txt"}, "curvature_texts would have no effect"),
        ("ciaug", {"curvature_texts": "/missing/texts.txt"}, "texts.txt"),
        ("ciaug", {"mix_layers": [1, 3]}, "has 2 layers"),
        ("ciaug", {"mix_layers": [-1]}, "has 2 layers"),
        ("ciaug", {"mix_layers": []}, "has 2 layers"),
        ("ciaug", {"mix_layers": 1}, "a list"),
        ("ciaug", {"diversity_threshold": 1}, "diversity_threshold is 1"),
        ("ciaug", {"min_mix_weight": 0.6}, r"min_mix_weight is 0.6; .*0.5\]"),
        ("ciaug", {"curriculum_distance": "cosine"}, "choose one of hyperbolic, euclidean"),
        ("ciaug-nc", {"curriculum_step": 0.2}, "no curriculum"),
        ("ciaug-nt", {"mix_learning_rate": 0.1}, "does not train its weights"),
        ("wordmix", {"mix_layers": [1]}, "mix_layers would have no effect"),
        ("ssmix", {"torch_compile": True}, "torch_compile does not allow"),
        ("tmix", {"mix_alpha": 0}, "mix_alpha is 0"),
        ("tmix", {f"{CHECKPOINTING}_kwargs": {"use_reentrant": True}}, "use_reentrant=False"),
    ],
)
def test_bad_options_are_refused_by_name(method, options, cause, tmp_path):
    with pytest.raises(AdaptError, match=cause):
        trained(method, tmp_path, **options)


@pytest.mark.parametrize("method", ["ciaug", "tmix"])
def test_hidden_mixups_refuse_shared_layers_streams_and_a_single_row(method, tmp_path):
    tied = stock()
    tied.bert.encoder.layer[1] = tied.bert.encoder.layer[0]
    for model, name in [(stock("albert"), "albert"), (tiny.model("albert"), "albert"), (tied, "bert")]:
        with pytest.raises(AdaptError, match=f"in {name}: it has shared layers"):
            trainer(method, tmp_path, model)
    with pytest.raises(AdaptError, match="streaming"):
        trainer(method, tmp_path, data=tiny.dataset().to_iterable_dataset(), max_steps=1)
    with pytest.raises(AdaptError, match="two training rows"):
        trainer(method, tmp_path, data=tiny.dataset(1))


def test_span_mixups_take_shared_layers_and_refuse_regression(tmp_path):
    assert all(logged(trained("ssmix", tmp_path, stock("albert")), "mix_weight"))
    with pytest.raises(AdaptError, match="regression"):
        trainer("ssmix", tmp_path, stock(num_labels=1))


@pytest.mark.parametrize(
    ("kind", "args", "cure"),
    [(CIAugTrainer, SSMixArguments, "SSMixTrainer"), (AdaptTrainer, CIAugArguments, "CIAugTrainer")],
)
def test_another_mixups_arguments_are_refused(kind, args, cure, tmp_path):
    with pytest.raises(AdaptError, match=f"Use {cure}"):
        kind(stock(), args(str(tmp_path)), train_dataset=tiny.dataset())
