import numpy as np
import pytest
import torch
from transformers import AutoModelForAudioClassification, Wav2Vec2FeatureExtractor, pipeline

import adapt_hf
from adapt_hf import AdaptError
from adapt_hf.data.table import DataOptions
from adapt_hf.inspecting.rows import inspect_data
from adapt_hf.recipes.methods import HEADS
from adapt_hf.runtime.audio import load_clip
from tests.speech import sounds


def scores_of(predictions):
    return np.array([list(prediction["scores"].values()) for prediction in predictions])


def changed_layers(run, folder):
    """The encoder layers, from 0, that training moved."""
    start = adapt_hf.Wav2Vec2ForAdaptVIB.from_pretrained(folder).encoder_layers
    pairs = enumerate(zip(start, run.model.encoder_layers, strict=True))
    return [n for n, (old, new) in pairs if not all(map(torch.equal, old.parameters(), new.parameters()))]


@pytest.mark.parametrize(("family", "method"), [(f, m) for f in ("xls-r", "whisper") for m in ("auto", "finetune")])
def test_a_saved_model_answers_as_the_run_and_the_pipeline_do(family, method, speech_encoder, clips, tmp_path):
    run = adapt_hf.fit(clips, tmp_path, eval=clips / "test", model=speech_encoder(family), method=method, max_steps=3)
    assert run.metrics["rows"] == 6
    if (family, method) == ("whisper", "auto"):  # random convolutions on the waveform hardly hear pitch
        assert run.metrics["accuracy"] == 1
    predictions = adapt_hf.load(tmp_path).predict(clips / "test" / "low")
    np.testing.assert_allclose(scores_of(predictions), scores_of(run.predict(clips / "test" / "low")), atol=1e-5)
    last = predictions[-1]
    answer = pipeline("audio-classification", str(tmp_path), device="cpu")(load_clip(last["input"]["audio"], 16_000))
    assert {one["label"]: one["score"] for one in answer} == pytest.approx(last["scores"], abs=1e-5)
    stock = type(AutoModelForAudioClassification.from_pretrained(tmp_path)).__module__.startswith("transformers.")
    assert stock == (method == "finetune")


@pytest.mark.parametrize("method", [*HEADS, "ciaug", "tmix", "auto+ciaug", "adapt-vib+ciaug", "adapt-vib-paper+hypmix"])
def test_every_head_and_the_mixups_train(method, speech_encoder, clips):
    family = "whisper" if "ciaug" in method else "wav2vec2"
    run = adapt_hf.fit(clips / "train", model=speech_encoder(family), method=method, max_steps=2)
    assert run.trainer.state.log_history[-1]["train_loss"] > 0
    assert np.isfinite(scores_of(run.predict(clips / "test"))).all()


@pytest.mark.parametrize(("freeze", "moved"), [("none", [0, 1, 2]), ("0", [0, 1, 2]), (2, [2]), ("encoder", [])])
def test_frozen_layers_stay_fixed_and_run_only_once(freeze, moved, speech_encoder, clips):
    run = adapt_hf.fit(clips / "train", model=speech_encoder("wavlm"), freeze=freeze, max_steps=3)
    assert changed_layers(run, speech_encoder("wavlm")) == moved
    assert ("input_values" in run.trainer.train_dataset[0]) == (freeze == "none")


def test_training_is_the_same_without_the_cache(speech_encoder, clips, monkeypatch, caplog):
    def scores():
        run = adapt_hf.fit(clips / "train", model=speech_encoder("whisper"), freeze="2", max_steps=4, samples=0)
        return scores_of(run.predict(clips / "test"))

    cached = scores()
    monkeypatch.setattr("adapt_hf.tasks.speech.CACHE_BYTES", 0)
    np.testing.assert_allclose(scores(), cached, atol=1e-4)
    assert "run in every step" in caplog.text


@pytest.mark.parametrize(
    ("family", "method"),
    [("wav2vec2", "finetune"), ("whisper", "finetune"), ("whisper", "adapt-vib"), ("xls-r", "auto")],
)
def test_tiny_silent_and_long_clips_train_and_are_scored_whole_and_alone(family, method, speech_encoder, tmp_path):
    long = sounds.tone(200, 16)
    waves = {"a/tiny": np.ones(3) / 2, "a/silent": np.zeros(4000), "b/long": long, "b/plain": sounds.tone()}
    paths = [sounds.write(tmp_path / "train" / f"{name}.wav", wave) for name, wave in waves.items()]
    options = {"max_steps": 5, "per_device_train_batch_size": 1}
    run = adapt_hf.fit(tmp_path / "train", model=speech_encoder(family), method=method, **options)
    long[-sounds.RATE :] = sounds.tone(3000, 1)
    paths.append(sounds.write(tmp_path / "other_end.wav", long))
    together = scores_of(run.predict(paths))
    assert np.isfinite(together).all()
    np.testing.assert_allclose(together, np.concatenate([scores_of(run.predict(path)) for path in paths]), atol=1e-5)
    assert not np.array_equal(together[2], together[4])


def test_a_trained_model_takes_a_new_class(speech_encoder, clips, tmp_path):
    rows = [{"audio": str(path), "label": path.parent.name} for path in sorted(clips.glob("train/*/*.wav"))]
    adapt_hf.fit(rows[:8], tmp_path, model=speech_encoder("whisper"), max_steps=2)
    run = adapt_hf.fit(rows, eval=clips / "test", model=tmp_path, max_steps=2)
    assert run.model.config.pooled_layers == [2, 3]
    assert run.metrics["accuracy"] == 1


@pytest.mark.parametrize("trainer", [adapt_hf.AdaptTrainer, adapt_hf.CIAugTrainer])
def test_the_trainers_take_waveforms_and_a_stock_extractor(trainer, speech_encoder, tmp_path):
    model = adapt_hf.Wav2Vec2ForAdaptVIB.from_pretrained(speech_encoder("whisper"), num_labels=2, pooled_layers=[2, 4])
    extractor = Wav2Vec2FeatureExtractor(do_normalize=False, return_attention_mask=True)
    rows = [{"input_values": sounds.tone((200, 3000)[n % 2], 0.2 + n / 50, seed=n), "label": n % 2} for n in range(10)]
    args = trainer.arguments_class(tmp_path, max_steps=2, use_cpu=True, save_strategy="no")
    trained = trainer(model, args, train_dataset=rows, processing_class=extractor)
    trained.train()
    assert len(model.encoder_layers) == 4
    assert trained.predict(rows).predictions.argmax(1).tolist() == [0, 1] * 5


def test_inspect_measures_the_clips(speech_encoder, clips):
    report = inspect_data(clips, DataOptions(), speech_encoder("whisper"))
    assert (report["task"], report["labels"]) == ("speech", {"high": 4, "low": 4, "middle": 4})
    assert report["curvature"] > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_length": 10}, "counts tokens"),
        ({"freeze": "9"}, "from 0 to 3"),
        ({"pooling": "cls"}, "no first token"),
        ({"method": "ssmix"}, "[Ss]pan mixups"),
        ({"pair_column": "label"}, "second text"),
    ],
)
def test_options_for_text_are_refused(options, message, speech_encoder, clips):
    with pytest.raises(AdaptError, match=message):
        adapt_hf.fit(clips, model=speech_encoder("wav2vec2"), max_steps=1, **options)


def test_a_text_encoder_is_refused(encoder, clips):
    with pytest.raises(AdaptError, match="bert model cannot encode sound"):
        adapt_hf.fit(clips, model=encoder)
