"""A language model that labels rows by writing its answer, with the nearest labelled rows as examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer

from ...console import notice
from ...data.cells import counted
from ...data.examples import Examples
from ...recipes.distillation import row_keys
from ...runtime.answers import Prediction
from ...storage.identity import digest
from . import cache
from .asking import LanguageModel, cached_answers
from .prompt import MOST_CHARACTERS, Prompt, Row, texts_of

EXAMPLES = 5
# Among more classes than this, a row is offered only the likeliest.
SHORTLIST = 20


def free_of_other_examples(keys: list[str], labelled: frozenset[str]) -> list[str]:
    """A row gets a further key while its cached answer had examples that are not `labelled`: they may be test rows."""
    while stale := {key for key, found in cache.recall(keys).items() if not labelled.issuperset(found["examples"])}:
        keys = [digest(key) if key in stale else key for key in keys]
    return keys


@dataclass
class ChatTeacher:
    """
    Attributes:
        labelled: The rows that may serve as examples.
        scored: The `row_keys` of labelled rows that the student will be scored on.
    """

    model: LanguageModel
    prompt: Prompt
    labelled: Examples | None = None
    scored: frozenset[str] = frozenset()

    def exam_answers(self, rows: Examples) -> list[Prediction | None]:
        """Our own model has seen these rows, so its shortlist would give their labels away."""
        return self._predictions(rows, self._ask(rows, None, "labelled row"))

    def answer(self, rows: Examples, own: Sequence[Prediction] | None = None) -> list[Prediction | None]:
        """`own` are our own model's predictions, which make the shortlists."""
        found = self._ask(rows, own, "unlabelled row")
        # The cache knows a row by its input alone. An earlier run may have shown labels that this one must not learn.
        usable = [one if one and self.scored.isdisjoint(one["examples"]) else None for one in found]
        if left_out := usable.count(None) - found.count(None):
            notice(f"Left out {counted(left_out, 'cached answer')} whose examples are now among the rows to score.")
        if silent := sum(one is not None and one["answer"] is None for one in usable):
            notice(f"{self.model.name} gave no proper answer about {silent:,} of {counted(len(rows), 'row')}.")
        return self._predictions(rows, usable)

    def _predictions(self, rows: Examples, found: list[Any]) -> list[Prediction | None]:
        answers = zip(rows.rows, (one and one["answer"] for one in found), strict=True)
        return [None if answer is None else self.prompt.prediction(row, answer) for row, answer in answers]

    def _ask(self, rows: Examples, own: Sequence[Prediction] | None, noun: str) -> list[Any]:
        prompt, sizes = self.prompt, [max(map(len, texts_of(row))) for row in rows.rows]
        if cut := sum(size > MOST_CHARACTERS for size in sizes):
            notice(f"{self.model.name} reads only the first {MOST_CHARACTERS:,} characters of {counted(cut, noun)}.")
        question = digest([self.model.identity, prompt.task, dict(prompt.classes), prompt.instructions])
        keys = [digest([question, key]) for key in row_keys(rows)]
        known, known_keys = (self.labelled.rows, row_keys(self.labelled)) if self.labelled else ([], [])
        keys, neighbours = free_of_other_examples(keys, self.scored.union(known_keys)), self._neighbours(rows)

        def request(index: int) -> dict[str, Any]:
            row, shown = rows.rows[index], neighbours[index][:EXAMPLES][::-1]
            offered = self._offered([known[n] for n in neighbours[index]], own[index] if own else None)
            messages = prompt.messages(row, [known[n] for n in shown], offered)
            reply = self.model.complete(messages, prompt.most_tokens(row), prompt.schema())
            return {"answer": prompt.read(reply), "examples": [known_keys[n] for n in shown]}

        shortest_first = sorted(range(len(rows)), key=sizes.__getitem__)
        found = cached_answers(self.model, {keys[index]: partial(request, index) for index in shortest_first}, noun)
        return [found.get(key) for key in keys]

    def _neighbours(self, rows: Examples) -> list[list[int]]:
        """The labelled rows that are most like each row, but for those with its input or its group.

        They are compared by their characters: a trained model would put a labelled row among those of its own class.
        """
        if not self.labelled:
            return [[] for _ in rows.rows]
        hashing = HashingVectorizer(analyzer="char_wb", ngram_range=(2, 4), alternate_sign=False, norm=None)
        texts = [" ".join(texts_of(row))[:MOST_CHARACTERS] for row in self.labelled.rows + rows.rows]
        vectors = TfidfTransformer(sublinear_tf=True).fit_transform(hashing.transform(texts))
        known, asked = vectors[: len(self.labelled)].T.tocsr(), vectors[len(self.labelled) :]
        keys, groups = np.array(row_keys(self.labelled)), np.array([row.get("group") for row in self.labelled.rows])
        found = []
        for vector, key, row in zip(asked, row_keys(rows), rows.rows, strict=True):
            order = np.argsort(-(vector @ known).toarray()[0], kind="stable")
            allowed = (keys != key) & (True if row.get("group") is None else groups != row["group"])
            found.append(order[allowed[order]][: 10 * SHORTLIST].tolist())
        return found

    def _offered(self, neighbours: list[Row], own: Prediction | None) -> list[str]:
        """In the classes' own order, which says nothing of the answer. A class that no row has is always offered."""
        classes = list(self.prompt.classes)
        if self.prompt.task != "text" or len(classes) <= SHORTLIST or not self.labelled:
            return classes
        ranked = sorted(classes, key=lambda name: -own["scores"].get(name, 0)) if own else []
        likeliest = list(dict.fromkeys([*ranked, *(row["label"] for row in neighbours), *classes]))[:SHORTLIST]
        present = set(self.labelled.column("label"))
        return [name for name in classes if name in likeliest or name not in present]
