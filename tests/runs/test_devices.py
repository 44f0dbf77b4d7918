import json

import pytest
import torch

import adapt_hf
from tests import tiny
from tests.storage import kinds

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


@pytest.mark.parametrize("kind", kinds.KINDS)
def test_answers_in_bf16_come_from_a_bf16_encoder_and_are_close_to_those_in_fp32(kind, tmp_path):
    data, encoder = kinds.data_and_encoder(kind, tmp_path)
    adapt_hf.fit(data, tmp_path / "model", model=encoder, max_steps=4)
    exact, quick = (adapt_hf.load(tmp_path / "model", bf16=bf16) for bf16 in (False, True))
    seen = set()
    layer = next(module for module in quick.model.base_model.modules() if isinstance(module, torch.nn.Linear))
    layer.register_forward_hook(lambda module, inputs, output: seen.add(output.dtype))
    assert len(quick.predict(data)) == len(exact.predict(data))
    score = exact.task.headline.name
    assert quick.evaluate(data, allow_seen=True)[score] == pytest.approx(
        exact.evaluate(data, allow_seen=True)[score], abs=0.05
    )
    assert seen == {torch.bfloat16}


def test_the_bf16_flag_changes_probabilities_slightly_and_says_when_it_will_not_pay(cli, encoder, tmp_path):
    adapt_hf.fit(tiny.rows(), tmp_path / "model", model=encoder, max_steps=4)
    scores = []
    for flags in ([], ["--bf16"]):
        result = cli("predict", tmp_path / "model", "--text", "my card", *flags)
        assert result.status == 0
        scores.append(json.loads(result.out)["scores"])
        assert ("unlikely to be faster" in result.err) == bool(flags and not torch.cuda.is_available())
    assert scores[1] != scores[0]
    assert scores[1] == pytest.approx(scores[0], abs=0.02)
