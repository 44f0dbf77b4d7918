import pytest
import torch
from torch.testing import assert_close
from transformers import AutoModelForAudioClassification, Wav2Vec2FeatureExtractor

from adapt_hf import AdaptError
from adapt_hf.training.mixup.hidden import mixed_forward
from adapt_hf.training.mixup.layers import Site, find_layers
from tests.speech import sounds
from tests.training.mixup.runs import CHECKPOINTING, logged, trained, trainer

EXTRACTOR = Wav2Vec2FeatureExtractor(return_attention_mask=True)
CLIPS = [
    {"input_values": sounds.tone(pitch, 0.25 + 0.04 * index, seed=index), "label": index % 3}
    for index, pitch in enumerate(2 * list(sounds.PITCHES.values()))
]
WAVES = dict(EXTRACTOR.pad([{"input_values": CLIPS[row]["input_values"]} for row in (0, 4)], return_tensors="pt"))


def stock(family, **settings):
    torch.manual_seed(0)
    config = sounds.encoder_config(family)
    config.update({"num_labels": 3, **settings})
    return AutoModelForAudioClassification.from_config(config)


def on_clips(run, method, folder, model, **options):
    return run(method, folder, model, CLIPS, {"processing_class": EXTRACTOR}, **options)


@pytest.mark.parametrize("family", ["wav2vec2", "hubert", "wavlm", "whisper"])
@pytest.mark.parametrize("method", ["ciaug", "wordmix", "sentmix"])
def test_our_speech_model_mixes_below_all_that_it_pools(method, family, tmp_path):
    model = sounds.model(family)
    before = {name: one.clone() for name, one in model.named_parameters() if one.requires_grad}
    run = on_clips(trained, method, tmp_path, model, **{CHECKPOINTING: method == "ciaug"})
    assert [name for name, one in before.items() if torch.equal(one, model.get_parameter(name))] == []
    # Of two clips of one length the row's own runs through the model. At weight 1 none of it may reach the head.
    frames, mask = model.eval().frames(WAVES["input_values"][:, :3200])
    inputs = {"inputs_embeds": frames, "attention_mask": mask}
    for site in run.sites:
        mixed = mixed_forward(model, model, site, inputs, torch.ones(1))
        assert_close(mixed.logits, model(**inputs).logits[1:], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("family", ["wav2vec2", "hubert", "wavlm"])
def test_stock_speech_models_train_with_layerdrop_off(family, tmp_path, caplog):
    model = stock(family, layerdrop=0.9)
    assert len(logged(on_clips(trained, "ciaug", tmp_path, model), "mixed_loss")) == 2
    assert "Layerdrop is off" in caplog.text and model.config.layerdrop == 0.9


def test_extra_silence_as_padding_changes_nothing():
    model = stock("xls-r").eval()
    padded = {name: torch.nn.functional.pad(value, (0, 3000)) for name, value in WAVES.items()}
    site, weight = Site(find_layers(model)[1]), torch.tensor([0.3])
    plain, longer = (mixed_forward(model, model, site, inputs, weight).logits for inputs in (WAVES, padded))
    assert_close(longer, plain)


def test_what_speech_cannot_do_is_refused(tmp_path):
    for model in (sounds.model("wav2vec2"), stock("wav2vec2")):
        with pytest.raises(AdaptError, match="speech has none"):
            on_clips(trainer, "ssmix", tmp_path, model)
    with pytest.raises(AdaptError, match=r"Cannot mix at layers \[3\]"):
        on_clips(trained, "ciaug", tmp_path, sounds.model("wav2vec2"), mix_layers=[3])
