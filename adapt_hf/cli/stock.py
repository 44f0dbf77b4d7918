"""What the example scripts share: the flags and result files of transformers' own scripts, on top of `fit`."""

import json
import os
import random
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, ClassVar, Self

from huggingface_hub import snapshot_download
from transformers import HfArgumentParser

from ..console import notice
from ..data.columns import find_column
from ..data.entities.rows import SPAN_NAMES, breaks_of
from ..data.outputs import spreadsheet_text
from ..data.outputs.files import write_whole
from ..data.sources import load_splits
from ..data.table import DataOptions, Table
from ..errors import AdaptError
from ..options import ExtraOptions, HeadOptions
from ..recipes.methods import parse_method
from ..runs.fitting import fit
from ..runs.predicting.predictor import Predictor, load
from ..runtime.answers import Prediction
from ..runtime.entities import words_of
from ..storage.loading import reading
from ..storage.output import OutputFolder
from ..tasks.tagging import tagged
from . import exit_status, is_first_process
from .parser import parse_options

# Stock flags that have nothing to change here, and why.
NEEDLESS = {
    "overwrite_cache": "nothing is cached between runs",
    "preprocessing_num_workers": "rows are prepared in this process",
    "pad_to_max_length": "padding does not change the result, so batches are padded to their longest row",
    "ignore_mismatched_sizes": "a classifier for other labels is always replaced",
    "use_fast_tokenizer": "a tokenizer is fast wherever it can be",
}


