"""What is run: the sets, the settings, and the tables that cross them."""

import random
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from adapt_hf.data.examples import Examples
from adapt_hf.data.sampling import sample_rows
from adapt_hf.data.splits import Splits, read_splits
from adapt_hf.data.table import DataOptions
from adapt_hf.errors import AdaptError

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# What SetFit's users run, for the languages of each of those.
USUAL = {
    ENGLISH: "sentence-transformers/paraphrase-mpnet-base-v2",
    MULTILINGUAL: "sentence-transformers/paraphrase-multilingual-mpnet-base-v2",
}
TUNING_ROWS, NEVER_TUNED = 500, ("subj", "hwu64", "sib200/ta", "sib200/ja")
INTENTS = 10


@dataclass(frozen=True)
class Set:
    """Training rows are `shots` a class, or `rows` in all, drawn by the seed.

    `encoder` and `max_length` are for the settings that share an encoder. With `tuning`, training rows that were not
    drawn stand in for the test rows.
    """

    folder: str
    shots: int | None = None
    rows: int | None = None
    encoder: str = ENGLISH
    max_length: int = 128
    train: str = "train"
    test: str = "test"
    label: str = "label"
    test_rows: int = 1000
    tuning: bool = False

    def __post_init__(self) -> None:
        if self.tuning and self.folder in NEVER_TUNED:
            raise AdaptError(f"{self.folder} is kept out of all tuning.")

    @property
    def usual_encoder(self) -> str:
        return USUAL[self.encoder]

    @property
    def same_encoder(self) -> dict[str, Any]:
        return {"preset": "fast", "model": self.encoder, "max_length": self.max_length}

    def draw(self, data: Path, seed: int) -> tuple[Examples, Examples]:
        splits = self.read(data)
        assert splits.evaluation is not None
        pool = splits.train
        train = sample_rows(pool, self.rows, seed) if self.rows else splits.drawn(None, self.shots, seed).train
        if not self.tuning:
            return train, sample_rows(splits.evaluation, self.test_rows, 0)
        seen = set(train.texts)
        return train, sample_rows(pool.without(i for i, text in enumerate(pool.texts) if text in seen), TUNING_ROWS, 0)

    @cache  # noqa: B019 (the sets live as long as the process)
    def read(self, data: Path) -> Splits:
        train, test = (data / self.folder / f"{split}.jsonl.gz" for split in (self.train, self.test))
        return read_splits(train, DataOptions(label_column=self.label), test)


@dataclass(frozen=True)
class Needle(Set):
    """The same few classes for every seed, with each text hidden between sst2 sentences of `words` words in all."""

    words: int = 0

    def read(self, data: Path) -> Splits:
        splits = super().read(data)
        kept = sorted(random.Random(0).sample(sorted(splits.train.labels), INTENTS))
        train, test = (
            replace(part.select(i for i, label in enumerate(part.column("label")) if label in kept), labels=kept)
            for part in (splits.train, splits.evaluation)
        )
        return replace(splits, train=train, evaluation=test)

    def draw(self, data: Path, seed: int) -> tuple[Examples, Examples]:
        sentences = Set("sst2").read(data).train.texts
        train, test = (
            replace(part, rows=[row | {"text": self.hidden(row["text"], sentences)} for row in part.rows])
            for part in super().draw(data, seed)
        )
        return train, test

    def hidden(self, text: str, sentences: list[str]) -> str:
        rng, around, left = random.Random(text), [], self.words
        while left:
            words = rng.choice(sentences).split()[:left]
            around.append(" ".join(words))
            left -= len(words)
        around.insert(rng.randint(0, len(around)), text)
        return " ".join(around)


def mislabelled(rows: list[dict[str, Any]], count: int, seed: int) -> tuple[list[dict[str, Any]], set[int]]:
    """The rows, `count` of which get another of their classes at random, and the indices of those."""
    rng = random.Random(seed)
    classes, wrong = sorted({row["label"] for row in rows}), rng.sample(range(len(rows)), count)
    changed = {index: rng.choice([one for one in classes if one != rows[index]["label"]]) for index in wrong}
    return [row | {"label": changed.get(index, row["label"])} for index, row in enumerate(rows)], set(wrong)


class Suite(NamedTuple):
    """Each setting on each set, with a table for each score. A `timed` suite also runs `TIMING` once a set."""

    sets: list[str]
    settings: list[str]
    scores: tuple[str, ...] = ("accuracy",)
    seeds: int = 3
    timed: bool = False


