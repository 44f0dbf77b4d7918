"""Each task and method resolves to the release's options, and to its digest for `resume`.

Unlike the other pins, this file and `fixtures/resolved_options.json` go once a default changes on purpose.
"""

import shutil
from pathlib import Path
from unittest import mock

import pytest
from transformers import Trainer

from adapt_hf import fit
from tests import tiny
from tests.release.material import FIXTURES, KINDS, encoder_for, read, rows_of, write

RUNGS = ["vib", "hvib", "hvib-c", "adapt-vib"]
COMMON = ["auto", "finetune", "probe", "adapt-vib", "adapt-vib-paper", "auto+ciaug"]
METHODS = dict.fromkeys(KINDS, COMMON) | {
    "text": [*COMMON, *RUNGS, *(f"{rung}-paper" for rung in RUNGS), "ssmix", "euc-ciaug-nt", "probe+sentmix"],
    "pair": [*COMMON, "adapt-ssmix"],
    "tagging": [*COMMON[:-1], "auto+ssmix"],
}
# Each case's kind of data, and its options. `copies` and `classes` change the rows.
CASES = {
    **{f"{kind} {method}": (kind, {"method": method}) for kind in KINDS for method in METHODS[kind]},
    **{f"{kind} auto, many rows": (kind, {"copies": 15}) for kind in KINDS[:-1]},
    **{f"{kind} auto, deep encoder": (kind, {"model": "deep"}) for kind in ("text", "pair")},
    **{f"{kind} auto, many classes": (kind, {"copies": 2, "classes": 16}) for kind in ("text", "pair")},
    **{f"{kind} auto, continued": (kind, {"model": f"trained/{kind}"}) for kind in ("text", "pair")},
    "text auto, continued from a stock head": ("text", {"model": "trained/stock"}),
    "text auto, default encoder": ("text", {"model": None}),
    "text auto, epochs": ("text", {"num_train_epochs": 2, "logging_steps": 1, "calibrate": False}),
    "text finetune, deep encoder": ("text", {"method": "finetune", "model": "deep"}),
    "text finetune, large batches": ("text", {"method": "finetune", "copies": 15, "per_device_train_batch_size": 20}),
    "pair auto, head option": ("pair", {"bottleneck_size": 8, "max_length": 32, "seed": 1}),
}
HEAD_FIELDS = (
    *("model_type", "problem_type", "head_type", "pooling", "separator_id", "bottleneck_size", "curvature"),
    *("train_curvature", "classifier_hidden_size", "beta", "samples", "split_tags", "word_shapes", "pooled_layers"),
)


class Reached(BaseException):
    """Training was about to start."""


def reach(trainer, *args, **kwargs):
    raise Reached(trainer.model.config.to_dict())


def resolved(case):
    if not Path("deep").exists():
        tiny.save_encoder("deep", num_hidden_layers=8)
        shutil.copytree(FIXTURES / "format-1", "trained")
    kind, options = CASES[case]
    options = {"model": encoder_for(kind), **options}
    rows = rows_of(kind) * options.pop("copies", 1)
    if classes := options.pop("classes", None):
        rows = [{**row, "label": f"class {index % classes}"} for index, row in enumerate(rows)]
    with mock.patch.object(Trainer, "train", reach), pytest.raises(Reached) as reached:
        fit(rows, **options)
    [config] = reached.value.args
    record = {name: config["adapt_hf"][name] for name in ("settings", "fingerprint")}
    return {**record, "head": {name: config[name] for name in HEAD_FIELDS if config.get(name) is not None}}


@pytest.mark.parametrize("case", CASES)
def test_options_resolve_as_they_did(case):
    assert resolved(case) == read(FIXTURES / "resolved_options.json")[case]


MAKERS = {"resolved_options.json": lambda target: write(target, {case: resolved(case) for case in CASES})}
