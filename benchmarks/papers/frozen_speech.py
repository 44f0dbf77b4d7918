"""The speech task for a frozen encoder, which encodes each clip once for all the runs of a process."""

from typing import Any

import numpy as np
import torch
from transformers import PreTrainedModel

from adapt_hf.data.examples import Examples
from adapt_hf.tasks.speech import SpeechTask


class FrozenSpeech(SpeechTask):
    def __init__(self) -> None:
        self.encoded: dict[tuple[Any, ...], Any] = {}

    def encode_training(self, examples: Examples, processor: Any, model: PreTrainedModel) -> Any:
        key = (*model.config.pooled_layers, *examples.column("audio"))
        if key not in self.encoded:
            self.encoded[key] = super().encode_training(examples, processor, model)
        return self.encoded[key]

    @torch.no_grad()
    def logits(self, model: PreTrainedModel, processor: Any, examples: Examples) -> np.ndarray:
        pooled = torch.stack([row["pooled_states"] for row in self.encode_training(examples, processor, model)])
        return model(pooled_states=pooled.to(model.device)).logits.double().cpu().numpy()
