"""Fine-tune on tagged sentences, with the flags of transformers' run_ner.py and --method.

    python examples/run_ner.py --train_file examples/data/entities/train.jsonl \
        --validation_file examples/data/entities/validation.jsonl --do_train --do_eval --output_dir outputs/entities

Files may also be CoNLL, or texts with character spans. Rows longer than --max_seq_length are read in windows, not cut.
Training flags that are left out take the values of adapt-hf's recipe, not the stock script's.
"""

import logging
import sys
from dataclasses import dataclass
from typing import Any

from seqeval.metrics import accuracy_score, classification_report

from adapt_hf import AdaptError, StockScript

logger = logging.getLogger("adapt_hf")
# seqeval's names for the scores, and the stock script's.
SCORES = {"precision": "precision", "recall": "recall", "f1-score": "f1", "support": "number"}


@dataclass
class Script(StockScript):
    task_name: str = "ner"
    text_column_name: str | None = None
    label_column_name: str | None = None
    max_seq_length: int | None = None
    label_all_tokens: bool | None = None
    return_entity_level_metrics: bool = False


def report(script: Script, stage: str, found: list[list[str]], truth: list[list[str]] | None) -> None:
    """If the rows have tags of their own, their scores under the stock names."""
    metrics: dict[str, Any] = {"samples": len(found)}
    if truth is not None:
        by_type = classification_report(truth, found, output_dict=True, zero_division=0)
        micro, *_ = [by_type.pop(f"{mean} avg") for mean in ("micro", "macro", "weighted")]
        overall = "overall_" if script.return_entity_level_metrics else ""
        metrics |= {overall + SCORES[name]: micro[name] for name in ("precision", "recall", "f1-score")}
        metrics[f"{overall}accuracy"] = accuracy_score(truth, found)
        for label, own in by_type.items() if overall else ():
            metrics |= {f"{label}_{SCORES[name]}": value.item() for name, value in own.items()}
    script.report(stage, {f"{stage}_{name}": value for name, value in metrics.items()})


def work(script: Script) -> None:
    task = script.task_name.lower()
    if task == "pos":
        raise AdaptError("This script tags entities and other spans. Parts of speech have no B- and I- tags to decode.")
    if script.label_all_tokens is not None:
        logger.warning(
            "--label_all_tokens has no effect: the first and the last piece of each word are always labelled."
        )
    label_column = script.label_column_name or (None if task == "ner" else f"{task}_tags")
    splits = script.splits(task="tagging", text_column=script.text_column_name, label_column=label_column)
    test = script.split(splits, "test") if script.do_predict else None
    model = script.model(splits, max_length=script.max_seq_length)
    if script.do_eval:
        report(script, "eval", *script.tags(model, script.split(splits, "validation"), labelled=True))
    if test is not None:
        found, truth = script.tags(model, test)
        report(script, "predict", found, truth)
        script.write("predictions.txt", "\n".join(map(" ".join, found)))


if __name__ == "__main__":
    sys.exit(Script.run(work))
