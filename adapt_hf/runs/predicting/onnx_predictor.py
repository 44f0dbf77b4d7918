"""An export behind the same `predict` and `evaluate` as a model in torch."""

from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ...console import track
from ...data.entities.rows import breaks_of
from ...data.examples import Examples
from ...runtime.answers import Prediction
from ...runtime.exported import EXPORT_KEY, export_config
from ...storage.record import Record, check_format
from ...tasks.scoring import SCORINGS
from .base import BasePredictor

# The class in `runtime` that runs each task. Only the one in use is imported, as in `predict.py`.
RUNNERS = {"tagging": "exported_entities.ExportedEntities", "speech": "exported_speech.ExportedSpeech"}
ROWS_AT_ONCE = 1000


def runner_of(task: str) -> Any:
    module, name = RUNNERS.get(task, "exported_texts.ExportedTexts").split(".")
    return getattr(import_module(f"...runtime.{module}", __package__), name)


class ExportedPredictor(BasePredictor):
    def __init__(self, folder: Path) -> None:
        config = export_config(folder, verify=False)
        check_format(config.get("adapt_hf") or {}, folder)
        self.model = self.processor = runner_of(task := config[EXPORT_KEY]["task"])(folder)
        self.folder, self.task, self._record = folder, SCORINGS[task], Record.of(SimpleNamespace(**config))

    @property
    def record(self) -> Record | None:
        return self._record

    @property
    def outputs(self) -> list[str]:
        return self.model.labels

    def cut_rows(self, examples: Examples) -> list[str]:
        if self.task.reader.name in RUNNERS:  # entities and clips are read whole
            return []
        return [examples.places[index] for index in self.model.cut_rows(examples.rows)]

    def answer(self, examples: Examples) -> list[Prediction]:
        answers, size = [], 1 if self.task.reader.name == "speech" else ROWS_AT_ONCE
        starts = range(0, len(examples), size)
        for start in track(starts, "Predicting") if len(starts) > 1 else starts:
            part = examples.select(range(start, min(start + size, len(examples))))
            more = [breaks_of(part)] if self.task.reader.name == "tagging" else []
            answers += self.model.answer(part.rows, *more)
        return answers
