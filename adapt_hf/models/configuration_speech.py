"""The config of the speech model."""

from .configuration_adapt import AdaptVIBConfig


class AdaptVIBAudioConfig(AdaptVIBConfig):
    """The config of `Wav2Vec2ForAdaptVIB`.

    Args:
        pooled_layers: The first and the last layer, counted from 1, whose frames are averaged for the head. Layers
            above the last are dropped. By default they are the middle ones: 4 to 9 of 12.
        window_samples: Longer clips are encoded in equal windows of at most this many samples.
    """

    model_type = "adapt_vib_audio"
    default_encoder_type = "wav2vec2"

    pooled_layers: list[int] | None = None
    window_samples: int = 240_000
