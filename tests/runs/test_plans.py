"""Plans, the one step that trains, and answers out of fold."""

from dataclasses import FrozenInstanceError

import pytest
import torch

import adapt_hf
from adapt_hf import AdaptError
from adapt_hf.data.splits import read_splits
from adapt_hf.data.table import DataOptions
from adapt_hf.recipes.request import Request
from adapt_hf.runs.fitting.preflight import checked_plan
from adapt_hf.runs.training import train
from tests import tiny


def planned(rows, **options):
    splits = read_splits(rows, DataOptions())
    return checked_plan(splits, Request.of(options)), splits.train


def test_a_plan_is_a_value_and_needs_no_weights(tmp_path):
    tiny.save_encoder(tmp_path)
    (tmp_path / "model.safetensors").unlink()
    first, again, other = (planned(tiny.rows(), model=tmp_path, seed=seed)[0] for seed in (0, 0, 1))
    assert first == again != other
    with pytest.raises(FrozenInstanceError):
        first.seed = 1
    with pytest.raises(TypeError):
        first.training["max_steps"] = 1
    with pytest.raises(AdaptError, match="no bottleneck"):
        planned(tiny.rows(), model=tmp_path, method="probe", beta=0.1)


@pytest.mark.parametrize(
    "options",
    [
        {"holdout": 20},
        {"shots": 0},
        {"seed": -1},
        {"freeze": "most"},
        {"pooling": "median"},
        {"curvature": float("nan")},
        {"max_length": 2},
        {"max_steps": 0},
        {"learning_rate": -1.0},
        {"lr_scheduler_type": "sideways"},
        {"lerning_rate": 1e-4},
        {"samples": 3, "method": "finetune"},
        {"span_share": 2.0, "method": "ssmix"},
    ],
    ids=str,
)
def test_a_bad_option_is_refused_before_the_model_is_looked_for(options, monkeypatch):
    monkeypatch.setattr("adapt_hf.runs.building.locate", pytest.fail)
    name, value = next(iter(options.items()))
    with pytest.raises(AdaptError, match=f"{name}|{value} is not"):
        adapt_hf.fit(tiny.rows(), **options)


def test_one_plan_trains_the_same_model_twice_and_writes_nothing(encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plan, rows = planned(tiny.rows(), model=encoder, max_steps=3, save_steps=1, push_to_hub=True)
    first, second = (train(plan, rows).model.state_dict() for _ in range(2))
    assert all(torch.equal(first[name], second[name]) for name in first)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("text", "multilingual"),
    [
        ("I have not received the parcel that I ordered", False),
        ("Ich habe das Paket nicht bekommen, das ich bestellt habe", True),
        ("Sipariş ettiğim paket hâlâ gelmedi", True),
        ("لم يصل الطرد الذي طلبته", True),
    ],
)
@pytest.mark.parametrize("tagged", [False, True])
def test_text_that_is_not_english_gets_a_multilingual_encoder(text, multilingual, tagged, monkeypatch):
    def asked_for(name):
        raise LookupError(name)

    monkeypatch.setattr("adapt_hf.runs.building.locate", asked_for)
    rows = [
        {"tokens": text.split(), "tags": [f"B-{label}"] * len(text.split())}
        if tagged
        else {"text": text, "label": label}
        for label in "ab"
    ]
    with pytest.raises(LookupError) as name:
        adapt_hf.fit(rows)
    assert ("multilingual" in str(name.value) or "xlm" in str(name.value)) == multilingual
