"""An export that gives a sound clip one class. Its graph takes one window at a time."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from .answers import Prediction, Row
from .audio import Clip, load_clip
from .errors import AdaptError
from .exported import Exported


class ExportedSpeech(Exported):
    fields = ("audio",)

    def as_row(self, given: Any) -> Row:
        """`adapt-hf predict` repeats any bare string as `text`, and a clip's path too."""
        return {"text": given} if isinstance(given, str) else super().as_row(given)

    def checked(self, row: Row) -> Row:
        clip = row.get("audio", row.get("text", row))
        if not isinstance(clip, str | Path | bytes | dict):
            raise AdaptError("A clip is a path, a file's bytes, or a dict with array and sampling_rate.")
        return {"audio": str(clip) if isinstance(clip, Path) else {"bytes": clip} if isinstance(clip, bytes) else clip}

    def windows(self, clip: Clip) -> list[np.ndarray]:
        """Equal parts of the clip, each as a batch of one."""
        samples, settings = load_clip(clip, self.settings["sampling_rate"]), self.settings
        if settings["normalize"]:
            samples = (samples - samples.mean()) / np.sqrt(samples.var() + 1e-7)
        if settings["trims_zeros"]:
            samples = np.trim_zeros(samples, "b")
        parts = np.array_split(samples, max(1, math.ceil(len(samples) / settings["window_samples"])))
        return [np.pad(part, (0, max(0, settings["fewest_samples"] - len(part))))[None] for part in parts]

    def answer(self, rows: list[Row]) -> list[Prediction]:
        return [self.answers_of(self.run_clip(row["audio"]))[0] for row in rows]

    def run_clip(self, clip: Clip) -> dict[str, np.ndarray]:
        """Each call answers for all the windows so far, and hands what it found in them to the next."""
        outputs = {"windows": np.zeros((1, 0, self.session.get_inputs()[1].shape[2]), np.float32)}
        for window in self.windows(clip):
            outputs = self.run({"input_values": window, "earlier_windows": outputs["windows"]})
        return outputs
