"""Sound clips, on wav2vec2, XLS-R, HuBERT, WavLM or Whisper's encoder."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import parametrize
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedModel
from transformers.modeling_outputs import BaseModelOutput
from transformers.utils import ModelOutput

from .configuration_speech import AdaptVIBAudioConfig
from .modeling_base import AdaptVIBOutput, EncoderModel, HeadedModel
from .speech_encoders import family_of

# Shorter clips are padded to this: two frames, after convolutions that need 400 samples for one.
FEWEST_SAMPLES = 800
# Windows go through the layers in groups of about this many samples, so that memory does not grow with a clip.
GROUP_SAMPLES = 1_000_000


def middle_layers(depth: int) -> list[int]:
    """The first and last layer to pool. Lower ones mostly tell who speaks; the top ones keep little but the words."""
    return [math.ceil(depth / 3), math.ceil(3 * depth / 4)]


def pad_frames(rows: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """Rows of uneven length as one tensor, and the mask of what is real."""
    states = pad_sequence(list(rows), batch_first=True)
    lengths = torch.tensor([len(row) for row in rows], device=states.device)
    return states, torch.arange(states.shape[1], device=states.device) < lengths[:, None]


class AdaptVIBAudioModel(EncoderModel):
    """What `AutoModel` loads from a `Wav2Vec2ForAdaptVIB` checkpoint: the encoder, up to its last pooled layer."""

    config_class = AdaptVIBAudioConfig
    main_input_name = "input_values"
    input_modalities = "audio"
    _supports_flash_attn = False

    def build_encoder(self) -> PreTrainedModel:
        config, encoder = self.config, self.config.encoder_config
        self.family = family_of(encoder)
        depth = encoder.num_hidden_layers
        layers = config.pooled_layers = list(config.pooled_layers or middle_layers(depth))
        if len(layers) != 2 or not 1 <= layers[0] <= layers[1] <= depth:
            raise ValueError(f"pooled_layers is {layers}; give a first and a last layer from 1 to {depth}.")
        if config.pooling != "mean":
            raise ValueError(f"pooling is {config.pooling!r}, but sound has no first token: its frames are averaged.")
        encoder.num_hidden_layers, encoder.architectures = layers[1], None
        return self.family.build(encoder)

    def post_init(self) -> None:
        super().post_init()
        # A plain checkpoint's weights that `build_encoder` leaves out on purpose.
        left_out = r"layers\.\d+\.|decoder\.|encoder\.layer_norm\.|masked_spec_embed|adapter\.|quantizer\.|proj"
        self._keys_to_ignore_on_load_unexpected = {*self._keys_to_ignore_on_load_unexpected, left_out}  # type: ignore[assignment]

    @property
    def encoder_layers(self) -> nn.ModuleList:
        return self.base_model.encoder.layers

    @property
    def lowest_pooled_layer(self) -> int:
        return self.config.pooled_layers[0]

    @property
    def window_samples(self) -> int:
        return int(min(self.config.window_samples, self.family.longest(self.config.encoder_config)))

    def get_input_embeddings(self) -> nn.Module:
        raise NotImplementedError("Sound has no token embeddings.")

    def windows(self, input_values: Tensor, attention_mask: Tensor | None) -> list[Sequence[Tensor]]:
        """Each clip's own samples, in equal windows.

        Zeros at the end count as padding with or without a mask, because some feature extractors give none.
        """
        clips: list[Sequence[Tensor]] = []
        for index, samples in enumerate(input_values):
            if attention_mask is not None:
                samples = samples[attention_mask[index].bool()]
            sounding = samples.nonzero()
            samples = samples[: int(sounding[-1]) + 1 if len(sounding) else 0]
            samples = F.pad(samples, (0, max(0, FEWEST_SAMPLES - len(samples))))
            clips.append(samples.tensor_split(math.ceil(len(samples) / self.window_samples)))
        return clips

    def frames(self, input_values: Tensor, attention_mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The first layer's input with one row a clip, and its mask: `inputs_embeds` and `attention_mask`."""
        return pad_frames([torch.cat(self._frames_of(clip)) for clip in self.windows(input_values, attention_mask)])

    def _frames_of(self, windows: Sequence[Tensor]) -> list[Tensor]:
        with parametrize.cached():  # or wav2vec2's weight norm is worked out again for each window
            return [self.family.frames(self.base_model, window) for window in windows]

    def climb(self, states: Tensor, mask: Tensor, start: int, stop: int) -> tuple[Tensor, Tensor]:
        """The states after the layers from `start` to `stop`, and those layers' share of each row's pooled vector."""
        first, last = self.config.pooled_layers
        inputs = self.family.layer_inputs(self.base_model, states, mask)
        own = mask & (mask.cumsum(1) <= mask.sum(1, keepdim=True) - self.family.silent_frames)
        weights = own[..., None] / own.sum(1).clamp(min=1)[:, None, None] / (last - first + 1)
        pooled = torch.zeros_like(states[:, 0], dtype=torch.float32)
        for depth in range(start, stop):
            states = self.family.through(self.encoder_layers[depth], states, inputs)
            if depth + 1 >= first:
                # Normalised, or the layers and frames with the largest values would drown the rest.
                pooled = pooled + (F.layer_norm(states.float(), states.shape[-1:]) * weights).sum(1)
        return states, pooled

    def climb_windows(self, windows: Sequence[Tensor], stop: int) -> Iterator[tuple[Tensor, Tensor]]:
        """The same for each window's samples, from the start."""
        size = max(1, GROUP_SAMPLES // max(map(len, windows)))
        for start in range(0, len(windows), size):
            frames, mask = pad_frames(self._frames_of(windows[start : start + size]))
            states, pooled = self.climb(frames, mask, 0, stop)
            yield from ((row[kept], vector) for row, kept, vector in zip(states, mask, pooled, strict=True))

    def forward(self, input_values: Tensor, attention_mask: Tensor | None = None) -> BaseModelOutput:
        depth = len(self.encoder_layers)
        clips = self.windows(input_values, attention_mask)
        rows = [torch.cat([states for states, _ in self.climb_windows(clip, depth)]) for clip in clips]
        return BaseModelOutput(last_hidden_state=pad_frames(rows)[0])


class Wav2Vec2ForAdaptVIB(HeadedModel, AdaptVIBAudioModel):
    """Classifies 16 kHz waveforms of any length. A clip's answer never depends on the others in its batch."""

    config_class = AdaptVIBAudioConfig

    def features(self, **inputs: Any) -> tuple[Tensor, ModelOutput]:
        if inputs.get("output_hidden_states") or inputs.get("output_attentions"):
            raise ValueError("This model returns no hidden states or attentions. `embed` gives what its head scores.")
        mask, depth = inputs.get("attention_mask"), len(self.encoder_layers)
        if "input_values" in inputs:
            clips = self.windows(inputs["input_values"], mask)
            windows = [window for clip in clips for window in clip]
            pooled = torch.stack([vector for _, vector in self.climb_windows(windows, depth)])
            return torch.stack([rows.mean(0) for rows in pooled.split([len(clip) for clip in clips])]), ModelOutput()
        if "inputs_embeds" in inputs:
            states = inputs["inputs_embeds"]
            mask = torch.ones_like(states[..., 0]) if mask is None else mask
            start = int(inputs["cached_layers"][0, 0]) if "cached_layers" in inputs else 0
            return self.climb(states, mask.bool(), start, depth)[1] + inputs.get("pooled_states", 0), ModelOutput()
        if "pooled_states" in inputs:
            return inputs["pooled_states"], ModelOutput()
        raise ValueError(
            "This model takes waveforms as input_values, on Whisper's encoder too. Make them with "
            "Wav2Vec2FeatureExtractor(do_normalize=False, return_attention_mask=True)."
        )

    @torch.no_grad()
    def cached_inputs(
        self, input_values: Tensor, attention_mask: Tensor | None, layers: int
    ) -> list[dict[str, Tensor]]:
        """For each clip, inputs that give the same answer without running the lowest `layers` again.

        Unless those are all the layers, each clip must fit in one window.
        """
        if layers == len(self.encoder_layers):
            pooled = self.embed(input_values=input_values, attention_mask=attention_mask)
            return [{"pooled_states": vector} for vector in pooled]
        windows = [window for (window,) in self.windows(input_values, attention_mask)]
        return [
            {"inputs_embeds": states, "pooled_states": vector, "cached_layers": torch.tensor([layers])}
            for states, vector in self.climb_windows(windows, layers)
        ]

    def forward(
        self,
        input_values: Tensor | None = None,
        attention_mask: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        pooled_states: Tensor | None = None,
        cached_layers: Tensor | None = None,
        labels: Tensor | None = None,
        **kwargs: Any,
    ) -> AdaptVIBOutput | tuple[Any, ...]:
        """Takes waveforms with a mask over their samples, or what `frames` or `cached_inputs` made of them."""
        return self.run(
            labels,
            input_values=input_values,
            attention_mask=attention_mask,
            inputs_embeds=inputs_embeds,
            pooled_states=pooled_states,
            cached_layers=cached_layers,
            **kwargs,
        )
