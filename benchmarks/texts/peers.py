"""What we are measured against. SetFit runs as in its paper: 20 iterations of pairs, batches of 16, one epoch, 2e-5."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from datasets import Dataset
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from transformers import set_seed

from adapt_hf.data.examples import Examples
from adapt_hf.runs.machine import gains_from_bf16
from adapt_hf.training.packing import without_padding

ITERATIONS, BATCH_SIZE = 20, 16

# For each row, the probability of each class.
Answers = list[dict[str, float]]


def is_multilabel(examples: Examples) -> bool:
    return isinstance(examples.rows[0]["label"], list)


def classes_in(train: Examples) -> list[str]:
    labels = train.column("label")
    return sorted(set().union(*labels) if is_multilabel(train) else set(labels))


@contextmanager
def only_embeddings_of(tokens: torch.Tensor, table: Any) -> Iterator[None]:
    """Spares Adam the other tokens. They have no gradient, and weight decay would shrink them by 0.01% at most."""
    whole, used = table.weight, tokens.unique().to(table.weight.device)
    places = torch.full((len(whole),), -1).to(used).index_copy(0, used, torch.arange(len(used)).to(used))
    own = torch.nn.Parameter(whole.detach()[used])
    looked_up = patch.object(table, "forward", lambda ids: torch.nn.functional.embedding(places[ids], own))
    with patch.dict(table._parameters, weight=own), looked_up:
        yield
    whole.data[used] = own.data


@contextmanager
def hurried(body: Any, texts: list[str]) -> Iterator[None]:
    """The same steps with our packing and precision, and both sides of the pairs in one pass. Timings go without it."""
    from sentence_transformers.base.losses.merged_forward import embed_columns
    from setfit import TrainingArguments

    encoder = body[0].auto_model
    device, plain = encoder.device.type, encoder.forward

    # sentence-transformers calls `forward` itself, which would skip the hooks that pack.
    @torch.autocast(device, torch.bfloat16, enabled=gains_from_bf16(device, encoder.config.hidden_size))
    def forward(**inputs: Any) -> Any:
        with patch.object(encoder, "forward", plain), without_padding(encoder):
            return encoder(**inputs)

    one_pass = patch(f"{TrainingArguments.loss.__module__}.embed_columns", partial(embed_columns, separate_first=False))
    own_tokens = only_embeddings_of(body.preprocess(texts)["input_ids"], encoder.get_input_embeddings())
    with patch.object(encoder, "forward", forward), one_pass, own_tokens:
        yield


def train_setfit(name: str, length: int | None, train: Examples, seed: int, steps: int = -1, clock: Any = None) -> Any:
    """Without a `length`, the encoder keeps its own limit."""
    from setfit import SetFitModel, Trainer, TrainingArguments

    set_seed(seed)
    model = SetFitModel.from_pretrained(name, multi_target_strategy="one-vs-rest" if is_multilabel(train) else None)
    if length:
        model.model_body.max_seq_length = length
    labels, classes = train.column("label"), classes_in(train)
    if is_multilabel(train):
        labels = [[int(label in own) for label in classes] for own in labels]
    rows = Dataset.from_dict({"text": train.column("text"), "label": labels})
    with tempfile.TemporaryDirectory() as folder, nullcontext() if clock else hurried(model.model_body, train.texts):
        quiet = {"save_strategy": "no", "logging_strategy": "no", "report_to": "none", "show_progress_bar": False}
        args = TrainingArguments(folder, BATCH_SIZE, 1, steps, num_iterations=ITERATIONS, seed=seed, **quiet)
        Trainer(model, args, rows, callbacks=clock and [clock]).train()
    return model


def setfit_answers(model: Any, train: Examples, test: Examples) -> Answers:
    classes = classes_in(train)
    return [dict(zip(classes, row, strict=True)) for row in model.predict_proba(test.texts, as_numpy=True)]


def tfidf(train: Examples, test: Examples, seed: int) -> Answers:
    """Logistic regression on words, with the C that has the lowest log loss over five folds of the training rows."""
    model = make_pipeline(TfidfVectorizer(sublinear_tf=True), LogisticRegression(max_iter=1000))
    grid, folds = (
        {"logisticregression__C": [10.0**power for power in range(-1, 5)]},
        StratifiedKFold(5, shuffle=True, random_state=seed),
    )
    search = GridSearchCV(model, grid, scoring="neg_log_loss", cv=folds).fit(train.texts, train.column("label"))
    return [dict(zip(classes_in(train), row, strict=True)) for row in search.predict_proba(test.texts)]


def commonest(train: Examples, test: Examples, seed: int) -> Answers:
    """Always the commonest training class, so its accuracy is that class's share of the test rows."""
    return [{name: count / len(train) for name, count in Counter(train.column("label")).items()}] * len(test)


BASELINES = {"tfidf": tfidf, "commonest": commonest}
