"""Configs: an encoder's own config, wrapped together with the head's settings."""

from typing import Any

from transformers import AutoConfig, PreTrainedConfig

from .shipping import ShipsCode

# Only a model with `TokenVectors` is stamped with the second, so that earlier releases still open any other.
FORMAT_VERSION, NEWEST_FORMAT = 2, 3


class TokenVectorsConfig(PreTrainedConfig):
    """The config of `TokenVectors`, as an `encoder_config`.

    Args:
        token_vectors: How many of the tokenizer's `vocab_size` tokens have a vector.
        pair_vectors: How many pairs of tokens may have one.
        pair_hashes: A pair is known by a hash below this, so a few unseen pairs get another's vector.
        weighted_positions: Every later position has the weight of the last of these.
    """

    model_type = "adapt_token_vectors"

    vocab_size: int = 30_522
    hidden_size: int = 64
    token_vectors: int = 30_522
    pair_vectors: int = 2**14
    pair_hashes: int = 2**18
    weighted_positions: int = 16
    num_hidden_layers: int = 0
    max_position_embeddings: int = 2**15


def is_tiny(config: PreTrainedConfig) -> bool:
    """Whether it is the config of `TokenVectors`, or of a model on top of them."""
    return (getattr(config, "encoder_config", None) or config).model_type == TokenVectorsConfig.model_type


class AdaptVIBConfig(ShipsCode, PreTrainedConfig):
    """The config of `BertForAdaptVIB`. Loading a plain encoder's config through it wraps that config.

    Each task has its own `model_type`: under the encoder's, the Auto classes would load a stock model.

    Args:
        encoder_config: The encoder's config.
        head_type: `prototype` (distances to class prototypes), `printed` (ADAPT eq. 14) or `linear` (no bottleneck).
        pooling: `mean`, `cls`, `lasttoken`, `max` or `weightedmean`, as in sentence-transformers; or for pairs
            `aligned`, which encodes each sentence alone and matches their tokens.
        pools_prompt: Whether the opening tokens are pooled with the text's.
        dense: The layers after pooling: each one's `in_features`, `out_features`, `bias` and `activation`.
        normalize: Whether the pooled vector is then scaled to length 1.
        window_tokens: A longer row is read in windows of this length. Without it, the tokenizer must cut such rows.
        opening_tokens: How many tokens the tokenizer puts before a text, its prompt included.
        closing_tokens: How many it puts after one.
        separator_id: The token at which `aligned` parts a pair.
        bottleneck_size: The code's width; by default, the features'.
        classifier_hidden_size: The tanh units in the printed head's classifier, which is linear without them.
        curvature: The starting c of a ball of curvature -c. 0 is Euclidean; `None` lets our trainers estimate it.
        train_curvature: Whether c is trained.
        beta: The weight of the KL term in the first epoch.
        samples: Codes drawn for each row in training. With 0 the mean code is used, as in prediction.
        strangeness_quantiles: Of genuine unseen rows, as calibration found them. With these, one class a row comes
            with a `familiarity`.
        label_thresholds: For multi-label, the probability above which each label is given, in place of one half.
    """

    model_type = "adapt_vib"
    sub_configs = {"encoder_config": AutoConfig}
    keys_to_ignore_at_inference = ["kl", "at_edge", "codes", "familiarity"]
    default_encoder_type = "bert"

    encoder_config: Any = None
    head_type: str = "prototype"
    pooling: str = "mean"
    pools_prompt: bool = True
    dense: list[dict[str, Any]] | None = None
    normalize: bool = False
    window_tokens: int | None = None
    opening_tokens: int = 1
    closing_tokens: int = 1
    separator_id: int | None = None
    bottleneck_size: int | None = None
    classifier_hidden_size: int | None = None
    curvature: float | None = None
    train_curvature: bool = True
    beta: float = 1e-5
    samples: int = 5
    strangeness_quantiles: list[float] | None = None
    label_thresholds: list[float] | None = None
    format_version: int = FORMAT_VERSION

    def __post_init__(self, **kwargs: Any) -> None:
        if self.format_version > NEWEST_FORMAT:
            raise ValueError(
                f"This model has format version {self.format_version}, and this adapt-hf reads up to "
                f"{NEWEST_FORMAT}. Upgrade adapt-hf."
            )
        if not isinstance(self.encoder_config, PreTrainedConfig):
            stored = self.encoder_config or {"model_type": self.default_encoder_type}
            ours = stored["model_type"] == TokenVectorsConfig.model_type
            self.encoder_config = TokenVectorsConfig(**stored) if ours else AutoConfig.for_model(**stored)
        if is_tiny(self.encoder_config):
            self.format_version = NEWEST_FORMAT
        super().__post_init__(**kwargs)

    @classmethod
    def get_config_dict(cls, *args: Any, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        stored, kwargs = super().get_config_dict(*args, **kwargs)
        if stored and stored.get("model_type") != cls.model_type:
            stored = {"model_type": cls.model_type, "encoder_config": stored.get("encoder_config", stored)}
        return stored, kwargs

    def get_text_config(self, *args: Any, **kwargs: Any) -> PreTrainedConfig:
        return self.encoder_config


class AdaptVIBTokenConfig(AdaptVIBConfig):
    """The config of `BertForAdaptVIBTokenClassification`.

    Args:
        split_tags: Whether types are scored apart from boundaries. By default, for a prototype head and IOB2 labels.
        neighbours: Whether the head also reads the tokens on either side of the one that it tags.
        word_shapes: Whether the model takes `word_shapes`, which tell an uncased encoder how each word was written.
        entity_calibration: The factor and the offset that turn the log odds of an entity's least sure word into those
            of the entity being right.
    """

    model_type = "adapt_vib_token"

    split_tags: bool | None = None
    neighbours: bool = False
    word_shapes: bool = False
    entity_calibration: list[float] | None = None
