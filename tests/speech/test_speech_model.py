import numpy as np
import pytest
import torch
from torch.nn import functional as F
from transformers import (
    AutoFeatureExtractor,
    AutoModel,
    AutoModelForAudioClassification,
    Wav2Vec2FeatureExtractor,
    pipeline,
)

from adapt_hf import Wav2Vec2ForAdaptVIB
from adapt_hf.tasks.speech_inputs import collate
from tests.speech import sounds

every_family = pytest.mark.parametrize("family", sounds.FAMILIES)
three_families = pytest.mark.parametrize("family", ["wav2vec2", "wavlm-large", "whisper"])


def batch_of(*waves):
    return collate([{"input_values": wave} for wave in waves])


def uneven():
    return [sounds.tone(300 * (n + 1), seconds, seed=n) for n, seconds in enumerate([0.1, 0.9, 0.004, 0.35])]


def same(left, right):
    torch.testing.assert_close(left, right, atol=2e-5, rtol=1e-4)


@every_family
@pytest.mark.parametrize("attention", ["eager", None])
@torch.no_grad()
def test_a_clip_does_not_depend_on_its_neighbours(family, attention, speech_encoder):
    model = Wav2Vec2ForAdaptVIB.from_pretrained(speech_encoder(family), attn_implementation=attention)
    alone = torch.cat([model.embed(**batch_of(wave)) for wave in uneven()])
    batch = batch_of(*uneven())
    same(model.embed(**batch), alone)
    same(model.embed(input_values=batch["input_values"]), alone)
    left = {name: cells.flip(1) for name, cells in batch_of(*(wave[::-1].copy() for wave in uneven())).items()}
    same(model.embed(**left), alone)
    assert not torch.allclose(alone[0], alone[1], atol=1e-2)


@every_family
@torch.no_grad()
def test_features_are_the_stock_encoders_middle_layers(family, speech_encoder):
    folder, wave = speech_encoder(family), sounds.tone(seconds=0.5)
    model, report = Wav2Vec2ForAdaptVIB.from_pretrained(folder, output_loading_info=True)
    assert model.config.pooled_layers == [2, 3]
    assert len(model.encoder_layers) == 3
    assert not report["unexpected_keys"]
    assert all(key.startswith("head.") for key in report["missing_keys"])
    stock, inputs = AutoModel.from_pretrained(folder), torch.from_numpy(wave)[None]
    if family == "whisper":
        stock = stock.encoder
        stock.config.max_source_positions = 50
        stock.embed_positions = torch.nn.Embedding.from_pretrained(stock.embed_positions.weight[:50])
        extractor = AutoFeatureExtractor.from_pretrained(folder)
        inputs = extractor(wave, sampling_rate=sounds.RATE, max_length=sounds.RATE, return_tensors="pt").input_features
    states = torch.stack(stock(inputs, output_hidden_states=True).hidden_states[2:4])[:, :, :25]
    same(model.embed(**batch_of(wave)), F.layer_norm(states, [16]).mean((0, 2)))


@three_families
@pytest.mark.parametrize("head_type", ["prototype", "printed", "linear"])
def test_short_and_silent_clips_give_finite_answers_and_every_weight_a_gradient(family, head_type):
    model = sounds.model(family, head_type=head_type).train()
    waves = [np.zeros(8000, np.float32), np.zeros(1, np.float32), np.ones(1, np.float32), sounds.tone(seconds=0.01)]
    output = model(**batch_of(*waves), labels=torch.tensor([0, 1, 2, 0]))
    output.loss.backward()
    assert output.logits.isfinite().all()
    trained = {name: weight.grad for name, weight in model.named_parameters() if weight.requires_grad}
    assert [name for name, grad in trained.items() if grad is None or not grad.isfinite().all()] == []


@three_families
@torch.no_grad()
def test_a_long_clip_is_the_mean_of_its_windows(family, monkeypatch):
    monkeypatch.setattr("adapt_hf.models.modeling_speech.GROUP_SAMPLES", 8000)
    model = sounds.model(family, window_samples=4000)
    parts = [sounds.tone(pitch, 0.25) for pitch in (200, 900, 3000)]
    whole = model.embed(**batch_of(np.concatenate(parts), parts[0]))
    apart = model.embed(**batch_of(*parts))
    same(whole, torch.stack([apart.mean(0), apart[0]]))


@every_family
@torch.no_grad()
def test_frames_and_cached_layers_give_the_waveforms_answer(family):
    model, batch = sounds.model(family), batch_of(*uneven())
    expected = model(**batch).logits
    frames, mask = model.frames(**batch)
    same(model(inputs_embeds=frames, attention_mask=mask).logits, expected)
    for layers in range(4):
        same(model(**collate(model.cached_inputs(**batch, layers=layers))).logits, expected)


@three_families
def test_checkpointing_leaves_the_gradients_as_they_are(family):
    gradients = []
    for checkpointing in (False, True):
        model = sounds.model(family).train()
        if checkpointing:
            getattr(model, "activation_checkpointing_enable", model.gradient_checkpointing_enable)()
        model(**batch_of(*uneven()), labels=torch.tensor([0, 1, 2, 0])).loss.backward()
        gradients.append([weight.grad for weight in model.parameters() if weight.requires_grad])
    same(*gradients)


@three_families
@torch.no_grad()
def test_half_precision_stays_close(family):
    model, batch = sounds.model(family), batch_of(*uneven())
    expected = model.embed(**batch)
    with torch.autocast("cpu", torch.bfloat16):
        torch.testing.assert_close(model.embed(**batch), expected, atol=0.2, rtol=0)
    torch.testing.assert_close(model.to(torch.bfloat16).embed(**batch), expected, atol=0.2, rtol=0)


@three_families
def test_auto_classes_and_the_pipeline_load_a_saved_model(family, tmp_path):
    model = sounds.model(family)
    model.save_pretrained(tmp_path)
    Wav2Vec2FeatureExtractor(do_normalize=False, return_attention_mask=True).save_pretrained(tmp_path)
    loaded = AutoModelForAudioClassification.from_pretrained(tmp_path)
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), atol=0, rtol=0)
    answers = pipeline("audio-classification", str(tmp_path), device="cpu")(uneven(), batch_size=4)
    scores = [[one["score"] for one in sorted(answer, key=lambda one: one["label"])] for answer in answers]
    same(torch.tensor(scores), model(**batch_of(*uneven())).logits.softmax(-1))
    states = AutoModel.from_pretrained(tmp_path)(**batch_of(*uneven())).last_hidden_state
    assert states.shape == model.frames(**batch_of(*uneven()))[0].shape


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"pooled_layers": [3, 9]}, "from 1 to 4"), ({"pooled_layers": [2]}, "a first"), ({"pooling": "cls"}, "averaged")],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        sounds.model("wav2vec2", **settings)
