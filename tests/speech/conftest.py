from functools import cache

import pytest

from tests.speech import sounds


@pytest.fixture(scope="session")
def speech_encoder(tmp_path_factory):
    """Gives the folder of a family's tiny encoder."""
    return cache(lambda family: sounds.save_encoder(tmp_path_factory.mktemp(family), family))


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    """A folder with the splits `train` and `test`."""
    folder = tmp_path_factory.mktemp("clips")
    sounds.write_classes(folder / "train")
    sounds.write_classes(folder / "test", count=2, seed=1)
    return folder
