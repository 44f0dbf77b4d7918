from contextlib import chdir

import pytest
from huggingface_hub import constants

from tests.release import material


@pytest.fixture(scope="session")
def laid_out(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("release")):
        material.lay_out()
    return folder


@pytest.fixture(autouse=True)
def offline_in_the_working_directory(laid_out, monkeypatch):
    monkeypatch.chdir(laid_out)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr("adapt_hf.recipes.encoders.ALTERNATIVES", {})  # this machine's cache may hold the real ones
