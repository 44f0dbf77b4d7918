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
from scipy.stats import pearsonr, spearmanr
from sklearn.metrics import accuracy_score, f1_score, matthews_corrcoef, mean_squared_error

from adapt_hf import AdaptError, StockScript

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


def scores(task: str | None, predictions: list[dict[str, Any]], truth: list[Any]) -> dict[str, Any]:
    """The task's own metrics, under the stock script's names. A correlation is `None` if one side does not vary."""
    if "value" in predictions[0]:
        values = [row["value"] for row in predictions]
        found = dict.fromkeys(["mse", "loss"], mean_squared_error(truth, values))
        for name, correlation in {"pearson": pearsonr, "spearmanr": spearmanr}.items():
            found[name] = correlation(values, truth).statistic if np.ptp(values) and np.ptp(truth) else None
    elif "label" in predictions[0]:
        labels = [row["label"] for row in predictions]
        found = {
            "accuracy": accuracy_score(truth, labels),
            "f1": f1_score(np.isin(truth, POSITIVE), np.isin(labels, POSITIVE), zero_division=0),
            "matthews_correlation": matthews_corrcoef(truth, labels),
            "loss": -np.log([row["scores"][label] for row, label in zip(predictions, truth, strict=True)]).mean(),
        }
    else:
        raise AdaptError("The data has several labels a row, which GLUE does not score. Use adapt-hf train.")
    own = {name: found[name] for name in (METRICS[task] if task else ["mse" if "mse" in found else "accuracy"])}
    if len(own) > 1 and None not in own.values():
        own["combined_score"] = np.mean(list(own.values()))
    return {**own, "loss": found["loss"], "samples": len(truth)}


def answer_of(prediction: dict[str, Any]) -> str:
    """An empty text has none."""
    value = prediction.get("value")
    return (prediction.get("label") or "") if value is None else f"{value:.3f}"


def work(script: Script) -> None:
    task = script.task_name = script.task_name and script.task_name.lower()
    if task and task not in METRICS:
        raise AdaptError(f"There is no GLUE task {task}. Choose one of: {', '.join(sorted(METRICS))}.")
    options = {name: getattr(script, name) for name in ("text_column", "pair_column", "label_column", "no_header")}
    options |= {"task": "regression" if task == "stsb" else None, "encoding": script.encoding}
    from_hub = task and not (script.dataset_name or script.train_file or script.validation_file or script.test_file)
    if from_hub:
        script.dataset_name, script.dataset_config_name = GLUE, task
    splits = script.splits(**options)
    # The name of each evaluation: the ending of its splits, and of its metrics.
    parts = {task: ("", "")}
    if from_hub and task == "mnli":
        parts = {"mnli": ("", ""), "mnli-mm": ("_mismatched", "_mm")}
        for split in ("validation", "test"):
            mismatched = replace(script, dataset_config_name="mnli_mismatched").splits(**options)[split]
            splits[split] = replace(script, dataset_config_name="mnli_matched").splits(**options)[split]
            splits[f"{split}_mismatched"] = mismatched
    tests = {name: script.split(splits, f"test{ending}") for name, (ending, _) in parts.items() if script.do_predict}

    model = script.model(splits, max_length=script.max_seq_length)
    if script.do_eval:
        metrics = {}
        for ending, suffix in parts.values():
            found = scores(task, *script.answers(model, script.split(splits, f"validation{ending}")))
            metrics.update({f"eval_{name}{suffix}": value for name, value in found.items()})
        script.report("eval", metrics)
    for name, split in tests.items():
        answers = map(answer_of, model.predict(split, **options))
        script.write_table(f"predict_results_{name}.txt", [("index", "prediction"), *enumerate(answers)])


if __name__ == "__main__":
    sys.exit(Script.run(work))
