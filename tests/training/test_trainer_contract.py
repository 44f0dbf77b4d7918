"""The parts of `Trainer` that we rely on and that transformers does not promise to keep."""

import ast
import inspect
from pathlib import Path

import pytest
from transformers import Trainer

from adapt_hf import training

# Each private method that we call or override, with its parameters.
METHODS = {
    "_get_collator_with_removed_columns": ["self", "data_collator", "description"],
    "_load_rng_state": ["self", "checkpoint"],
    "_prepare_inputs": ["self", "inputs"],
    "_push_from_checkpoint": ["self", "checkpoint_folder"],
    "_save_rng_state": ["self", "output_dir"],
    "_set_signature_columns_if_needed": ["self"],
}
# Each private or undocumented name, and the stock method that must go on using it.
READERS = {
    "_push_from_checkpoint": "_save_checkpoint",
    "_set_signature_columns_if_needed": "_get_collator_with_removed_columns",
    "_signature_columns": "_get_collator_with_removed_columns",
    "_internal_call": "_save_checkpoint",
    "_n_gpu": "__init__",
    "_save_rng_state": "_save_checkpoint",
    "model_accepts_loss_kwargs": "training_step",
    "callback_handler": "add_callback",
}


def private_names():
    for path in Path(training.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ClassDef) and node.name.endswith("Trainer"):
                for part in ast.walk(node):
                    name = getattr(part, "attr", None) or getattr(part, "arg", None) or getattr(part, "name", "")
                    if name and name.startswith("_") and not name.endswith("_"):
                        yield name


def test_every_private_name_in_our_trainers_is_listed():
    assert set(private_names()) == {name for name in METHODS | READERS if name.startswith("_")}


@pytest.mark.parametrize("name", METHODS)
def test_private_methods_keep_their_parameters(name):
    assert list(inspect.signature(getattr(Trainer, name)).parameters) == METHODS[name]


@pytest.mark.parametrize("name", READERS)
def test_trainer_still_uses_what_we_set_or_override(name):
    assert name in inspect.getsource(getattr(Trainer, READERS[name]))
