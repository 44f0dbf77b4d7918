"""A local model such as Flan-T5 as a teacher of a few classes. One step of its decoder gives two opinions.

Its answer is the logits of the classes' first tokens. Its state at that step is also a good feature for the question,
so a ridge regression is fitted on the states of the labelled rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from string import ascii_uppercase
from typing import Any

import numpy as np

from ...console import notice
from ...data.cells import counted
from ...data.examples import Examples
from ...data.label_list import name_texts
from ...data.sampling import sample_rows, units_of
from ...runtime.answers import Prediction, one_class
from ..embedding import embed
from ..predicting.predictor import Predictor
from .exam import EXAM_ROWS
from .prompt import Prompt, texts_of, without_markup
from .ridge import Fit, logits_without_labels

MOST_TOKENS, BATCH_SIZE = 256, 16
# With fewer unlabelled rows for each class, their mean says little about the logits' biases.
FEWEST_A_CLASS = 10


def scores_classes(model: Any, prompt: Prompt) -> bool:
    return getattr(model, "is_seq2seq", False) and prompt.task == "text" and len(prompt.classes) <= len(ascii_uppercase)


def log_scores(predictions: Sequence[Prediction], labels: list[str]) -> np.ndarray:
    return np.log([[one["scores"][name] + 1e-12 for name in labels] for one in predictions])


@dataclass
class Seq2SeqTeacher:
    """With no `labelled` rows, an `encoder` adds its vectors to the model's states."""

    model: Any
    prompt: Prompt
    labelled: Examples | None = None
    bf16: bool = False
    encoder: Predictor | None = None

    @cached_property
    def _fit(self) -> Fit:
        assert self.labelled
        rows, labels = sample_rows(self.labelled, EXAM_ROWS, 0), list(self.prompt.classes)
        targets = np.eye(len(labels))[[labels.index(name) for name in rows.column("label")]]
        return Fit(*self.read(rows), targets, units_of(rows))

    def exam_answers(self, rows: Examples) -> list[Prediction]:
        """`rows` are the sample that it is fitted on."""
        return one_class(self._fit.held_out_logits, list(self.prompt.classes))

    def answer(self, rows: Examples, own: Sequence[Prediction] | None = None) -> list[Prediction]:
        """With no labelled rows, `own` are the predictions from the classes' names, which it starts from."""
        (answers, states), labels = self.read(rows), list(self.prompt.classes)
        if self.labelled:
            return one_class(self._fit.logits(answers, states), labels)
        if len(rows) < FEWEST_A_CLASS * len(labels):
            return one_class(answers, labels)
        guesses = log_scores(own, labels) if own else answers
        vectors = [embed(self.encoder, rows)] if self.encoder else []
        return one_class(logits_without_labels(guesses, *vectors, states), labels)

    def read(self, rows: Examples) -> tuple[np.ndarray, np.ndarray]:
        """Each row's logits for the classes, and the decoder's last hidden state."""
        import torch
        from transformers import DataCollatorWithPadding

        from ...training.features import like_length_batches

        model, tokenizer = self.model.model, self.model.tokenizer
        question, first_tokens = self._question("these texts" if rows.kind == "pair" else "this text")

        encoded, cut = [], 0
        for texts in map(texts_of, rows.rows):
            parts = tokenizer(list(map(without_markup, texts)), add_special_tokens=False, verbose=False).input_ids
            most = MOST_TOKENS // len(parts)
            encoded.append({"input_ids": [token for part in parts for token in part[:most]] + question})
            cut += max(map(len, parts)) > most
        if cut:
            notice(f"{self.model.name} reads only the first {MOST_TOKENS} tokens of {counted(cut, 'row')}.")
        answers, states = np.zeros((len(rows), len(first_tokens))), np.zeros((len(rows), model.config.hidden_size))
        collate, description = DataCollatorWithPadding(tokenizer), f"Asking {self.model.name}"
        with torch.no_grad(), torch.autocast(model.device.type, torch.bfloat16, enabled=self.bf16):
            for indices, batch in like_length_batches(model, encoded, collate, BATCH_SIZE, description):
                start = torch.full((len(indices), 1), model.generation_config.decoder_start_token_id).to(model.device)
                found = model(**batch, decoder_input_ids=start, output_hidden_states=True, use_cache=False)
                answers[indices] = found.logits[:, 0, first_tokens].float().cpu().numpy()
                states[indices] = found.decoder_hidden_states[-1][:, 0].float().cpu().numpy()
        return answers, states

    def _question(self, subject: str) -> tuple[list[int], list[int]]:
        """The tokens that follow a row, and the first of each answer. Options that start alike get letters."""
        tokenizer, classes = self.model.tokenizer, self.prompt.classes
        texts = name_texts(classes)
        options = [texts.get(name, name) for name in classes]

        def first_tokens(answers: Sequence[str]) -> list[int]:
            return [ids[0] for ids in tokenizer(list(answers), add_special_tokens=False).input_ids]

        question, first = f"Which describes {subject} best: {', '.join(options)}?", first_tokens(options)
        if len(set(first)) < len(options) or any(classes.values()):
            letters = ascii_uppercase[: len(options)]
            lettered = " ".join(f"({letter}) {option}" for letter, option in zip(letters, options, strict=True))
            question, first = f"Which describes {subject} best? {lettered} Answer with a letter.", first_tokens(letters)
        return tokenizer(f"{self.prompt.instructions or ''} {question}".strip()).input_ids, first
