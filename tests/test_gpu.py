"""Each task, head and mixup trains on a GPU, and the saved model answers on the CPU as it did there."""

import pytest
import torch

import adapt_hf
from adapt_hf.recipes.methods import HEADS, MIXUPS
from tests.rounding import nearly
from tests.storage import kinds

pytestmark = pytest.mark.gpu

TASKS = ("pair", "multilabel", "regression", "tagging", "speech")
CASES = [
    *(("text", method) for method in ("auto", *HEADS, *(f"adapt-vib+{mixup}" for mixup in MIXUPS))),
    *((kind, method) for kind in TASKS for method in ("auto", "finetune", "ciaug")),
]


@pytest.fixture
def device():
    return torch.accelerator.current_accelerator(check_available=True) or pytest.skip("needs a GPU")


@pytest.mark.parametrize(("kind", "method"), CASES)
def test_a_model_from_the_gpu_answers_alike_on_the_cpu(kind, method, device, tmp_path):
    data, encoder = kinds.data_and_encoder(kind, tmp_path)
    run = adapt_hf.fit(data, tmp_path / "model", model=encoder, method=method, max_steps=4)
    assert run.model.device.type == device.type
    assert run.trainer.state.log_history[-1]["train_loss"] > 0
    loaded = adapt_hf.load(tmp_path / "model")
    loaded.model.cpu()
    # cuDNN's convolutions round to TF32.
    assert loaded.predict(data) == nearly(run.predict(data), 5e-3)
