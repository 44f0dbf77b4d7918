"""Models made from the labels' names alone: ours, SetFit's recipe and the stock pipeline. All get the same words."""

from pathlib import Path

from transformers import pipeline

import adapt_hf
from adapt_hf.data.examples import Examples
from adapt_hf.data.label_list import name_texts
from adapt_hf.data.sampling import sample_rows
from adapt_hf.recipes.names import named_rows

from ..labelling.rounds import pool_for
from ..runner import Run
from ..texts.peers import Answers, setfit_answers, train_setfit
from ..texts.running import scores
from ..texts.suites import SETS

TEST_ROWS = 300
# TREC's names are abbreviations.
DESCRIPTIONS = {
    "ABBR": "a question about an abbreviation and what it stands for",
    "DESC": "a question that asks for a definition, a reason or an explanation",
    "ENTY": "a question about a thing, such as an animal, a colour, a food or a product",
    "HUM": "a question about who a person or a group is",
    "LOC": "a question about where a place is",
    "NUM": "a question about a number, a date or an amount",
}


def bart(texts: dict[str, str], test: Examples) -> Answers:
    classify, names = pipeline("zero-shot-classification", "facebook/bart-large-mnli"), {b: a for a, b in texts.items()}
    found = classify(test.texts, candidate_labels=list(names), batch_size=len(names))
    return [{names[text]: score for text, score in zip(one["labels"], one["scores"], strict=True)} for one in found]


def setfit(texts: dict[str, str], test: Examples, encoder: str, seed: int) -> Answers:
    """Its `get_templated_dataset` as its guide uses it: this sentence, eight times a class."""
    train = named_rows("names", {name: f"This sentence is {text}" for name, text in texts.items()}, False, {}, 8)
    return setfit_answers(train_setfit(encoder, None, train, seed), train, test)


def measure_names(data: Path, name: str, setting: str, seed: int, preset: str) -> Run:
    splits = SETS[name].read(data)
    test, labels = sample_rows(splits.evaluation, TEST_ROWS, 0), {n: DESCRIPTIONS.get(n) for n in splits.train.labels}
    if setting == "bart":
        return scores(bart(name_texts(labels), test), test)
    if setting == "setfit-names":
        return scores(setfit(name_texts(labels), test, SETS[name].usual_encoder, seed), test)
    pool = {} if setting == "names" else {"unlabelled": pool_for(data, name, seed).texts}
    run = adapt_hf.fit(labels=labels, preset=preset, seed=seed, disable_tqdm=True, **pool)
    return scores([prediction["scores"] for prediction in run.predict(test.rows)], test)
