"""Prediction time beside SetFit's: the same rows, one thread, processor time, and the best of interleaved rounds."""

import json
import resource
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from runpy import run_path
from typing import Any

import numpy as np
import onnxruntime
import torch

import adapt_hf
from adapt_hf.data.examples import Examples
from adapt_hf.runtime.exported import SLOW_FUSIONS

from ..runner import Run
from ..texts.peers import train_setfit
from ..texts.speed import timed
from ..texts.suites import ENGLISH, USUAL
from .cases import CASES
from .quality import export_of

Predict = Callable[[list[str]], Any]
ROUNDS, SINGLE_ROWS, SETFIT_BATCH = 3, 11, 32
# Each comparison's model of ours, SetFit's encoder, and number of rows.
RACES = {
    "messages": ("trec-16-fast", ENGLISH, 192),
    "documents": ("documents-fast", ENGLISH, 8),
    "messages, defaults": ("trec-16-balanced", USUAL[ENGLISH], 48),
    "documents, defaults": ("documents-fast", USUAL[ENGLISH], 4),
}


def session_of(path: Path, profile: str | None = None, **more: Any) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    if profile:
        options.enable_profiling, options.profile_file_prefix = True, profile
    return onnxruntime.InferenceSession(str(path), options, **more)


def setfit_in_onnx(model: Any, path: Path) -> Predict:
    """Its own export, fed in batches of like length as its torch path is. It needs skl2onnx."""
    from setfit.exporters.onnx import export_onnx

    export_onnx(model.model_body, model.model_head, opset=18, output_path=str(path))
    session, body = session_of(path), model.model_body

    def predict(texts: list[str]) -> None:
        texts = sorted(texts, key=len)
        for start in range(0, len(texts), SETFIT_BATCH):
            batch = texts[start : start + SETFIT_BATCH]
            inputs = body.tokenizer(batch, padding=True, truncation=True, max_length=body.max_seq_length)
            session.run(None, {one.name: np.array(inputs[one.name]) for one in session.get_inputs()})

    predict(["Does it run on rows of another shape?", "yes"])
    return predict


def script_of(folder: Path) -> Any:
    return run_path(str(folder / "predict.py"))["Model"](threads=1)


def best_times(works: dict[str, Callable[[], Any]]) -> dict[str, float]:
    rounds = [{who: timed(work)[0] for who, work in works.items()} for _ in range(ROUNDS)]
    return {who: min(times[who] for times in rounds) for who in works}


def shares_of_time(folder: Path, texts: list[str]) -> dict[str, float]:
    """Of each operator, and of all outside the graph. Each call of a node counts with its best of the rounds."""
    model, batches = script_of(folder), []
    run = model.run
    model.run = lambda inputs: batches.append((inputs, run(inputs))) or batches[-1][1]
    model.predict(texts)

    def outside() -> None:
        outputs = (one for _, one in batches)
        model.run = lambda inputs: next(outputs)
        model.predict(texts)

    times = best_times({"outside": outside, "graph": lambda: [run(inputs) for inputs, _ in batches]})
    with tempfile.TemporaryDirectory() as place:
        session = session_of(folder / model.settings["graph"], f"{place}/profile", disabled_optimizers=SLOW_FUSIONS)
        for inputs, _ in batches * ROUNDS:
            session.run(None, inputs)
        events = [one for one in json.loads(Path(session.end_profiling()).read_bytes()) if one["cat"] == "Node"]
    spent: Counter[str] = Counter()
    for event, best in zip(events, np.reshape([one["dur"] for one in events], (ROUNDS, -1)).min(0), strict=False):
        spent[event["args"]["op_name"]] += int(best)
    inside = times["graph"] / sum(times.values())
    shares = {name: inside * own / spent.total() for name, own in spent.most_common(10)}
    return {name: round(share, 4) for name, share in {"outside the graph": 1 - inside, **shares}.items()}


def measure_speed(race: str, data: Path, work: Path) -> Run:
    """SetFit trains for one step, which leaves its speed as it is."""
    torch.set_num_threads(1)
    name, encoder, count = RACES[race]
    case, run = CASES[name], {}
    texts = [row["text"] for row in case.rows(data)[1]][:count]
    rows = CASES["trec-16-fast"].rows(data)[0][::8]
    setfit = train_setfit(encoder, None, Examples("", rows, [], rows), 0, steps=1)
    small = export_of(case, data, work, "int8")
    racers: dict[str, Predict] = {"setfit": setfit.predict_proba, "int8": script_of(small).predict}
    if encoder == ENGLISH:
        racers["torch"] = adapt_hf.load(case.trained(data, work)).predict
        racers["float"] = script_of(export_of(case, data, work, "float")).predict
        try:
            racers["setfit-onnx"] = setfit_in_onnx(setfit, work / "setfit.onnx")
        except Exception as error:
            run["setfit_onnx_fault"] = f"{type(error).__name__}: {str(error).strip().splitlines()[0][:200]}"
    times = best_times({who: partial(predict, texts) for who, predict in racers.items()})
    run["rows_a_second"] = {who: len(texts) / seconds for who, seconds in times.items()}
    if race.startswith("messages"):
        singles = [best_times({who: partial(racers[who], [text]) for who in racers}) for text in texts[:SINGLE_ROWS]]
        run["one_row_ms"] = {who: 1000 * float(np.median([one[who] for one in singles])) for who in racers}
    if encoder == ENGLISH:
        run["shares"] = shares_of_time(small, texts)
    return run | {
        "rows": len(texts),
        "tokens": np.mean([len(setfit.model_body.tokenizer.encode(one)) for one in texts]),
    }


def measure_start(data: Path, work: Path) -> Run:
    """From a new process to its first answer, once."""

    def seconds(*words: Any) -> float:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run([sys.executable, *words, "Who wrote Hamlet ?"], check=True, capture_output=True)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    case = CASES["trec-16-fast"]
    small = export_of(case, data, work, "int8")
    commands = {
        "adapt-hf predict, torch": ("-m", "adapt_hf", "predict", case.trained(data, work), "--text"),
        "adapt-hf predict, int8": ("-m", "adapt_hf", "predict", small, "--text"),
        "predict.py, int8": (small / "predict.py",),
    }
    return {"seconds": {who: seconds(*words) for who, words in commands.items()}}
