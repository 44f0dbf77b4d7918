"""One class for each sound clip."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import nn
from transformers import (
    AutoFeatureExtractor,
    AutoModelForAudioClassification,
    PreTrainedConfig,
    PreTrainedModel,
    Wav2Vec2FeatureExtractor,
    WhisperFeatureExtractor,
)

from ..console import notice, track
from ..data.examples import Examples
from ..errors import AdaptError
from ..models.configuration_speech import AdaptVIBAudioConfig
from ..models.modeling_speech import Wav2Vec2ForAdaptVIB
from ..models.speech_encoders import FRAME_SAMPLES, SAMPLING_RATE, family_of
from ..options import RunOptions
from ..runtime.audio import load_clip
from ..storage.loading import encoder_config
from ..training.features import backbone, evaluating
from ..training.mixup.layers import find_layers
from .base import Base, RowTask
from .scoring import SpeechScoring
from .speech_inputs import ClipReader, ClipRows, Row, batches, cached_rows, collate, reads_mels

# About four hours of sound at a width of 768.
CACHE_BYTES = 2 * 2**30
CONVOLUTIONS = ("feature_extractor", "conv1", "conv2")


class SpeechTask(SpeechScoring, RowTask):
    model_class = Wav2Vec2ForAdaptVIB
    stock_class = AutoModelForAudioClassification

    def supports_config(self, config: PreTrainedConfig) -> bool:
        if isinstance(config, AdaptVIBAudioConfig):
            return True
        return any(name.endswith("Classification") for name in config.architectures or []) and any(
            hasattr(config, field) for field in ("conv_stride", "num_mel_bins")
        )

    def load_processor(self, model: str, config: PreTrainedConfig) -> Any:
        try:
            family_of(encoder_config(config))
        except ValueError as error:
            raise AdaptError(str(error)) from None
        processor = AutoFeatureExtractor.from_pretrained(model, trust_remote_code=False)
        # With a mask, the stock pipeline tells a clip's own samples from the padding.
        processor.return_attention_mask = not reads_mels(processor)
        return processor

    def configure(
        self, base: Base, examples: Examples, options: RunOptions, head: dict[str, Any] | None
    ) -> tuple[Base, dict[str, Any]]:
        if options.max_length is not None:
            raise AdaptError("--max-length counts tokens, and clips are used whole. Leave it out.")
        return super().configure(base, examples, options, head)

    def prepare(self, model: PreTrainedModel, processor: Any, examples: Examples) -> Any:
        """Whisper's extractor pads every clip to 30 seconds, which costs ten times what a short clip needs."""
        if not reads_mels(processor):
            return processor
        if isinstance(model.config, AdaptVIBAudioConfig):
            return Wav2Vec2FeatureExtractor(do_normalize=False, return_attention_mask=True)
        longest = max(len(load_clip(clip, SAMPLING_RATE)) for clip in examples.column("audio"))
        seconds = min(math.ceil(longest / SAMPLING_RATE), processor.chunk_length)
        positions = seconds * SAMPLING_RATE // FRAME_SAMPLES
        table = model.encoder.embed_positions.weight[:positions].detach().clone()
        model.encoder.embed_positions = nn.Embedding.from_pretrained(table)
        model.config.max_source_positions = model.encoder.max_source_positions = positions
        return WhisperFeatureExtractor(feature_size=processor.feature_size, chunk_length=seconds)

    def freeze(self, model: PreTrainedModel, part: str) -> None:
        """A number freezes that many layers and all that lies beneath them; `embeddings` are the convolutions."""
        layers = find_layers(model)
        encoder = backbone(model)
        if part == "embeddings":
            for name, module in encoder.named_modules():
                if name.rpartition(".")[2] in CONVOLUTIONS:
                    module.requires_grad_(False)
        elif part == "encoder" or str(part) in map(str, range(len(layers) + 1)):
            encoder.requires_grad_(False)
            layers[len(layers) if part == "encoder" else int(part) :].requires_grad_(True)
        elif part != "none":
            raise AdaptError(
                f"freeze is {part!r}; choose none, embeddings, encoder or a number of layers from 0 to {len(layers)}."
            )
        if part != "none" and hasattr(encoder, "feature_extractor"):
            encoder.feature_extractor._freeze_parameters()  # or it makes the waveform ask for a gradient

    def encode(self, examples: Examples, processor: Any, config: PreTrainedConfig) -> Sequence[Row]:
        return examples.column("encoded") if "encoded" in examples.rows[0] else self.rows(examples, processor, config)

    def with_features(self, examples: Examples, dataset: Any) -> Examples:
        """A frozen encoder has made one vector of each clip, which was nearly all of the work."""
        if not isinstance(dataset, list) or len(dataset) != len(examples) or "inputs_embeds" in dataset[0]:
            return examples
        return replace(examples, rows=[row | {"encoded": own} for row, own in zip(examples.rows, dataset, strict=True)])

    def rows(self, examples: Examples, processor: Any, config: PreTrainedConfig, window: int | None = None) -> ClipRows:
        labels = self.targets(examples, config) if "label" in examples.rows[0] else None
        return ClipRows(ClipReader(processor, config), examples.column("audio"), labels, window)

    def encode_training(
        self, examples: Examples, processor: Any, model: PreTrainedModel, mixed: bool = False
    ) -> Sequence[Row]:
        if "encoded" in examples.rows[0]:
            return examples.column("encoded")
        frozen = frozen_layers(model) if isinstance(model, Wav2Vec2ForAdaptVIB) else None
        window = None if frozen == len(find_layers(model)) else window_of(model, processor)
        rows = self.rows(examples, processor, model.config, window)
        if len(rows) > len(examples):
            seconds = window_of(model, processor) / SAMPLING_RATE
            notice(f"Clips over {seconds:g} seconds are trained on in windows, each with its clip's label.")
        if frozen is None:
            return rows
        if rows.samples // FRAME_SAMPLES * model.feature_size() * 4 > CACHE_BYTES:
            notice("There is too much sound to keep the frozen layers' output in memory, so they run in every step.")
            return rows
        with evaluating(model):
            return cached_rows(model, rows, frozen)

    def collator(self, processor: Any) -> Callable[[list[Any]], Any]:
        return collate

    @torch.no_grad()
    def embed(self, model: PreTrainedModel, processor: Any, examples: Examples) -> torch.Tensor:
        rows = ClipRows(ClipReader(processor, model.config), examples.column("audio"), None)
        with evaluating(model):
            return torch.cat([model.embed(**batch).float().cpu() for batch in batches(rows, model.device, "Embedding")])

    def forward(self, model: PreTrainedModel, processor: Any, examples: Examples) -> Iterator[tuple[Any, Any]]:
        reader, clips, done = ClipReader(processor, model.config), examples.column("audio"), 0
        if reader.stock:
            outputs = ({"logits": stock_logits(model, reader, clip)} for clip in track(clips, "Predicting", len(clips)))
        else:
            outputs = (model(**batch) for batch in batches(ClipRows(reader, clips, None), model.device, "Predicting"))
        with evaluating(model):
            for output in outputs:
                yield range(done, done := done + len(output["logits"])), output


def frozen_layers(model: Wav2Vec2ForAdaptVIB) -> int | None:
    """How many layers lie beneath the first weight that trains; `None` if that one is beneath them all."""
    layers = model.encoder_layers
    beneath = set(model.base_model.parameters()) - set(layers.parameters())
    if any(parameter.requires_grad for parameter in beneath):
        return None
    trains = [any(parameter.requires_grad for parameter in layer.parameters()) for layer in layers]
    return [*trains, True].index(True)


def window_of(model: PreTrainedModel, processor: Any) -> int:
    if reads_mels(processor):
        return processor.n_samples
    return getattr(model, "window_samples", AdaptVIBAudioConfig.window_samples)


def stock_logits(model: PreTrainedModel, reader: ClipReader, clip: Any) -> torch.Tensor:
    """The mean over the clip's windows. Each runs alone, because a stock model lets padding change its answer."""
    windows = [collate([row]) for row in reader.inputs(clip, window_of(model, reader.processor))]
    inputs = [{name: cell.to(model.device) for name, cell in window.items()} for window in windows]
    return torch.stack([model(**window).logits.float() for window in inputs]).mean(0)
