"""Commands and edits in any order: no typed label is lost, and no other label is scored on.

The person always gives a row its true label. The model is barely trained, so most of its guesses are wrong.
"""

import random

import pytest

import adapt_hf
from adapt_hf.data.columns import GUESS
from adapt_hf.data.provenance import CHECKED
from adapt_hf.scoring.scorecard import Scorecard
from tests import tiny
from tests.labelling.test_edited_sheets import read, save

STEPS = 50


@pytest.fixture(scope="module")
def guesser(tmp_path_factory, encoder):
    """It has learned other rows, each with the next class's label."""
    names, folder = list(tiny.TOPICS), tmp_path_factory.mktemp("guesser")
    rows = [{"text": f"{row['text']} 0", "label": names[names.index(row["label"]) - 1]} for row in tiny.rows(12)]
    adapt_hf.fit(rows, folder, model=encoder, max_steps=1, calibrate=False)
    return folder


class Desk:
    """`typed` has the rows of each file that a person labelled there, or in a file that it was made from."""

    def __init__(self, cli, inbox, key, guesser, encoder, seed):
        self.cli, self.inbox, self.key, self.model, self.encoder = cli, inbox, key, guesser, encoder
        self.rng, self.typed, self.succeeded = random.Random(seed), {}, set()

    def some_file(self):
        return self.rng.choice(sorted(self.typed) or ["missing.csv"])

    def some_output(self):
        return self.rng.choice([self.some_file(), f"{len(self.typed)}.csv", f"{len(self.typed)}.xlsx"])

    def run(self, *words):
        done = self.cli(*words)
        assert done.status in (0, 2), done.err
        self.succeeded |= {words[0]} if done.status == 0 else set()
        return done.status == 0

    def suggest(self):
        output, pool = self.some_output(), self.rng.choice([self.inbox, self.some_file()])
        earlier = [self.some_file() for _ in range(self.rng.randrange(3))]
        flags = [word for name in earlier for word in ("--labelled", name)]
        if self.run("suggest", pool, "--rows", 6, "--labels", ",".join(tiny.TOPICS), "--output", output, *flags):
            self.typed[output] = set().union(*(self.typed.get(name, ()) for name in [*earlier, pool]))

    def predict(self):
        output = self.some_output()
        if self.run("predict", self.model, self.inbox, "--output", output):
            self.typed.setdefault(output, set())

    def evaluate(self):
        self.run("evaluate", self.model, self.some_file())

    def train(self):
        flags = ["--model", self.encoder, "--max_steps", 1, "--no-calibrate", "--overwrite"]
        self.run("train", self.some_file(), "--eval", self.some_file(), "--output", "model", *flags)

    def label(self):
        if (name := self.some_file()) in self.typed:
            rows = read(name)
            checks = "score" in rows and self.rng.random() < 0.6
            for index in self.rng.sample(range(len(rows)), 4):
                text = rows["message"][index]
                if checks or rows["label"][index] != self.key[text]:
                    rows.loc[index, ["label", *[CHECKED] * checks]] = self.key[text], *"x" * checks
                    self.typed[name].add(text)
            save(rows, name)

    def rearrange(self):
        if (name := self.some_file()) in self.typed:
            rows = read(name).sample(frac=1, random_state=self.rng.randrange(99))
            changes = [rows, rows.assign(comment="see the earlier mail"), rows.drop(columns=GUESS, errors="ignore")]
            save(self.rng.choice(changes), name)

    def check_files(self):
        for name, texts in self.typed.items():
            rows = read(name)
            assert {(text, self.key[text]) for text in texts} <= set(zip(rows["message"], rows["label"], strict=True))


@pytest.mark.parametrize("seed", range(3))
def test_typed_labels_stay_and_no_others_are_scored(cli, inbox, key, guesser, encoder, seed, monkeypatch):
    desk, scored, add = Desk(cli, inbox, key, guesser, encoder, seed), [], Scorecard.add
    monkeypatch.setattr(Scorecard, "add", lambda card, rows, *more: scored.extend(rows) or add(card, rows, *more))
    steps = [desk.suggest, desk.predict, desk.label, desk.rearrange, desk.evaluate, desk.train]
    for step in desk.rng.choices(steps, [4, 2, 6, 1, 2, 1], k=STEPS):
        step()
        desk.check_files()
        typed = set().union(*desk.typed.values())
        assert all(row["text"] in typed and row["label"] == key[row["text"]] for row in scored)
    assert scored and desk.succeeded >= {"suggest", "predict", "evaluate"}
