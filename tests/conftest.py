import gc

import pytest
import torch

from tests import tiny

torch.set_num_threads(1)


@pytest.fixture(scope="module", autouse=True)
def quick_garbage_collection():
    """Every `train()` collects garbage, which takes a third of a second unless the imported objects are exempt."""
    gc.freeze()


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """The folder of a tiny random BERT with dropout, and its tokenizer."""
    return tiny.save_encoder(tmp_path_factory.mktemp("encoder"), dropout=0.1)


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    """The vectors that `suggest` keeps stay out of the user's cache."""
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path_factory.getbasetemp() / "assets"))


@pytest.fixture(autouse=True)
def messages_as_written(monkeypatch):
    """With their flags, so that a test reads the same from Python as from the command line."""
    monkeypatch.setattr("adapt_hf.errors.AdaptError.shows_flags", True)
