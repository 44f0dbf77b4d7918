import pytest
import torch

from tests import tiny

torch.set_num_threads(1)


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """The folder of a tiny random BERT with dropout, and its tokenizer."""
    return tiny.save_encoder(tmp_path_factory.mktemp("encoder"), dropout=0.1)
