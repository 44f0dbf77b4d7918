"""Configs, heads and models. These files ship inside checkpoints, so they import only torch, transformers and each other."""

from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification

from .configuration_adapt import AdaptVIBConfig
from .modeling_text import AdaptVIBModel, BertForAdaptVIB

# One row a task: the Auto class, the model that it loads, and the bare encoder that `AutoModel` loads.
MODELS = [
    (AutoModelForSequenceClassification, BertForAdaptVIB, AdaptVIBModel),
]

for auto_class, model_class, encoder_class in MODELS:
    config_class = model_class.config_class
    AutoConfig.register(config_class.model_type, config_class, exist_ok=True)
    AutoModel.register(config_class, encoder_class, exist_ok=True)
    auto_class.register(config_class, model_class, exist_ok=True)

__all__ = ["AdaptVIBConfig", "BertForAdaptVIB"]
