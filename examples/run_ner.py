"""Fine-tune on tagged sentences, with the flags of transformers' run_ner.py and --method.

    python examples/run_ner.py --train_file examples/data/entities/train.jsonl \
        --validation_file examples/data/entities/validation.jsonl --do_train --do_eval --output_dir outputs/entities

Files may also be CoNLL, or texts with character spans. Rows longer than --max_seq_length are read in windows, not cut.
Training flags that are left out take the values of adapt-hf's recipe, not the stock script's.
"""

import sys
from dataclasses import dataclass
from typing import Any

from seqeval.metrics import accuracy_score

from adapt_hf import AdaptError
from adapt_hf.cli.stock import StockScript
from adapt_hf.console import notice
from adapt_hf.data.columns import find_column
from adapt_hf.data.entities.rows import SPAN_NAMES, breaks_of
from adapt_hf.data.table import DataOptions, Table
from adapt_hf.runs.predictor import Predictor
from adapt_hf.tasks.metrics import Entities
from adapt_hf.tasks.rowwise import names_of
from adapt_hf.tasks.tagging import tagged, words_of


@dataclass
class Script(StockScript):
    task_name: str = "ner"
    text_column_name: str | None = None
    label_column_name: str | None = None
    max_seq_length: int | None = None
    label_all_tokens: bool | None = None
    return_entity_level_metrics: bool = False


def tag(script: Script, model: Predictor, table: Table, options: DataOptions, stage: str) -> list[list[str]]:
    """Each row's predicted tags. If the rows have tags of their own, the scores are reported under the stock names."""
    labelled = stage == "eval" or find_column(table, options.label_column, SPAN_NAMES) is not None
    examples = model.read(table, options, labelled)
    words = list(map(words_of, examples.rows))
    found = [tags for tags, _ in tagged(model.model, model.processor, words, breaks_of(examples))]
    metrics: dict[str, Any] = {"samples": len(examples)}
    if labelled:
        truth = model.task.conform(examples, names_of(model.model.config)).column("tags")
        scores = Entities().compute(predictions=found, references=truth) | {"accuracy": accuracy_score(truth, found)}
        overall = "overall_" if script.return_entity_level_metrics else ""
        metrics |= {overall + name: scores[name] for name in ("precision", "recall", "f1", "accuracy")}
        for label, own in scores["per_class"].items() if overall else ():
            metrics |= {f"{label}_{'number' if name == 'support' else name}": value for name, value in own.items()}
    script.report(stage, {f"{stage}_{name}": value for name, value in metrics.items()})
    return found


def work(script: Script) -> None:
    task = script.task_name.lower()
    if task == "pos":
        raise AdaptError("This script tags entities and other spans. Parts of speech have no B- and I- tags to decode.")
    if script.label_all_tokens is not None:
        notice("--label_all_tokens has no effect: the first and the last piece of each word are always labelled.")
    options = DataOptions(
        task="tagging",
        text_column=script.text_column_name,
        label_column=script.label_column_name or (None if task == "ner" else f"{task}_tags"),
        encoding=script.encoding,
    )
    tables = script.tables(options)
    test = script.split(tables, "test") if script.do_predict else None
    model = script.model(tables, options, max_length=script.max_seq_length)
    if script.do_eval:
        tag(script, model, script.split(tables, "validation"), options, "eval")
    if test is not None:
        script.write("predictions.txt", "\n".join(map(" ".join, tag(script, model, test, options, "predict"))))


if __name__ == "__main__":
    sys.exit(Script.run(work))