@dataclass
class StockScript:
    """A script adds its own flags in a subclass. Flags that no field takes go to `fit`."""

    #: Whether `--max_train_samples` and `--max_eval_samples` take random rows, in place of the first ones.
    shuffles: ClassVar[bool] = False

    output_dir: str = "trainer_output"
    model_name_or_path: str | None = None
    method: str = field(default="auto", metadata={"help": "auto, a head, a mixup, or head+mixup"})
    do_train: bool = False
    do_eval: bool = False
    do_predict: bool = False
    dataset_name: str | None = None
    dataset_config_name: str | None = None
    train_file: str | None = None
    validation_file: str | None = None
    test_file: str | None = None
    max_train_samples: int | None = None
    max_eval_samples: int | None = None
    max_predict_samples: int | None = None
    seed: int = 42
    preset: str | None = None
    prompt: str | None = None
    shots: int | None = None
    freeze: str | None = None
    encoding: str | None = None
    overwrite_output_dir: bool = field(default=False, metadata={"aliases": ["--overwrite"]})
    resume: bool = False
    resume_from_checkpoint: str | None = None
    config_name: str | None = None
    tokenizer_name: str | None = None
    model_revision: str = "main"
    cache_dir: str | None = None
    token: str | None = None
    trust_remote_code: bool = False
    overwrite_cache: bool | None = None
    preprocessing_num_workers: int | None = None
    pad_to_max_length: bool | None = None
    ignore_mismatched_sizes: bool | None = None
    use_fast_tokenizer: bool | None = None

    @classmethod
    def run(cls, work: Callable[[Self], None], argv: Sequence[str] | None = None) -> int:
        """Parse flags (or one JSON file of them) and do the work, with the exit statuses of `adapt-hf`."""
        return exit_status(lambda: work(cls.parse(sys.argv[1:] if argv is None else argv)))

    @classmethod
    def parse(cls, argv: Sequence[str]) -> Self:
        if len(argv) == 1 and argv[0].endswith(".json"):
            with reading(argv[0], "JSON"):
                given = json.loads(Path(argv[0]).read_text(encoding="utf-8"))
            script = cls(**{option.name: given.pop(option.name) for option in fields(cls) if option.name in given})
        else:
            parser = HfArgumentParser(
                cls, allow_abbrev=False, epilog="Also takes every training flag of adapt-hf train."
            )
            script, flags = parser.parse_args_into_dataclasses(argv, return_remaining_strings=True)
            arguments = parse_method(script.method).arguments_class
            given = parse_options(flags, [arguments], HeadOptions, ExtraOptions)
        script.options = given
        script.check()
        return script

    def __post_init__(self) -> None:
        self.options: dict[str, Any] = {}
        self.data_options = DataOptions()

    def check(self) -> None:
        """Refuse flags that cannot work. A subclass may add to this."""
        if not (self.do_train or self.do_eval or self.do_predict):
            raise AdaptError("Nothing to do. Give --do_train, --do_eval or --do_predict.")
        if not self.do_train and self.model_name_or_path is None:
            raise AdaptError("Without --do_train, --model_name_or_path must name a trained model.")
        if {self.config_name, self.tokenizer_name} - {None, self.model_name_or_path}:
            raise AdaptError(
                "--config_name and --tokenizer_name cannot differ from the model. Save all into one folder."
            )
        if self.trust_remote_code:
            raise AdaptError("--trust_remote_code is not supported: use an encoder that transformers itself has.")
        resumed, output = self.resume_from_checkpoint, OutputFolder(Path(self.output_dir).resolve())
        if resumed and Path(resumed).resolve() not in (output.path, *output.whole_checkpoints()[-1:]):
            raise AdaptError(
                "--resume_from_checkpoint must be the latest whole checkpoint in --output_dir. Or give --resume."
            )
        for name, reason in NEEDLESS.items():
            if getattr(self, name) is not None:
                notice(f"--{name} has no effect: {reason}.")
        if not self.do_train:
            notice("Without --do_train the model is used as it was saved: no training flag or length limit applies.")
        if self.token:
            os.environ["HF_TOKEN"] = self.token

    def splits(self, **data_options: Any) -> dict[str, Table]:
        """The dataset's splits, with the files that were named in their place.

        `data_options` are those of `fit` for columns and the task. The other methods read the splits by them too.
        """
        self.data_options = options = DataOptions(**{"encoding": self.encoding, **data_options})
        name = ":".join(filter(None, [self.dataset_name, self.dataset_config_name]))
        splits = load_splits(name, options) if name else {}
        for split in ("train", "validation", "test"):
            if file := getattr(self, f"{split}_file"):
                own = load_splits(file, options)
                splits[split] = own.get(split) or next(iter(own.values()))
        return splits

    def split(self, splits: dict[str, Table], name: str) -> Table:
        """One split, cut to its `--max_..._samples`, in a form that `fit`, `predict` and `evaluate` take."""
        kind = name.partition("_")[0]
        if name not in splits:
            raise AdaptError(f"There is no {name} split. Give --{kind}_file, or a dataset that has one.")
        stage, table = {"validation": "eval", "test": "predict"}.get(kind, kind), splits[name]
        limit, order = getattr(self, f"max_{stage}_samples"), list(range(len(table.rows)))
        if self.shuffles and limit is not None and kind != "test":
            order = random.Random(self.seed).sample(order, len(order))
        kept = order[:limit]
        return replace(table, rows=[table.rows[i] for i in kept], places=[table.places[i] for i in kept])

    def model(self, splits: dict[str, Table], **more: Any) -> Predictor:
        """The model trained on the train split, or with no --do_train the one that was named. `more` goes to `fit`."""
        model = self.model_name_or_path
        if model and not Path(model).exists() and (self.cache_dir or self.model_revision != "main"):
            with reading(model, f"revision {self.model_revision}"):
                files = ["*.json", "*.txt", "*.model", "*.codes", "*.safetensors", "pytorch_model.bin"]
                model = snapshot_download(
                    model, revision=self.model_revision, cache_dir=self.cache_dir, allow_patterns=files
                )
        if not self.do_train:
            return load(str(model))
        train = self.split(splits, "train")
        run = fit(
            train,
            self.output_dir,
            eval=self.split(splits, "validation") if self.do_eval or "validation" in splits else None,
            preset=self.preset,
            model=model,
            prompt=self.prompt,
            method=self.method,
            shots=self.shots,
            seed=self.seed,
            freeze=self.freeze,
            resume=self.resume or bool(self.resume_from_checkpoint),
            overwrite=self.overwrite_output_dir,
            keep_checkpoints=True,
            allow_seen=True,  # transformers' scripts score whatever they are given
            **{**vars(self.data_options), **more, **self.options},
        )
        if run.trainer is not None:
            run.trainer.save_state()
            summary = next(log for log in reversed(run.trainer.state.log_history) if "train_loss" in log)
            stock = {name: value for name, value in summary.items() if name.startswith(("train_", "total_", "epoch"))}
            self.report("train", {**stock, "train_samples": run.model.config.adapt_hf["rows"]})
        return run

    def answers(self, model: Predictor, split: Table) -> tuple[list[Prediction], list[Any]]:
        """The predictions for the split's labelled rows, and their labels as the model names them."""
        examples = model.task.conform(model.read(split, self.data_options, labelled=True), model.outputs)
        return model.answer(examples), examples.column("label")

    def tags(self, model: Predictor, split: Table, labelled: bool = False) -> tuple[list[list[str]], Any]:
        """The rows' predicted IOB2 tags, and their own. Unless `labelled`, those may be missing: `None`."""
        labelled = labelled or find_column(split, self.data_options.label_column, SPAN_NAMES) is not None
        examples = model.read(split, self.data_options, labelled)
        found = tagged(model.model, model.processor, list(map(words_of, examples.rows)), breaks_of(examples))
        truth = model.task.conform(examples, model.outputs).column("tags") if labelled else None
        return [tags for tags, _ in found], truth

    def report(self, stage: str, metrics: dict[str, Any]) -> None:
        """Print a stage's metrics, and write them to `<stage>_results.json` and `all_results.json`."""
        earlier = Path(self.output_dir, "all_results.json")
        results = json.loads(earlier.read_bytes()) if stage != "train" and earlier.exists() else {}
        if is_first_process():
            print(f"***** {stage} metrics *****", *(f"  {key} = {metrics[key]}" for key in sorted(metrics)), sep="\n")
        self.write(f"{stage}_results.json", json.dumps(metrics, indent=4, sort_keys=True))
        self.write("all_results.json", json.dumps(results | metrics, indent=4, sort_keys=True))

    def write_table(self, name: str, rows: Iterable[Iterable[Any]]) -> None:
        """With tabs between the cells, none of which a spreadsheet would run as a formula."""
        self.write(name, "\n".join("\t".join(str(spreadsheet_text(cell)) for cell in row) for row in rows))

    def write(self, name: str, text: str) -> None:
        """A file in `--output_dir`, from the first process only."""
        if is_first_process():
            write_whole(Path(self.output_dir, name), lambda draft: draft.write_text(text + "\n", encoding="utf-8"))
