"""Unlabelled texts, such as in a target language, that curvature is estimated from in place of the training rows."""

from functools import partial
from typing import Any

from torch import Tensor

from ..data.sources import load_inputs
from ..data.table import DataOptions
from ..data.text.rows import read_texts
from ..errors import AdaptError
from .features import Row, row_features, some_rows

# δ is the mean of 10 draws of 200 rows, so more would not be looked at.
CURVATURE_ROWS = 2_000
LONGEST_TEXT = 512


def read_curvature_texts(source: str) -> list[Row]:
    examples = read_texts(load_inputs(source, DataOptions()), DataOptions(), problem=None)
    if not (rows := some_rows([row for row in examples.rows if row["text"].strip()], CURVATURE_ROWS)):
        raise AdaptError(f"{examples.source} has no texts to estimate curvature from. Give one text a line.")
    return rows


class CurvatureTexts:
    """Reads at once, so that a bad file is refused before training starts."""

    def __init__(self, source: str, model: Any, tokenizer: Any) -> None:
        if model.main_input_name != "input_ids" or tokenizer is None:
            raise AdaptError("curvature_texts needs a text model, and its tokenizer as the trainer's processing_class.")
        rows = read_curvature_texts(source)
        limit = min(tokenizer.model_max_length, LONGEST_TEXT)
        self.rows = [tokenizer(row["text"], row.get("text_pair"), truncation=True, max_length=limit) for row in rows]
        self.collate = partial(tokenizer.pad, return_tensors="pt")

    def features(self, model: Any, batch_size: int) -> Tensor:
        return row_features(model, self.rows, self.collate, batch_size)
