"""`TextClassifier`: `fit` as a scikit-learn estimator."""

import random
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from .data.cells import cell_text
from .data.formats.editing import with_column
from .data.sources import load_inputs
from .data.spelling import label_key
from .data.table import DataOptions, Table
from .errors import AdaptError, listed
from .recipes.continued import model_renames
from .runs.fitting import fit
from .runs.predicting.predictor import Predictor, load
from .storage.cards import record_of, save_card, write_card
from .storage.files import save_model
from .storage.loading import locate, read_config
from .storage.output import OutputFolder
from .tasks import TASKS


@contextmanager
def _own_random_state() -> Iterator[None]:
    """Training seeds every global generator, and loading draws from torch's."""
    python, numpy = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(range(torch.cuda.device_count())):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)


class TextClassifier(ClassifierMixin, BaseEstimator):
    """One class for each text. Its parameters are the keywords of `adapt_hf.fit`.

    `X` is a list, Series or array of texts or of pairs of them, or a DataFrame whose columns are found as `fit` finds
    them. A row whose text or label is missing is not trained on. In prediction, a missing text gets the classes'
    shares in training as its probabilities.

    Attributes:
        classes_: The labels, sorted and in the type that `y` had, and then any others that the model has.
        predictor_: The trained model, as `adapt_hf.load` gives it.
    """

    def __init__(
        self,
        *,
        preset: str | None = None,
        model: str | Path | None = None,
        method: str = "auto",
        seed: int = 42,
        unlabelled: Any = None,
        **options: Any,
    ) -> None:
        self.preset, self.model, self.method, self.seed, self.unlabelled = preset, model, method, seed, unlabelled
        self._option_names = ["preset", "model", "method", "seed", "unlabelled"]
        self.set_params(**options)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._option_names}

    def set_params(self, **params: Any) -> Self:
        """Which training arguments there are depends on the method, so it is `fit` that refuses an unknown name."""
        self._option_names = list(dict.fromkeys([*self._option_names, *params]))
        for name, value in params.items():
            setattr(self, name, value)
        return self

    def fit(self, X: Any, y: Any, unlabelled: Any = None) -> Self:
        """`unlabelled` is a pool of texts to learn from too, in place of the parameter of that name."""
        options = self.get_params() | ({} if unlabelled is None else {"unlabelled": unlabelled})
        if np.ndim(y) != 1 and np.shape(y)[1:] != (1,):
            raise AdaptError("y must have one class for each row. For several labels a row, use adapt_hf.fit.")
        if options.get("task") not in (None, "text", "pair") or options.get("label_column") is not None:
            raise AdaptError("TextClassifier takes one class a row from y. Leave out task and label_column.")
        # NumPy would turn a list's None and NaN into text or floats, and its other labels with them.
        codes, classes = pd.factorize(column_or_1d(np.asarray(y, dtype=object)), sort=True)
        if len((table := _table(X)).rows) != len(codes):
            raise AdaptError(f"X has {len(table.rows):,} rows, and y has {len(codes):,}. Give one label for each row.")
        values = dict(zip(map(cell_text, classes), classes, strict=True))
        if "" in values or len(values) < len(classes):
            raise AdaptError("y has an empty label, or two that read alike, as 1 and '1'. Give None for no label.")
        _refuse_renamed(list(values), options["model"], options.get("rename_labels"))
        if isinstance(options["unlabelled"], np.ndarray | list):
            options["unlabelled"] = replace(_table(options["unlabelled"]), source="unlabelled")
        table = replace(with_column(table, "label", codes.tolist()), class_names={"label": list(values)})
        with _own_random_state():
            run = fit(table, **options | {"label_column": "label"})
        self.predictor_ = Predictor(run.task, run.model, run.processor)
        by_key = {label_key(name): name for name in run.outputs} | {name: name for name in run.outputs}
        found = {own: values[name] for name in values if (own := by_key.get(name) or by_key.get(label_key(name)))}
        found |= {name: name for name in run.outputs if name not in found}
        self._outputs, labels = list(found), list(found.values())
        self.classes_ = np.array(labels, dtype=None if len(set(map(type, labels))) == 1 else object)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """A row for each text, and a column for each of `classes_`."""
        check_is_fitted(self)
        columns = {name: value for name, value in self.get_params().items() if name in ("text_column", "pair_column")}
        with _own_random_state():
            answers = self.predictor_.predict(_table(X), **columns) if len(X) else []
        counts = record_of(self.predictor_.model).class_counts or dict.fromkeys(self._outputs, 1)
        scores = (counts if answer["label"] is None else answer["scores"] for answer in answers)
        chances = np.array([[own.get(name, 0) for name in self._outputs] for own in scores], float)
        chances = chances.reshape(-1, len(self._outputs))
        return chances / chances.sum(1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def save(self, output: str | Path, overwrite: bool = False) -> None:
        """Write the folder that `adapt-hf train` would. Its labels are texts."""
        check_is_fitted(self)
        model, folder = self.predictor_.model, OutputFolder(output)
        folder.check(False, overwrite)
        with folder.explaining_failed_writes("save it again"), folder.replacing_model() as draft:
            save_model(model, self.predictor_.processor, draft)
            save_card(write_card(model, record_of(model)), folder.path, draft)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the files of the saved model, which later releases can open."""
        state = dict(super().__getstate__())
        if predictor := state.get("predictor_"):
            with tempfile.TemporaryDirectory() as folder:
                save_model(predictor.model, predictor.processor, Path(folder))
                state["predictor_"] = {file.name: file.read_bytes() for file in Path(folder).iterdir()}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if files := state.get("predictor_"):
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, _own_random_state():
                for name, content in files.items():
                    Path(folder, name).write_bytes(content)
                state = state | {"predictor_": load(folder)}
        super().__setstate__(state)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = tags.input_tags.allow_nan = True
        return tags


def _refuse_renamed(labels: list[str], model: str | Path | None, renames: Any) -> None:
    """scikit-learn scores against `y` as it is, so a row that got its new label would count as wrong."""
    change = model_renames(TASKS["text"], read_config(locate(model)) if model else None, renames)
    if old := [name for name in labels if label_key(change.of_rows.name(change.given.name(name))) != label_key(name)]:
        raise AdaptError(
            f"y has labels that are renamed or dropped: {listed(old)}. Rename them in y, or leave them out."
        )


def _table(X: Any) -> Table:
    if isinstance(X, str | Path) or hasattr(X, "toarray"):
        raise AdaptError(f"X cannot be a {type(X).__name__}. Give the texts themselves: a list, Series or DataFrame.")
    if isinstance(X, np.ndarray):
        X = X[:, 0] if X.shape[1:] == (1,) else X.tolist()
    X = X if hasattr(X, "columns") or hasattr(X, "features") else pd.Series(list(X), dtype=object)
    return replace(load_inputs(X, DataOptions()), source="X")
