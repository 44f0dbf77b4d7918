"""Rows a second from texts to finished answers, on one thread, and the size of each export."""

import itertools
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import adapt_hf
from adapt_hf.data.outputs.delimited import write_separated
from adapt_hf.data.sampling import sample_rows
from adapt_hf.exporting import export
from adapt_hf.runtime.answers import by_name
from adapt_hf.runtime.exported_texts import ExportedTexts

from ..runner import Run
from ..texts.speed import timed
from ..texts.suites import SETS
from .accuracy import model2vec_classifier, rows_of

SET, ROUNDS, ROWS_A_CALL, SLOW_ROWS = "trec-16", 4, 1000, 64
FILE_ROWS = (100_000, 1_000_000)
# A new process that runs a command and prints what that used. A child of this one would start with its memory.
MEASURING = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1000)
"""

Predict = Callable[[list[str]], Any]


def exported(model: Path) -> Path:
    if not (folder := model.with_name(f"{model.name}-int8")).exists():
        export(model, folder, int8=True)
    return folder


def megabytes(data: Path, work: Path, name: str) -> Run:
    """Of all the export's files, and its accuracy."""
    folder, test = exported(work / f"{name}-tiny"), rows_of(data, name)[2]
    size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    return {"megabytes": size / 1e6, "accuracy": adapt_hf.load(folder).evaluate(test.rows)["accuracy"]}


def finishing(probabilities: Predict, names: list[str]) -> Predict:
    """A peer's probabilities as answers like ours."""

    def predict(texts: list[str]) -> Any:
        chances = np.asarray(probabilities(texts))
        rows = zip(chances.argmax(1).tolist(), chances.max(1).tolist(), by_name(names, chances), texts, strict=True)
        return [{"label": names[n], "score": top, "scores": own, "input": {"text": text}} for n, top, own, text in rows]

    return predict


def contestants(data: Path, work: Path) -> tuple[dict[str, Predict], dict[str, Predict]]:
    """Those without layers, and those with. Training the layers would not change their speed."""
    from setfit import SetFitModel

    train, tiny = rows_of(data, SET)[0], work / f"{SET}-tiny"
    static = model2vec_classifier(work, SET, train)
    setfit = SetFitModel.from_pretrained(SETS[SET].usual_encoder)
    setfit.model_head.fit(setfit.encode(train.texts), train.column("label"))
    default = adapt_hf.fit(sample_rows(train, 12, 0).rows, max_steps=1, calibrate=False)
    quick = {
        "tiny": ExportedTexts(exported(tiny), 1).predict,
        "tiny-torch": adapt_hf.load(tiny).predict,
        "model2vec": finishing(static.predict_proba, list(static.classes_)),
        "model2vec-labels": static.predict,
    }
    return quick, {
        "fast": adapt_hf.load(work / SET).predict,
        "balanced": default.predict,
        "setfit-usual": finishing(setfit.predict_proba, list(setfit.model_head.classes_)),
    }


def rate(predict: Predict, texts: list[str]) -> float:
    parts = [texts[start : start + ROWS_A_CALL] for start in range(0, len(texts), ROWS_A_CALL)]
    return len(texts) / timed(lambda: [len(predict(part)) for part in parts])[0]


def command_rate(words: list[Any], rows: int, lines: Any = None) -> Run:
    threads = {"OMP_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
    command = [sys.executable, "-c", MEASURING, sys.executable, *map(str, words)]
    done = subprocess.run(command, env=os.environ | threads, stdin=lines, check=True, stdout=subprocess.PIPE)
    seconds, memory = map(float, done.stdout.split())
    return {"rows": rows, "rate": rows / seconds, "megabytes": memory}


def speeds(data: Path, work: Path) -> Run:
    """The contestants take turns. `first` is the first pass over the rows, when no word is in any cache."""
    texts, (quick, slow) = rows_of(data, SET)[1].texts, contestants(data, work)
    rates: dict[str, list[float]] = {name: [] for name in quick | slow}
    for predict in (quick | slow).values():
        predict(["a"])
    for number, (name, predict) in itertools.product(range(ROUNDS), (quick | slow).items()):
        rates[name].append(rate(predict, texts if name in quick else texts[number :: len(texts) // SLOW_ROWS]))
    folder, commands = exported(work / f"{SET}-tiny"), {}
    for count in FILE_ROWS:
        (file := work / "rows.csv").unlink(missing_ok=True)
        write_separated(["text"], zip(itertools.islice(itertools.cycle(texts), count)), file)
        words = ["-m", "adapt_hf", "predict", folder, file, "--output", work / "answers.csv", "--overwrite"]
        commands[f"predict-{count}"] = command_rate(words, count)
    count = 2 * FILE_ROWS[0]
    (file := work / "rows.txt").write_text("\n".join(itertools.islice(itertools.cycle(texts), count)), "utf-8")
    with file.open() as lines:
        commands["predict.py"] = command_rate([folder / "predict.py"], count, lines)
    return {
        "rows": len(texts),
        "first": {name: rates[name][0] for name in quick},
        "rates": {name: median(own[1:]) for name, own in rates.items()},
        "commands": commands,
    }
