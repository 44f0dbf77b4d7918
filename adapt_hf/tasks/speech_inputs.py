"""Clips as a speech model's inputs: decoded when they are needed, or run once through its frozen layers."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedConfig, PreTrainedModel

from ..console import track
from ..models.configuration_speech import AdaptVIBAudioConfig
from ..models.modeling_speech import GROUP_SAMPLES, pad_frames
from ..runtime.audio import Clip, load_clip

Row = dict[str, Any]

# A stock wav2vec2 model masks spans of 10 frames in training, and fails on a batch that is shorter.
FEWEST_STOCK_SAMPLES = 4_000


def reads_mels(processor: Any) -> bool:
    return processor.model_input_names[0] == "input_features"


@dataclass(frozen=True)
class ClipReader:
    """Turns a clip into the rows that a model with this config takes."""

    processor: Any
    config: PreTrainedConfig

    @property
    def stock(self) -> bool:
        return not isinstance(self.config, AdaptVIBAudioConfig)

    def inputs(self, clip: Clip, window: int | None = None) -> list[Row]:
        """One row for the whole clip, or one for each of its equal windows of at most `window` samples."""
        samples = load_clip(clip, self.processor.sampling_rate)
        if not reads_mels(self.processor):
            samples = self.extract(samples)
        parts = np.array_split(samples, math.ceil(len(samples) / (window or len(samples))))
        if reads_mels(self.processor):
            return [{"input_features": self.extract(part)} for part in parts]
        fewest = FEWEST_STOCK_SAMPLES if self.stock else 0
        return [{"input_values": np.pad(part, (0, max(0, fewest - len(part))))} for part in parts]

    def extract(self, samples: np.ndarray) -> np.ndarray:
        extracted = self.processor(samples, sampling_rate=self.processor.sampling_rate)
        return np.asarray(extracted[self.processor.model_input_names[0]][0], dtype=np.float32)


class ClipRows(Sequence[Row]):
    """A dataset that keeps no sound in memory. With `window`, each window of a long clip is a row with its label."""

    def __init__(
        self, reader: ClipReader, clips: list[Clip], labels: list[Any] | None, window: int | None = None
    ) -> None:
        self.reader, self.clips, self.labels, self.window = reader, clips, labels, window
        self.parts = [(index, 0) for index in range(len(clips))]
        self.samples = 0
        if window is not None:
            lengths = [len(load_clip(clip, reader.processor.sampling_rate)) for clip in clips]
            self.parts = [(index, part) for index, n in enumerate(lengths) for part in range(math.ceil(n / window))]
            self.samples = sum(lengths)

    def __len__(self) -> int:
        return len(self.parts)

    def __getitem__(self, position: Any) -> Any:
        index, part = self.parts[position]
        row = self.reader.inputs(self.clips[index], self.window)[part]
        return row if self.labels is None else {**row, "labels": self.labels[index]}


def collate(rows: list[Row]) -> dict[str, Tensor]:
    """Pads waveforms or frames and adds their mask. All else is stacked."""
    batch = {}
    for name in rows[0]:
        cells = [torch.as_tensor(row[name]) for row in rows]
        if name in ("input_values", "inputs_embeds"):
            batch[name], mask = pad_frames(cells)
            batch["attention_mask"] = mask.long()
        else:
            batch[name] = torch.stack(cells)
    return batch


def batches(rows: Sequence[Row], device: torch.device, description: str) -> Iterator[dict[str, Tensor]]:
    """Waveforms in order, in batches of bounded size: a number of rows would not bound their memory."""

    def batch() -> dict[str, Tensor]:
        return {name: cell.to(device) for name, cell in collate(waiting).items()}

    waiting: list[Row] = []
    for row in track(rows, description, len(rows)):
        lengths = [len(one["input_values"]) for one in (*waiting, row)]
        # Padding costs as much as sound, so a batch also ends where too much of it would be padding.
        if waiting and max(lengths) * len(lengths) > min(GROUP_SAMPLES // 4, 1.5 * sum(lengths)):
            yield batch()
            waiting = []
        waiting.append({"input_values": row["input_values"]})
    if waiting:
        yield batch()


def cached_rows(model: PreTrainedModel, rows: ClipRows, layers: int) -> list[Row]:
    """The same rows after the model's lowest `layers`, which are run here, once and without dropout."""
    cached = [
        {name: cell.cpu() for name, cell in row.items()}
        for batch in batches(rows, model.device, "Encoding clips")
        for row in model.cached_inputs(batch["input_values"], batch["attention_mask"], layers)
    ]
    labels = rows.labels or []
    return [{**row, "labels": labels[index]} for row, (index, _) in zip(cached, rows.parts, strict=True)]
