"""Fine-tune on a GLUE task or on your own files, with the flags of transformers' run_glue.py and --method.

    python examples/run_glue.py --model_name_or_path google-bert/bert-base-cased --task_name rte \
        --method adapt-vib+ciaug --do_train --do_eval --output_dir outputs/rte

With --task_name and --train_file together, the files stand in for the task's data and its metrics are reported.
Training flags that are left out take the values of adapt-hf's recipe, not the stock script's.
"""

import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from datasets import Value
from sklearn.metrics import accuracy_score, f1_score, matthews_corrcoef

from adapt_hf import AdaptError
from adapt_hf.cli.stock import StockScript
from adapt_hf.data.outputs import spreadsheet_text
from adapt_hf.data.table import DataOptions, Table
from adapt_hf.runs.predictor import Predictor
from adapt_hf.tasks.metrics import OfflineMetric, Regression

GLUE = "nyu-mll/glue"
METRICS = {
    "cola": ["matthews_correlation"],
    "mrpc": ["accuracy", "f1"],
    "qqp": ["accuracy", "f1"],
    "stsb": ["pearson", "spearmanr"],
    **{task: ["accuracy"] for task in ("mnli", "qnli", "rte", "sst2", "wnli")},
}
# The class whose F1 MRPC and QQP report, as the Hub and the original files name it.
POSITIVE = ["1", "equivalent", "duplicate"]


@dataclass
class Script(StockScript):
    task_name: str | None = None
    max_seq_length: int = 128
    text_column: str | None = None
    pair_column: str | None = None
    label_column: str | None = None
    no_header: bool = False


class Glue(OfflineMetric):
    """GLUE's scores for classes, from their names."""

    prediction_type = reference_type = Value("string")

    def _compute(self, predictions: Any, references: Any) -> dict[str, float]:
        predicted, truth = list(predictions), list(references)
        return {
            "accuracy": accuracy_score(truth, predicted),
            "f1": f1_score(np.isin(truth, POSITIVE), np.isin(predicted, POSITIVE), zero_division=0),
            "matthews_correlation": matthews_corrcoef(truth, predicted),
        }


def scores(script: Script, model: Predictor, table: Table, options: DataOptions) -> dict[str, Any]:
    """The task's own metrics, under the stock script's names."""
    examples = model.task.conform(model.read(table, options, labelled=True), list(model.model.config.id2label.values()))
    predictions, truth = model.task.predict(model.model, model.processor, examples), examples.column("label")
    if "value" in predictions[0]:
        found = Regression().compute(predictions=[row["value"] for row in predictions], references=truth)
        found.update(spearmanr=found["spearman"], loss=found["mse"])
    elif "label" in predictions[0]:
        found = Glue().compute(predictions=[row["label"] for row in predictions], references=truth)
        found["loss"] = -np.log([row["scores"][label] for row, label in zip(predictions, truth, strict=True)]).mean()
    else:
        raise AdaptError(f"{table.source} has several labels a row, which GLUE does not score. Use adapt-hf train.")
    names = METRICS[script.task_name] if script.task_name else ["mse" if "mse" in found else "accuracy"]
    own = {name: found[name] for name in names}
    if len(own) > 1 and None not in own.values():
        own["combined_score"] = np.mean(list(own.values()))
    return {**own, "loss": found["loss"], "samples": len(examples)}


def work(script: Script) -> None:
    task = script.task_name = script.task_name and script.task_name.lower()
    if task and task not in METRICS:
        raise AdaptError(f"There is no GLUE task {task}. Choose one of: {', '.join(sorted(METRICS))}.")
    options = DataOptions(
        task="regression" if task == "stsb" else None,
        text_column=script.text_column,
        pair_column=script.pair_column,
        label_column=script.label_column,
        encoding=script.encoding,
        no_header=script.no_header,
    )
    from_hub = task and not (script.dataset_name or script.train_file or script.validation_file or script.test_file)
    if from_hub:
        script.dataset_name, script.dataset_config_name = GLUE, task
    tables = script.tables(options)
    # The name of each evaluation: the ending of its splits, and of its metrics.
    parts = {task: ("", "")}
    if from_hub and task == "mnli":
        parts = {"mnli": ("", ""), "mnli-mm": ("_mismatched", "_mm")}
        for split in ("validation", "test"):
            mismatched = replace(script, dataset_config_name="mnli_mismatched").tables(options)[split]
            tables[split] = replace(script, dataset_config_name="mnli_matched").tables(options)[split]
            tables[f"{split}_mismatched"] = mismatched
    tests = {name: script.split(tables, f"test{ending}") for name, (ending, _) in parts.items() if script.do_predict}

    model = script.model(tables, options, max_length=script.max_seq_length)
    if script.do_eval:
        metrics = {}
        for ending, suffix in parts.values():
            found = scores(script, model, script.split(tables, f"validation{ending}"), options)
            metrics.update({f"eval_{name}{suffix}": value for name, value in found.items()})
        script.report("eval", metrics)
    for name, table in tests.items():
        rows = model.stream(table, options)
        answers = [
            spreadsheet_text(row.get("label") or "") if row.get("value") is None else f"{row['value']:.3f}"
            for row in rows
        ]
        lines = [f"{index}\t{answer}" for index, answer in enumerate(answers)]
        script.write(f"predict_results_{name}.txt", "\n".join(["index\tprediction", *lines]))


if __name__ == "__main__":
    sys.exit(Script.run(work))
