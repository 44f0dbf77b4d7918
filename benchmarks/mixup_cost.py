"""What the mixups cost: a step against our plain step, and CIAug's partner structure on many rows.

    python benchmarks/mixup_cost.py steps DATA [--model NAME] [--sets trec rte]
    python benchmarks/mixup_cost.py partners

DATA is a folder with a subfolder for each set, holding a train.jsonl.gz of text, (text_pair) and label.
"""

import argparse
import resource
import statistics
import tempfile
import time
from pathlib import Path

import pandas as pd
import torch
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    PrinterCallback,
    TrainerCallback,
)

from adapt_hf.geometry.curvature import estimate_curvature
from adapt_hf.recipes.methods import MIXUPS, Mixup
from adapt_hf.training.mixup.partners import draw_eligible, eligible_by_share, find_candidates

METHODS = ["ssmix", "adapt-ssmix", "ciaug", "ciaug-nc"]
BATCH_SIZE = 16


class Clock(TrainerCallback):
    """Processor time from the end of the first step to the end of the last, which includes collating."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def on_step_end(self, *args: object, **kwargs: object) -> None:
        self.times.append(time.process_time())

    def per_step(self) -> float:
        return (self.times[-1] - self.times[0]) / (len(self.times) - 1)


def step_seconds(method: str | None, name: str, rows: list[dict], tokenizer: object, seed: int) -> float:
    """One epoch of the stock classifier, under a mixup's trainer or `AdaptTrainer`. A seed fixes the batches."""
    model = AutoModelForSequenceClassification.from_pretrained(name, num_labels=1 + max(row["label"] for row in rows))
    settings = {"num_train_epochs": 1, "per_device_train_batch_size": BATCH_SIZE, "seed": seed, "data_seed": seed}
    settings |= {"use_cpu": True, "save_strategy": "no", "report_to": [], "disable_tqdm": True}
    mixup, clock = MIXUPS.get(method, Mixup()), Clock()
    settings |= mixup.settings | ({"plain_steps": 0} if "saliency_curvature" in mixup.settings else {})
    with tempfile.TemporaryDirectory() as folder:
        args = mixup.trainer.arguments_class(folder, **settings)
        trainer = mixup.trainer(model, args, train_dataset=rows, processing_class=tokenizer, callbacks=[clock])
        trainer.remove_callback(PrinterCallback)
        trainer.train()
    return clock.per_step()


def steps(args: argparse.Namespace) -> None:
    tokenizer = AutoTokenizer.from_pretrained(args.model)
    print(f"| Data | Plain step | {' | '.join(METHODS)} |\n|---|---|{'---|' * len(METHODS)}")
    for name in args.sets:
        table = pd.read_json(args.data / name / "train.jsonl.gz", lines=True)
        table["label"] = pd.factorize(table["label"])[0]
        rounds = []
        for seed in range(args.rounds):
            rows = [
                {**tokenizer(row["text"], row.get("text_pair"), truncation=True, max_length=128), "label": row["label"]}
                for row in table.sample(BATCH_SIZE * (args.steps + 1), random_state=seed).to_dict("records")
            ]
            rounds.append([step_seconds(method, args.model, rows, tokenizer, seed) for method in [None, *METHODS]])
        plain, *mixed = torch.tensor(rounds).T
        cells = [f"{run.sum() / plain.sum():.2f}x ({min(run / plain):.2f} to {max(run / plain):.2f})" for run in mixed]
        print(f"| {name} | {statistics.mean(plain.tolist()):.2f} s | {' | '.join(cells)} |", flush=True)


def partners(args: argparse.Namespace) -> None:
    """On random vectors as wide as BERT-base's: the cost does not depend on what they mean."""

    def peak_megabytes() -> float:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

    before, generator = peak_megabytes(), torch.Generator().manual_seed(0)
    print("| Rows | Candidates a row | Set-up | Each epoch | Kept | Peak with embeddings |\n|---|---|---|---|---|---|")
    for size in (10_000, 100_000):
        features = torch.randn(size, 768, generator=generator)
        start = time.process_time()
        candidates, matrix = find_candidates(features, [estimate_curvature(features)] * 2, True, generator, True)
        ready = time.process_time()
        draw_eligible(eligible_by_share(*matrix, 0.1, 0.5), generator)
        print(
            f"| {size:,} | {candidates.shape[1]} | {ready - start:.1f} s | {time.process_time() - ready:.1f} s "
            f"| {(candidates.nbytes + matrix.nbytes) / 1e6:.0f} MB | {peak_megabytes() - before:.0f} MB |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    commands.add_parser("partners").set_defaults(run=partners)
    timing = commands.add_parser("steps")
    timing.set_defaults(run=steps)
    timing.add_argument("data", type=Path)
    timing.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    timing.add_argument("--sets", nargs="+", default=["trec", "rte"])
    timing.add_argument("--steps", type=int, default=8, help="timed steps in each round")
    timing.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    main()
