"""Classify sound clips, with the flags of transformers' run_audio_classification.py and --method.

    python examples/run_audio_classification.py --train_file clips/train --eval_file clips/test \
        --do_train --do_eval --output_dir outputs/emotions

Each file is a table of paths and labels, or a folder with a subfolder of clips for each class.
Training flags that are left out take the values of adapt-hf's recipe, not the stock script's.
"""

import json
import logging
import sys
from dataclasses import dataclass

from adapt_hf import AdaptError, Run, StockScript

logger = logging.getLogger("adapt_hf")


@dataclass
class Script(StockScript):
    shuffles = True  # clips are usually stored class by class, so the first few would all have one label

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
            logger.warning("--max_length_seconds has no effect: long clips are used whole, in windows.")
        if not self.attention_mask:
            logger.warning("--attention_mask False has no effect: padding is always masked.")
        self.validation_file = self.validation_file or self.eval_file
        self.freeze = self.freeze if self.freeze_feature_encoder else "none"


def work(script: Script) -> None:
    options = {"text_column": script.audio_column_name, "label_column": script.label_column_name}
    options |= {"task": "speech", "encoding": script.encoding}
    found = script.splits(**options)
    splits = dict(found)
    for split, name in (("train", script.train_split_name), ("validation", script.eval_split_name)):
        if name != split and not getattr(script, f"{split}_file"):
            if name not in found:
                raise AdaptError(f"The data has no split {name}. It has: {', '.join(found)}.")
            splits[split] = found[name]
    test = script.split(splits, "test") if script.do_predict else None
    model = script.model(splits)
    if script.do_eval:
        if isinstance(model, Run):
            scores = dict(model.metrics)
        else:
            scores = model.evaluate(script.split(splits, "validation"), allow_seen=True, **options)
        scores["samples"] = scores.pop("rows")
        script.report("eval", {f"eval_{name}": one for name, one in scores.items() if isinstance(one, int | float)})
    if test is not None:
        lines = [json.dumps(row, ensure_ascii=False, default=str) for row in model.predict(test, **options)]
        script.write("predictions.jsonl", "\n".join(lines))


if __name__ == "__main__":
    sys.exit(Script.run(work))
