"""How often a draw of training rows is taken for the wrong language.

DATA has a folder for each set, as for the other benchmarks.
"""

import csv
import random
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

from ..runner import RESULTS, Job, Run, parser_for, run_missing
from .sets import training_rows

DRAWS, SIZES, ROWS = 200, (8, 32, 128), 2_000
SAMPLES = {"tickets": "tickets/train.csv", "inbox": "inbox/inbox.csv"}
FOOTER = " This email is confidential. If it has reached you by mistake, please tell the sender and then delete it."
ENGLISH = ["wnut17", "conll2003", "offensive", "go_emotions", "banking77", "hwu64", "trec", "subj", *SAMPLES]
ENGLISH += ["hwu64, first 3 words"]
OTHER = ["lhsab", "sib200/sw", "nusax_jv", "korean_hate", "tweets/es", "ttc3600", "germeval2014", "tweets/hi"]
OTHER += ["xnli/de, first 3 words", "xnli/de, English footer", "korean_hate, English footer"]
OTHER += ["tweets/es, 1 in 4 among offensive", "xnli/de, 1 in 10 among banking77"]


def texts_of(data: Path, name: str) -> list[str]:
    folder, _, change = name.partition(", ")
    if folder in SAMPLES:
        with (Path(__file__).parents[2] / "examples/data" / SAMPLES[folder]).open(encoding="utf-8") as file:
            return [row.get("text") or row["message"] for row in csv.DictReader(file)]
    rows = training_rows(data, folder)[:ROWS]
    texts = [row.get("text") or " ".join(row["tokens"]) for row in rows]
    match change.split():
        case ["first", count, "words"]:
            return [" ".join(text.split()[: int(count)]) for text in texts]
        case ["English", "footer"]:
            return [text + FOOTER for text in texts]
        case ["1", "in", step, "among", other]:
            return [text if i % int(step) else texts[i // int(step)] for i, text in enumerate(texts_of(data, other))]
    return texts


def errors(data: Path, name: str, looks_english: Callable[[list[str]], bool]) -> Run:
    """The percentage of wrong draws, for each size."""
    texts = texts_of(data, name)
    draws = ([random.Random(seed).sample(texts, size) for seed in range(DRAWS)] for size in SIZES)
    return {"wrong": [100 * sum(looks_english(draw) != (name in ENGLISH) for draw in own) / DRAWS for own in draws]}


def main() -> int:
    parser = parser_for("encoders.language", __doc__)
    parser.set_defaults(results=RESULTS / "encoders.jsonl")
    parser.add_argument("--module", default="adapt_hf.data.language", help="the one whose looks_english is measured")
    args = parser.parse_args()
    if not args.data:
        parser.error("Give DATA. python -m benchmarks.encoders prints the tables.")
    rule = import_module(args.module).looks_english
    key = {"study": "language", "rule": rule.__module__}
    jobs = [Job(key | {"set": name}, partial(errors, args.data, name, rule)) for name in ENGLISH + OTHER]
    return int(bool(run_missing(jobs, args.results, args.workers)))


if __name__ == "__main__":
    sys.exit(main())
