"""Classify sound clips, with the flags of transformers' run_audio_classification.py and --method.

    python examples/run_audio_classification.py --train_file clips/train --eval_file clips/test \
        --do_train --do_eval --output_dir outputs/emotions

Each file is a table of paths and labels, or a folder with a subfolder of clips for each class.
Training flags that are left out take the values of adapt-hf's recipe, not the stock script's.
"""

import json
import random
import sys
from dataclasses import dataclass, replace

from adapt_hf import AdaptError, Run
from adapt_hf.cli.stock import StockScript
from adapt_hf.console import notice
from adapt_hf.data.table import DataOptions, Table
from adapt_hf.runs.predictor import summary


@dataclass
class Script(StockScript):
    eval_file: str | None = None
    train_split_name: str = "train"
    eval_split_name: str = "validation"
    audio_column_name: str | None = None
    label_column_name: str | None = None
    max_length_seconds: float | None = None
    feature_extractor_name: str | None = None
    freeze_feature_encoder: bool = True
    attention_mask: bool = True

    def check(self) -> None:
        super().check()
        if self.eval_file and self.validation_file:
            raise AdaptError("--eval_file and --validation_file are the same option. Give one.")
        if self.feature_extractor_name not in (None, self.model_name_or_path):
            raise AdaptError("--feature_extractor_name cannot differ from the model. Save both into one folder.")
        if not self.freeze_feature_encoder and self.freeze not in (None, "none"):
            raise AdaptError(f"--freeze {self.freeze} freezes the feature encoder. Leave one of the two flags out.")
        if self.max_length_seconds is not None:
            notice("--max_length_seconds has no effect: long clips are used whole, in windows.")
        if not self.attention_mask:
            notice("--attention_mask False has no effect: padding is always masked.")
        self.validation_file = self.validation_file or self.eval_file
        self.freeze = self.freeze if self.freeze_feature_encoder else "none"

    def tables(self, options: DataOptions) -> dict[str, Table]:
        found = super().tables(options)
        tables = dict(found)
        for split, name, limit in (
            ("train", self.train_split_name, self.max_train_samples),
            ("validation", self.eval_split_name, self.max_eval_samples),
        ):
            if name != split and not getattr(self, f"{split}_file"):
                if name not in found:
                    raise AdaptError(f"The data has no split {name}. It has: {', '.join(found)}.")
                tables[split] = found[name]
            # Clips are usually stored class by class, so the first few would all have one label.
            if limit is not None and split in tables:
                tables[split] = shuffled(tables[split], self.seed)
        return tables


def shuffled(table: Table, seed: int) -> Table:
    order = random.Random(seed).sample(range(len(table.rows)), len(table.rows))
    return replace(table, rows=[table.rows[i] for i in order], places=[table.places[i] for i in order])


def work(script: Script) -> None:
    options = DataOptions(
        task="speech",
        text_column=script.audio_column_name,
        label_column=script.label_column_name,
        encoding=script.encoding,
    )
    tables = script.tables(options)
    test = script.split(tables, "test") if script.do_predict else None
    model = script.model(tables, options)
    if script.do_eval:
        if isinstance(model, Run):
            scores = summary(model.metrics)
        else:
            scores = summary(model.evaluate(script.split(tables, "validation"), **vars(options)))
        scores["samples"] = scores.pop("rows")
        script.report("eval", {f"eval_{name}": value for name, value in scores.items()})
    if test is not None:
        lines = [json.dumps(row, ensure_ascii=False, default=str) for row in model.stream(test, options)]
        script.write("predictions.jsonl", "\n".join(lines))


if __name__ == "__main__":
    sys.exit(Script.run(work))
