"""A frozen encoder gives a row the same features in every run, so runs that differ only in their heads share them."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import BertModel
from transformers.modeling_outputs import BaseModelOutput

from adapt_hf import Wav2Vec2ForAdaptVIB
from adapt_hf.training.features import evaluating


class FrozenFeatures:
    """For BERT, and for our speech models. Only a run whose encoder does not train may use them.

    Attributes:
        reused: Whether the latest run took features from an earlier one.
    """

    def __init__(self) -> None:
        self.known: dict[Any, dict[bytes, Tensor]] = defaultdict(dict)
        self.reused = False

    @contextmanager
    def sharing(self, encoder: str) -> Iterator[None]:
        bert_forward, speech_features = BertModel.forward, Wav2Vec2ForAdaptVIB.features
        earlier, self.reused = {key for own in self.known.values() for key in own}, False

        def remembered(model: Any, view: Any, inputs: Tensor, mask: Tensor, compute: Callable[[], Any]) -> list[Tensor]:
            known, rows = self.known[encoder, view], zip(inputs.cpu(), mask.bool().cpu(), strict=True)
            keys = [hashlib.sha256(row[real].numpy().tobytes()).digest() for row, real in rows]
            if not all(key in known for key in keys):
                with torch.no_grad(), evaluating(model):
                    known.update(zip(keys, compute(), strict=True))
            elif earlier.issuperset(keys):
                self.reused = True
            return [known[key] for key in keys]

        def states(model: Any, input_ids: Tensor, attention_mask: Tensor, **more: Any) -> BaseModelOutput:
            def compute() -> list[Tensor]:
                found = bert_forward(model, input_ids, attention_mask, **more).last_hidden_state
                return [row[real] for row, real in zip(found, attention_mask.bool(), strict=True)]

            return BaseModelOutput(pad_sequence(remembered(model, None, input_ids, attention_mask, compute), True))

        def pooled(model: Any, **inputs: Any) -> Any:
            if "input_values" not in inputs:
                return speech_features(model, **inputs)
            clips = model, tuple(model.config.pooled_layers), inputs["input_values"], inputs["attention_mask"]
            return torch.stack(remembered(*clips, lambda: speech_features(model, **inputs)[0])), {}

        with patch.object(BertModel, "forward", states), patch.object(Wav2Vec2ForAdaptVIB, "features", pooled):
            yield


FROZEN = FrozenFeatures()