XNLI = Set("xnli/en", rows=600, train="validation")
LANGUAGES = {
    f"{folder.replace('/', '-')}-16": Set(folder, 16, encoder=MULTILINGUAL, test_rows=300)
    for folder in ("sib200/sw", "sib200/ta", "nusax_jv", "sib200/ja", "korean_hate", "tweets/es")
}
SETS = {
    **LANGUAGES,
    **{f"{name}-{shots}": Set(name, shots) for name in ("trec", "sst2") for shots in (8, 16, 32)},
    **{f"{name}-2000": Set(name, rows=2000) for name in ("trec", "sst2")},
    "banking77-5": Set("banking77", 5),
    "lhsab-8": Set("lhsab", 8, encoder=MULTILINGUAL),
    "ttc3600-8": Set("ttc3600", 8, encoder=MULTILINGUAL, max_length=64),
    "trec-fine-8": Set("trec", 8, label="label_fine"),
    "rte-600": Set("rte", rows=600, test="validation"),
    "mrpc-600": Set("mrpc", rows=600, test="validation"),
    "xnli-en-600": XNLI,
    "xnli-hi-600": replace(XNLI, folder="xnli/hi", encoder=MULTILINGUAL),
    **{f"{name}-16": Set(name, 16) for name in ("subj", "offensive")},
    **{f"{name}-200": Set(name, rows=200) for name in ("trec", "offensive")},
    "lhsab-16": Set("lhsab", 16, encoder=MULTILINGUAL),
    "lhsab-200": Set("lhsab", rows=200, encoder=MULTILINGUAL),
    "korean_hate-200": Set("korean_hate", rows=200, encoder=MULTILINGUAL, test_rows=300),
    "hwu64-5": Set("hwu64", 5),
    "ttc3600-8-full": Set("ttc3600", 8, encoder=MULTILINGUAL),
    "go_emotions-200": Set("go_emotions", rows=200, label="labels"),
    "needle": Needle("banking77", 25, test_rows=200, words=600),
    "needle-alone": Needle("banking77", 25, test_rows=200),
}

WIDTHS = [f"{method}-{width}" for width in (2, 8, 32) for method in ("vib", "adapt-vib")]
# Options of `fit`, for the settings that are more than a method's name.
OPTIONS: dict[str, dict[str, Any]] = {
    name: {"method": name.rpartition("-")[0], "bottleneck_size": int(name.rpartition("-")[2])} for name in WIDTHS
} | {"auto-nameless": {"name_rows": False}, "finetune-gentle": {"method": "finetune", "learning_rate": 5e-5}}

FEW_SHOT = ["trec-8", "sst2-8", "lhsab-8", "ttc3600-8", "banking77-5", "trec-32", "sst2-32"]
STOCK = ["finetune", "finetune-gentle"]
NO_FLAGS = [f"{name}-16" for name in ("trec", "sst2", "subj", "offensive", "lhsab")]
NO_FLAGS += ["banking77-5", "hwu64-5", "ttc3600-8-full", "go_emotions-200"]
PRESETS = ["fast", "balanced", "best"]
# The setting that times `fit` with no flags beside SetFit on its usual encoder.
TIMING = "speed-usual"
# `fit` with no flags: today, and in the first release, whose runs are saved and cannot be made by this one.
DEFAULT, RELEASE = "default", "0.1.0"
SUITES = {
    "no-flags": Suite(NO_FLAGS, ["setfit-usual", *PRESETS], ("accuracy", "macro_f1", "ece"), seeds=2, timed=True),
    "languages": Suite(
        [*LANGUAGES, "lhsab-16", "ttc3600-8-full"], [RELEASE, DEFAULT], ("accuracy", "seconds"), seeds=2
    ),
    "rare-languages": Suite(["sib200-sw-16", "nusax_jv-16"], ["setfit-usual", DEFAULT], seeds=1),
    "rare-classes": Suite(
        ["lhsab-200", "korean_hate-200"], ["commonest", RELEASE, DEFAULT], ("accuracy", "macro_f1"), seeds=2
    ),
    "presets": Suite(NO_FLAGS, ["fast", "best"], ("seconds",), seeds=2),
    "random-draws": Suite(
        ["trec-200", "offensive-200", "lhsab-200"],
        ["commonest", "setfit-usual", "balanced"],
        ("accuracy", "macro_f1"),
        seeds=1,
    ),
    "needle": Suite(["needle", "needle-alone"], ["tfidf", "fast", "balanced"], seeds=1),
    "documents": Suite(["ttc3600-8-full"], ["tfidf"], seeds=2),
    "few-shot": Suite(FEW_SHOT, ["setfit", "probe", *STOCK, "auto-nameless", "auto"]),
    "more-data": Suite(["trec-2000", "sst2-2000"], [*STOCK, "auto"]),
    "pairs": Suite(["rte-600", "mrpc-600", "xnli-en-600", "xnli-hi-600"], ["finetune-gentle", "auto"]),
    "curvature": Suite(["trec-16", "trec-fine-8"], ["vib", "adapt-vib", *WIDTHS]),
}
