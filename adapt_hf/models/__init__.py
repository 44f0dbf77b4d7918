"""Configs, heads and models. These files ship inside checkpoints, so they need only torch and transformers."""

from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForAudioClassification,
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
)

from .modeling_speech import AdaptVIBAudioModel, Wav2Vec2ForAdaptVIB
from .modeling_tagging import AdaptVIBTokenModel, BertForAdaptVIBTokenClassification
from .modeling_text import AdaptVIBModel, BertForAdaptVIB

# One row a task: the Auto class, the model that it loads, and the bare encoder that `AutoModel` loads.
MODELS = [
    (AutoModelForAudioClassification, Wav2Vec2ForAdaptVIB, AdaptVIBAudioModel),
    (AutoModelForSequenceClassification, BertForAdaptVIB, AdaptVIBModel),
    (AutoModelForTokenClassification, BertForAdaptVIBTokenClassification, AdaptVIBTokenModel),
]

for auto_class, model_class, encoder_class in MODELS:
    config_class = model_class.config_class
    AutoConfig.register(config_class.model_type, config_class, exist_ok=True)
    AutoModel.register(config_class, encoder_class, exist_ok=True)
    auto_class.register(config_class, model_class, exist_ok=True)
    config_class.auto_classes = {
        "AutoConfig": config_class,
        "AutoModel": encoder_class,
        auto_class.__name__: model_class,
    }
