"""Time the pruned δ against the n³ form, and measure its memory, on real sentence embeddings.

    python benchmarks/hyperbolicity.py DATA

DATA is a folder that holds trec/, sst2/ and banking77/, each with a train.jsonl.gz of {"text": ...} rows.
"""

import argparse
import statistics
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy.spatial.distance import cdist
from transformers import AutoModel, AutoTokenizer

from adapt_hf.geometry.hyperbolicity import delta_from_distances, delta_hyperbolicity, noise_reference


@torch.no_grad()
def embed(texts: list[str], name: str) -> torch.Tensor:
    tokenizer, encoder = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name)
    pooled = []
    for start in range(0, len(texts), 32):
        batch = tokenizer(texts[start : start + 32], padding=True, truncation=True, return_tensors="pt")
        mask = batch["attention_mask"].unsqueeze(-1)
        pooled.append((encoder(**batch).last_hidden_state * mask).sum(1) / mask.sum(1))
    return torch.cat(pooled)


def cubic_delta(distances: np.ndarray) -> float:
    products = (distances[0, :, None] + distances[0] - distances) / 2
    return float((np.minimum(products[:, :, None], products[None]).max(1) - products).max())


def timed(work: Callable, argument: object) -> tuple[float, float]:
    """The value, and the least processor time of three calls."""
    seconds = []
    for _ in range(3):
        start = time.process_time()
        value = work(argument)
        seconds.append(time.process_time() - start)
    return value, min(seconds)


def peak_megabytes(points: torch.Tensor) -> float:
    """The most memory held at once beyond the points: their distances, and the search through them."""
    tracemalloc.start()
    delta_from_distances(cdist(points.numpy(), points.numpy()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    args = parser.parse_args()
    print("| Data | δ_rel | Noise | Speed-up at 500, median (range) | Largest difference | Time at 1,500 | Memory |")
    print("|---|---|---|---|---|---|---|")
    for name in ("trec", "sst2", "banking77"):
        rows = pd.read_json(args.data / name / "train.jsonl.gz", lines=True).sample(1500, random_state=0)
        points = embed(rows["text"].tolist(), args.model)
        ratios, differences = [], []
        for seed in range(5):
            sample = points.numpy()[np.random.default_rng(seed).permutation(len(points))[:500]]
            distances = cdist(sample, sample)
            expected, slow = timed(cubic_delta, distances)
            value, fast = timed(delta_from_distances, distances)
            ratios.append(slow / fast)
            differences.append(abs(value - expected))
        _, seconds = timed(lambda matrix: delta_hyperbolicity(matrix, sample_size=1500, draws=3), points)
        real = delta_hyperbolicity(points)
        print(
            f"| {name} | {real.delta_rel:.2f} ± {real.delta_rel_std:.2f} | {noise_reference(points).delta_rel:.2f} "
            f"| {statistics.median(ratios):.0f}x ({min(ratios):.0f} to {max(ratios):.0f}) | {max(differences):g} "
            f"| {seconds / 3:.2f} s | {peak_megabytes(points):.0f} MB |",
            flush=True,
        )


if __name__ == "__main__":
    main()
