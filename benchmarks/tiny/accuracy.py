"""Tiny models and model2vec on the same labelled rows. Teachers and their answers are kept in a work folder."""

import json
from pathlib import Path
from statistics import fmean
from typing import Any
from unittest.mock import patch

from sklearn.linear_model import LogisticRegressionCV

import adapt_hf
from adapt_hf.cli import main
from adapt_hf.data.examples import Examples
from adapt_hf.data.outputs.delimited import write_separated
from adapt_hf.data.sampling import sample_rows
from adapt_hf.runs.fitting import distillation
from adapt_hf.runs.fitting.teacher import Teacher

from ..runner import Run
from ..texts.running import scores
from ..texts.speed import timed
from ..texts.suites import MULTILINGUAL, SETS

SEED = 0
# Each set's pool, and the options of its `fast` teacher.
POOLS: dict[str, tuple[int, dict[str, Any]]] = {
    "banking77-5": (6000, {}),
    "hwu64-5": (6000, {}),
    "trec-16": (6000, {}),
    "ttc3600-8-full": (2500, {"max_length": 64}),
    "sst2-16": (4000, {}),
    "offensive-16": (3000, {}),
}
# Of the multilingual vocabulary, model2vec is spared the tokens that Turkish has no use for.
NOT_TURKISH = r"(?!<\w+>$).*[^ -~▁çğıöşüâîûÇĞİÖŞÜ‘’“”].*"


def rows_of(data: Path, name: str) -> tuple[Examples, Examples, Examples]:
    """The labelled rows, the pool and the test rows. No text is in the pool and in another of them."""
    (train, test), splits = SETS[name].draw(data, SEED), SETS[name].read(data)
    assert splits.evaluation is not None
    taken = {*train.texts, *splits.evaluation.texts}
    rest = splits.train.without(index for index, text in enumerate(splits.train.texts) if text in taken)
    return train, sample_rows(rest, POOLS[name][0], SEED), test


def teacher_answers(data: Path, work: Path, name: str) -> dict[str, Any]:
    """For each text of the pool and of the test rows."""
    train, pool, test = rows_of(data, name)
    if not (file := work / f"{name}.json").exists():
        options = {"preset": "fast", "seed": SEED, "calibrate": False, "overwrite": True, **POOLS[name][1]}
        answers = adapt_hf.fit(train.rows, work / name, **options).predict(pool.texts + test.texts)
        file.write_text(json.dumps({"answers": answers}))
    return {one["input"]["text"]: one for one in json.loads(file.read_text())["answers"]}


def compared(own: list[Any], theirs: list[Any], test: Examples) -> Run:
    teacher = scores([one["scores"] for one in theirs], test)
    agreement = fmean(first["label"] == second["label"] for first, second in zip(own, theirs, strict=True))
    figures = {"teacher_accuracy": teacher["accuracy"], "teacher_ece": teacher["ece"], "agreement": agreement}
    return scores([one["scores"] for one in own], test) | figures


def with_fast_teacher(data: Path, work: Path, name: str) -> Run:
    """`fit` as it is, but that the teacher's saved answers are looked up."""
    (train, pool, test), answers = rows_of(data, name), teacher_answers(data, work, name)
    options = {"unlabelled": [{"text": text} for text in pool.texts], "pool_rows": len(pool), "teacher": work / name}
    with patch.object(Teacher, "answer", lambda _, rows: [answers[text] for text in rows.texts]):
        seconds, run = timed(
            lambda: adapt_hf.fit(train.rows, work / f"{name}-tiny", preset="tiny", seed=SEED, overwrite=True, **options)
        )
    found = compared(run.predict(test.texts), [answers[text] for text in test.texts], test)
    return found | {"pool": len(pool), "seconds": seconds}


def with_no_flags(data: Path, work: Path, name: str) -> Run:
    """The command itself. Its teacher is only watched, to be scored afterwards."""
    train, pool, test = rows_of(data, name)
    files, folder = [work / f"{name}-{part}.csv" for part in ("labelled", "pool")], work / f"{name}-default-tiny"
    for file, rows, header in zip(files, (train, pool), (["text", "label"], ["text"]), strict=True):
        file.unlink(missing_ok=True)
        write_separated(header, ([row[column] for column in header] for row in rows.rows), file)
    words = ["train", files[0], "--unlabelled", files[1], "--preset", "tiny", "--output", folder, "--overwrite"]
    with patch.object(distillation, "distil_tiny", wraps=distillation.distil_tiny) as watched:
        seconds, _ = timed(lambda: main(list(map(str, words))))
    teacher = next(one for one in watched.call_args.args if isinstance(one, Teacher))
    found = compared(adapt_hf.load(folder).predict(test.texts), list(teacher.answer(test)), test)
    return found | {"pool": len(pool), "seconds": seconds}


def without_pool(data: Path, work: Path, name: str) -> Run:
    train, _, test = rows_of(data, name)
    run = adapt_hf.fit(train.rows, preset="tiny", seed=SEED)
    return scores([one["scores"] for one in run.predict(test.texts)], test)


def model2vec_classifier(work: Path, name: str, train: Examples) -> Any:
    """With its defaults, on vectors from the encoder that the tiny model starts from."""
    from model2vec import StaticModel
    from model2vec.distill import distill
    from model2vec.train import StaticModelForClassification

    encoder = SETS[name].encoder
    if not (folder := work / f"model2vec-{Path(encoder).name}").exists():
        distill(encoder, **{"token_remove_pattern": NOT_TURKISH} if encoder == MULTILINGUAL else {}).save_pretrained(
            folder
        )
    classifier = StaticModelForClassification.from_static_model(model=StaticModel.from_pretrained(folder))
    return classifier.fit(train.texts, train.column("label"), random_seed=SEED).to_pipeline()


def with_model2vec(data: Path, work: Path, name: str) -> Run:
    """Its classifier holds out rows to stop by, so a logistic regression on all the rows' vectors is tried too."""
    train, _, test = rows_of(data, name)
    pipeline = model2vec_classifier(work, name, train)
    vectors = type(pipeline.model).from_pretrained(work / f"model2vec-{Path(SETS[name].encoder).name}")
    linear = LogisticRegressionCV(Cs=[1, 10, 100], cv=3, max_iter=300)
    linear.fit(vectors.encode(train.texts), train.column("label"))
    answers = [dict(zip(pipeline.classes_, row, strict=True)) for row in pipeline.predict_proba(test.texts)]
    return scores(answers, test) | {"linear_accuracy": linear.score(vectors.encode(test.texts), test.column("label"))}


SETTINGS = {"tiny": with_fast_teacher, "no-pool": without_pool, "model2vec": with_model2vec, "no-flags": with_no_flags}
