"""Each family of speech encoders in two steps: from one unpadded waveform to frames, and through one layer.

The encoders' own `forward` will not do. It lets padding into group norm, cannot start at a middle layer, and in
Whisper takes nothing but 30 seconds.
"""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import AutoModel, PreTrainedConfig, PreTrainedModel
from transformers.audio_utils import mel_filter_bank

SAMPLING_RATE = 16_000
FRAME_SAMPLES = 320


class Wav2Vec2Family:
    """wav2vec2 (with XLS-R and MMS) and HuBERT."""

    #: Frames that `frames` adds after a clip's own. The layers see them, and pooling leaves them out.
    silent_frames = 0

    def build(self, config: PreTrainedConfig) -> PreTrainedModel:
        """The encoder without the parts that are never run: a parameter with no gradient breaks DDP."""
        config.update({"mask_time_prob": 0.0, "mask_feature_prob": 0.0, "layerdrop": 0.0, "add_adapter": False})
        model = AutoModel.from_config(config)
        if config.do_stable_layer_norm:
            model.encoder.layer_norm = nn.Identity()
        return model

    def longest(self, config: PreTrainedConfig) -> float:
        """The most samples that the encoder takes at once."""
        return float("inf")

    def frames(self, model: PreTrainedModel, samples: Tensor) -> Tensor:
        """The first layer's input, (frames, width)."""
        states = model.feature_projection(model.feature_extractor(samples[None].to(model.dtype)).transpose(1, 2))
        states, encoder = _first(states), model.encoder
        return encoder.dropout(encoder.layer_norm(states + encoder.pos_conv_embed(states)))[0]

    def layer_inputs(self, model: PreTrainedModel, states: Tensor, mask: Tensor) -> dict[str, Any]:
        """What each layer takes beside the states."""
        if mask.all():
            return {"attention_mask": None}
        bias = torch.zeros_like(mask, dtype=states.dtype).masked_fill(~mask, torch.finfo(states.dtype).min)
        return {"attention_mask": bias[:, None, None].expand(-1, 1, mask.shape[1], -1)}

    def through(self, layer: nn.Module, states: Tensor, inputs: dict[str, Any]) -> Tensor:
        return _first(layer(states, **inputs))


class WavLMFamily(Wav2Vec2Family):
    def layer_inputs(self, model: PreTrainedModel, states: Tensor, mask: Tensor) -> dict[str, Any]:
        # The first layer owns the position bias of them all, and a pass may start above it.
        rows, length = mask.shape
        bias = model.encoder.layers[0].attention.compute_bias(length, length).repeat(rows, 1, 1)
        return {"attention_mask": mask, "position_bias": bias}


class WhisperFamily(Wav2Vec2Family):
    """Whisper's encoder on the clip's own frames, with as many of its position embeddings as they need."""

    # It was trained on clips followed by silence, and its upper layers do worse on short clips without any.
    silent_frames = 25

    def build(self, config: PreTrainedConfig) -> PreTrainedModel:
        config.update({"encoder_layerdrop": 0.0, "decoder_layers": 0})
        model = AutoModel.from_config(config)
        del model.decoder
        model.encoder.layer_norm = nn.Identity()
        return model

    def longest(self, config: PreTrainedConfig) -> float:
        return (config.max_source_positions - self.silent_frames) * FRAME_SAMPLES

    def frames(self, model: PreTrainedModel, samples: Tensor) -> Tensor:
        encoder = model.encoder
        mels = log_mel(F.pad(samples, (0, self.silent_frames * FRAME_SAMPLES)), encoder.num_mel_bins).to(model.dtype)
        states = F.gelu(encoder.conv2(F.gelu(encoder.conv1(mels[None]))))[0].T
        return F.dropout(states + encoder.embed_positions.weight[: len(states)], encoder.dropout, encoder.training)


FAMILIES = {
    "wav2vec2": Wav2Vec2Family(),
    "hubert": Wav2Vec2Family(),
    "wavlm": WavLMFamily(),
    "whisper": WhisperFamily(),
}


def family_of(config: PreTrainedConfig) -> Wav2Vec2Family:
    if config.model_type not in FAMILIES:
        raise ValueError(
            f"A {config.model_type} model cannot encode sound here. Use wav2vec2, XLS-R, HuBERT, WavLM or Whisper."
        )
    return FAMILIES[config.model_type]


def log_mel(samples: Tensor, bands: int) -> Tensor:
    """Whisper's input, (bands, steps), as its feature extractor makes it but without the padding."""
    with torch.autocast(samples.device.type, enabled=False):
        window = torch.hann_window(400, device=samples.device)
        spectrum = torch.stft(samples.float(), 400, FRAME_SAMPLES // 2, window=window, return_complex=True)
        power = spectrum[:, :-1].abs().square().contiguous()
        levels = (torch.from_numpy(_mel_filters(bands)).to(power) @ power).clamp(min=1e-10).log10()
        return (torch.maximum(levels, levels.max() - 8) + 4) / 4


@cache
def _mel_filters(bands: int) -> np.ndarray:
    filters = mel_filter_bank(201, bands, 0.0, 8000.0, SAMPLING_RATE, norm="slaney", mel_scale="slaney")
    return np.ascontiguousarray(filters.T, dtype=np.float32)


def _first(output: Any) -> Tensor:
    return output[0] if isinstance(output, tuple) else output
