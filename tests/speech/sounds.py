"""Tiny random speech encoders, and clips whose pitch gives their label away."""

import numpy as np
import soundfile
import torch
from transformers import AutoConfig, AutoModel, Wav2Vec2FeatureExtractor, WhisperFeatureExtractor

from adapt_hf import AdaptVIBAudioConfig, Wav2Vec2ForAdaptVIB

RATE = 16_000
PITCHES = {"high": 3000, "low": 200, "middle": 900}
LAYER_NORM = {"feat_extract_norm": "layer", "do_stable_layer_norm": True}
FAMILIES = {
    "wav2vec2": ("wav2vec2", {}),
    "xls-r": ("wav2vec2", LAYER_NORM),
    "hubert": ("hubert", {}),
    "hubert-large": ("hubert", LAYER_NORM),
    "wavlm": ("wavlm", {}),
    "wavlm-large": ("wavlm", LAYER_NORM),
    "whisper": ("whisper", {}),
}
WAV2VEC2 = {
    "hidden_size": 16,
    "num_hidden_layers": 4,
    "num_attention_heads": 2,
    "intermediate_size": 32,
    "conv_dim": (8, 8, 8),
    "conv_kernel": (20, 8, 8),
    "conv_stride": (10, 8, 4),
    "num_conv_pos_embeddings": 8,
    "num_conv_pos_embedding_groups": 2,
}
WHISPER = {
    "d_model": 16,
    "max_source_positions": 100,
    "encoder_layers": 4,
    "decoder_layers": 1,
    "encoder_attention_heads": 2,
    "decoder_attention_heads": 2,
    "encoder_ffn_dim": 32,
    "decoder_ffn_dim": 32,
}


def encoder_config(family):
    model_type, own = FAMILIES[family]
    config = AutoConfig.for_model(model_type, **(WHISPER if family == "whisper" else WAV2VEC2), **own)
    # Large enough that attention, and so a wrong mask or position bias, shows in the output.
    config.initializer_range = config.init_std = 0.2
    return config


def save_encoder(folder, family):
    """A folder that stands in for a pretrained encoder."""
    torch.manual_seed(0)
    AutoModel.from_config(encoder_config(family)).save_pretrained(folder)
    (WhisperFeatureExtractor(chunk_length=2) if family == "whisper" else Wav2Vec2FeatureExtractor()).save_pretrained(
        folder
    )
    return str(folder)


def model(family, **settings):
    torch.manual_seed(0)
    config = AdaptVIBAudioConfig(encoder_config=encoder_config(family), num_labels=3, **settings)
    return Wav2Vec2ForAdaptVIB(config).eval()


def tone(pitch=440, seconds=0.3, rate=RATE, seed=0):
    rng = np.random.default_rng(seed)
    time = np.arange(round(seconds * rate)) / rate
    wave = 0.4 * np.sin(2 * np.pi * pitch * rng.uniform(0.99, 1.01) * time) + 0.005 * rng.standard_normal(len(time))
    return wave.astype(np.float32)


def write(path, samples, rate=RATE, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, **options)
    return path


def write_classes(folder, count=4, seed=0):
    """A subfolder of clips of uneven length for each pitch."""
    for label, pitch in PITCHES.items():
        for index in range(count):
            write(folder / label / f"{index}.wav", tone(pitch, 0.2 + 0.07 * index, seed=100 * seed + index))
    return folder
