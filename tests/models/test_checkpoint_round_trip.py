import json
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModel, AutoModelForSequenceClassification

import adapt_hf
from adapt_hf import BertForAdaptVIB
from tests import tiny
from tests.rounding import close

RELOAD = """
import json, sys
import adapt_hf
from safetensors.torch import save_file
from transformers import AutoModelForSequenceClassification, pipeline

for folder in sys.argv[1:]:
    save_file(adapt_hf.BertForAdaptVIB.from_pretrained(folder).state_dict(), folder + ".class")
    save_file(AutoModelForSequenceClassification.from_pretrained(folder).state_dict(), folder + ".auto")
    print(json.dumps(pipeline("text-classification", folder, device="cpu")("my parcel is late", top_k=None)))
"""


def batch():
    return tiny.tokenizer()(["my card", "the parcel is late again"], padding=True, return_tensors="pt")


def test_every_tensor_and_prediction_survives_a_new_process(encoder, tmp_path):
    methods = ["auto", "adapt-vib", "hvib-c", "vib", "adapt-vib-paper", "probe"]
    runs = {
        str(tmp_path / method): adapt_hf.fit(tiny.rows(), tmp_path / method, model=encoder, method=method, max_steps=3)
        for method in methods
    }
    printed = subprocess.run([sys.executable, "-c", RELOAD, *runs], capture_output=True, text=True, check=True).stdout
    for (folder, run), line in zip(runs.items(), printed.splitlines(), strict=True):
        trained = {name: tensor.cpu() for name, tensor in run.model.state_dict().items()}
        for way in ("class", "auto"):
            torch.testing.assert_close(load_file(f"{folder}.{way}"), trained, rtol=0, atol=0)
        scores = {entry["label"]: entry["score"] for entry in json.loads(line)}
        assert scores == pytest.approx(run.predict(["my parcel is late"])[0]["scores"], abs=1e-4)
        assert set(scores) == set(tiny.TOPICS)


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_any_encoder_keeps_its_weights_and_every_parameter_gets_a_gradient(family, tmp_path):
    folder = tiny.save_encoder(tmp_path / "encoder", family)
    model = BertForAdaptVIB.from_pretrained(folder, num_labels=3)
    model.save_pretrained(tmp_path / "model")
    original, saved = (AutoModel.from_pretrained(path)(**batch())[0] for path in (folder, tmp_path / "model"))
    assert close(saved, original)
    model.train()(**batch(), labels=torch.tensor([0, 2])).loss.backward()
    assert [name for name, parameter in model.named_parameters() if parameter.grad is None] == []


def test_the_head_stays_in_fp32_in_a_half_precision_model(encoder):
    model = BertForAdaptVIB.from_pretrained(encoder, num_labels=3, dtype=torch.bfloat16)
    assert model.base_model.dtype == torch.bfloat16
    assert {parameter.dtype for parameter in model.half().head.parameters()} == {torch.float32}


@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_padding_changes_nothing(pooling):
    model, alone = tiny.model(pooling=pooling).eval(), tiny.tokenizer()("my card", return_tensors="pt")
    torch.testing.assert_close(model(**batch()).logits[:1], model(**alone).logits, atol=1e-4, rtol=1e-4)


def test_a_newer_format_is_refused_by_the_auto_classes(tmp_path):
    tiny.model().save_pretrained(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    assert config["format_version"] == 2
    (tmp_path / "config.json").write_text(json.dumps({**config, "format_version": 99}))
    with pytest.raises(ValueError, match="Upgrade adapt-hf"):
        AutoModelForSequenceClassification.from_pretrained(tmp_path)
