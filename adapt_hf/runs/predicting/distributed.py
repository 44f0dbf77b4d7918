"""Under `torchrun` or `accelerate launch`, each process answers its share of the rows."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import gather_object

from ...data.examples import Examples
from ...errors import AdaptError
from ...runtime.answers import Prediction
from ...storage.exports import is_export
from ...storage.record import Record
from . import load
from .base import BasePredictor


@dataclass
class SharedPredictor(BasePredictor):
    """Every process must ask it about the same rows, and gets all the answers."""

    own: BasePredictor
    state: PartialState

    def __post_init__(self) -> None:
        self.task, self.processor = self.own.task, self.own.processor

    @property
    def record(self) -> Record | None:
        return self.own.record

    @property
    def outputs(self) -> list[str]:
        return self.own.outputs

    def cut_rows(self, examples: Examples) -> list[str]:
        return self.own.cut_rows(examples) if self.state.is_main_process else []

    def answer(self, examples: Examples) -> list[Prediction]:
        """Rows are dealt out in turn, so that the long ones of a sorted file are shared too."""
        share = range(self.state.process_index, len(examples), self.state.num_processes)
        found = self.own.answer(examples.select(share)) if share else []
        answers = dict(gather_object(list(zip(share, found, strict=True))))
        return [answers[index] for index in range(len(examples))]


def load_shared(model: str, bf16: bool, data: Any) -> SharedPredictor:
    if isinstance(data, str) and (data == "-" or Path(data).is_fifo()):
        raise AdaptError("Several processes cannot all read one pipe. Save the rows in a file, and give that as DATA.")
    if is_export(Path(model).expanduser()):
        raise AdaptError(f"{model} is an export, which uses every core in one process. Run it without a launcher.")
    state = PartialState(cpu=not torch.cuda.is_available())
    with state.local_main_process_first():  # one download
        return SharedPredictor(load(model, bf16), state)
