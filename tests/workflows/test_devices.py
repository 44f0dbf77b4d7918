import pytest
import torch

import adapt_hf
from tests import tiny
from tests.sharing import kinds

GPU = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card"))


@pytest.mark.parametrize("device", ["cpu", GPU])
@pytest.mark.parametrize("kind", ["text", "pair", "tagging"])
def test_a_model_trained_in_bf16_is_saved_in_fp32_and_answers_alike_on_a_cpu(kind, device, tmp_path):
    data, encoder = kinds.data_and_encoder(kind, tmp_path)
    options = {"use_cpu": True, "bf16": True} if device == "cpu" else {}
    run = adapt_hf.fit(data, tmp_path / "model", model=encoder, max_steps=4, **options)
    assert run.model.device.type == device
    assert run.trainer.args.bf16 == (device == "cpu" or torch.cuda.is_bf16_supported(including_emulation=False))
    assert run.trainer.optimizer.defaults["fused"]
    saved, inputs = adapt_hf.load(tmp_path / "model").model.cpu(), tiny.tokenizer()("my card", return_tensors="pt")
    assert {weight.dtype for weight in saved.parameters()} == {torch.float32}
    torch.testing.assert_close(saved(**inputs).logits, run.model(**inputs.to(device)).logits.cpu(), atol=1e-3, rtol=0)
