"""The ONNX graphs of speech models, and the settings that `runtime/` needs to run them.

A clip's windows differ in length, and padding would change the answer. So the graph takes one window of each clip,
with the pooled features (or the logits) of its earlier windows.
"""

import copy
from typing import Any

import onnx_ir as ir
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import parametrize

from ..models.modeling_speech import FEWEST_SAMPLES, Wav2Vec2ForAdaptVIB
from ..models.speech_encoders import FRAME_SAMPLES, WavLMFamily, WhisperFamily, _first, _mel_filters
from ..runs.predicting.predictor import Predictor
from ..tasks.speech import window_of
from ..tasks.speech_inputs import FEWEST_STOCK_SAMPLES, reads_mels
from ..training.features import backbone
from .tracing import Inputs, head_outputs, trace

FFT_SAMPLES = 400


def speech_settings(source: Predictor) -> dict[str, Any]:
    processor, ours = source.processor, isinstance(source.model, Wav2Vec2ForAdaptVIB)
    mels = reads_mels(processor)
    return {
        "sampling_rate": processor.sampling_rate,
        "normalize": not mels and processor.do_normalize,
        "trims_zeros": ours,
        "window_samples": window_of(source.model, processor),
        "fewest_samples": processor.n_samples if mels else FEWEST_SAMPLES if ours else FEWEST_STOCK_SAMPLES,
    }


class LogMel(nn.Module):
    """Whisper's input for a batch. ONNX has no complex numbers, so the Fourier transform is a convolution."""

    waves: Tensor
    filters: Tensor

    def __init__(self, bands: int) -> None:
        super().__init__()
        steps = torch.arange(FFT_SAMPLES).double()
        angles = 2 * torch.pi / FFT_SAMPLES * steps[: FFT_SAMPLES // 2 + 1, None] * steps
        waves = torch.cat([angles.cos(), angles.sin()]) * torch.hann_window(FFT_SAMPLES)
        self.register_buffer("waves", waves[:, None].float())
        self.register_buffer("filters", torch.from_numpy(_mel_filters(bands)))

    def forward(self, samples: Tensor) -> Tensor:
        padded = F.pad(samples[:, None], (FFT_SAMPLES // 2,) * 2, "reflect")
        parts = F.conv1d(padded, self.waves, stride=FRAME_SAMPLES // 2)[..., :-1].square()
        levels = (self.filters @ parts.unflatten(1, (2, -1)).sum(1)).clamp(min=1e-10).log10()
        return (torch.maximum(levels, levels.amax((1, 2), keepdim=True) - 8) + 4) / 4


def frames(model: Any, samples: Tensor) -> Tensor:
    """The first transformer layer's input: `model.family.frames`, for a batch of unpadded windows."""
    base, encoder = model.base_model, model.base_model.encoder
    if isinstance(model.family, WhisperFamily):
        mels = model.log_mel(F.pad(samples, (0, model.family.silent_frames * FRAME_SAMPLES)))
        states = F.gelu(encoder.conv2(F.gelu(encoder.conv1(mels)))).mT
        return states + encoder.embed_positions(torch.arange(states.shape[1]))
    states = _first(base.feature_projection(base.feature_extractor(samples).mT))
    return encoder.layer_norm(states + encoder.pos_conv_embed(states))


def adapt_forward(model: Any, input_values: Tensor, earlier_windows: Tensor) -> dict[str, Tensor]:
    states = frames(model, input_values)
    pooled = model.climb(states, torch.ones_like(states[..., 0]).bool(), 0, len(model.encoder_layers))[1]
    windows = torch.cat([earlier_windows, pooled[:, None]], 1)
    return head_outputs(model, windows.mean(1)) | {"windows": windows}


def stock_forward(model: Any, input_values: Tensor, earlier_windows: Tensor) -> dict[str, Tensor]:
    logits = model(model.log_mel(input_values) if hasattr(model, "log_mel") else input_values).logits
    windows = torch.cat([earlier_windows, logits[:, None]], 1)
    return {"logits": windows.mean(1), "windows": windows}


def speech_graph(source: Predictor) -> ir.Model:
    """Changes the source's model in place, which cannot predict afterwards."""
    model, encoder = source.model, backbone(source.model)
    ours, mels = isinstance(model, Wav2Vec2ForAdaptVIB), reads_mels(source.processor)
    for module in list(filter(parametrize.is_parametrized, model.modules())):
        parametrize.remove_parametrizations(module, "weight")
    if hasattr(encoder.config, "num_mel_bins"):
        model.log_mel = LogMel(encoder.config.num_mel_bins)
    if ours and not isinstance(model.family, WavLMFamily):
        model.family = copy.copy(model.family)
        model.family.layer_inputs = lambda *_: {"attention_mask": None}
    length = source.processor.n_samples if mels else min(8000, window_of(model, source.processor))
    width = model.feature_size() if ours else model.config.num_labels
    inputs: Inputs = {
        "input_values": (torch.zeros(2, length), ("batch", None if mels else "samples")),
        "earlier_windows": (torch.zeros(2, 3, width), ("batch", "earlier")),
    }
    return trace(model, adapt_forward if ours else stock_forward, inputs, "windows")
