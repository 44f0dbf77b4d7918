"""Score each way to calibrate on the logits that `benchmarks.trust.logits` saved in CACHE.

With --frozen, also draw uneven samples of the features that `benchmarks.encoders.features` saved.
Without CACHE, only print the tables.
"""

import argparse
import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from statistics import fmean

import numpy as np
from scipy.special import expit, log_expit, log_softmax

from adapt_hf.runtime.abstaining import MIN_FAMILIARITY

from ..encoders import sets
from ..runner import RESULTS, Run, markdown, saved_runs
from .logits import RUNS, path_of
from .methods import ONE_CLASS, UNEVEN, Saved, familiarities, several_labels

FILE = RESULTS / "calibration.jsonl"
# The constants of dd20f6e were fitted to the first group. The last is kept out of all tuning.
GROUPS = dict.fromkeys(["trec", "sst2", "offensive"], "old") | dict.fromkeys(["subj", "hwu64"], "kept out")
FROZEN_SETS, FROZEN_LAYERS, DRAWS = ("lhsab", "korean_hate"), {"mpnet": "layer12", "labse": "layer8"}, 30


def ece(confidence: np.ndarray, right: np.ndarray, weights: np.ndarray) -> float:
    return np.abs(np.bincount(np.minimum(10 * confidence, 9).astype(int), weights * (confidence - right))).sum()


def class_scores(logits: np.ndarray, run: Saved) -> Run:
    """A row whose class the model lacks is left out."""
    truth, log_chances = run["scoring_targets"], log_softmax(logits, 1)
    weights = run.get("weights", truth.any(1) / truth.any(1).sum())
    predicted = np.eye(truth.shape[1])[logits.argmax(1)]
    hits, shares = weights @ (predicted * truth), weights @ truth
    present, rarest = shares > 0, np.where(shares > 0, shares, 1).argmin()
    return {
        "nll": -weights @ (log_chances * truth).sum(1),
        "ece": ece(np.exp(log_chances.max(1)), (predicted * truth).sum(1), weights),
        "accuracy": hits.sum(),
        "macro_f1": (2 * hits[present] / (shares + weights @ predicted)[present]).mean(),
        "rarest_recall": hits[rarest] / shares[rarest],
        "commonest": shares[run["own_targets"].sum(0).argmax()],
    }


def label_scores(logits: np.ndarray, thresholds: np.ndarray | float, truth: np.ndarray) -> Run:
    predicted = expit(logits) > thresholds
    hits, totals = (predicted & truth).sum(0), predicted.sum(0) + truth.sum(0)
    return {
        "nll": -log_expit((2 * truth - 1) * logits).mean(),
        "ece": ece(expit(np.abs(logits)).ravel(), ((logits > 0) == truth).ravel(), np.full(truth.size, 1 / truth.size)),
        "micro_f1": 2 * hits.sum() / totals.sum(),
        "macro_f1": (2 * hits / totals).mean(),
    }


def real_runs(cache: Path) -> Iterator[Run]:
    for name, preset, seed in RUNS:
        run, key = dict(np.load(path_of(cache, name, preset, seed))), {"set": name, "preset": preset, "seed": seed}
        if "multi" in str(run["problem"]):
            for method, found in several_labels(run).items():
                yield {"table": "labels", **key, "method": method} | label_scores(*found, run["scoring_targets"])
            continue
        uneven = UNEVEN if np.ptp(run["own_targets"].sum(0)) else {}
        for table, methods in (("classes", ONE_CLASS), ("uneven", uneven)):
            for method, work in methods.items():
                yield {"table": table, **key, "method": method} | class_scores(work(run), run)
        for method, own in familiarities(run).items() if run["head"] == "prototype" else ():
            figures = {"refused": np.mean(own < MIN_FAMILIARITY), "mean_off_50": abs(own.mean() - 0.5)}
            figures["refused_off_5"] = abs(figures["refused"] - MIN_FAMILIARITY)
            yield {"table": "familiarity", **key, "method": method} | figures


def ridge_logits(features: np.ndarray, targets: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """Of all rows, from a ridge classifier of the `fitted` ones. It stands in for a trained model."""
    centred = features - features[fitted].mean(0)
    centred /= np.linalg.norm(centred[fitted], axis=1).mean()
    kernel = centred @ centred[fitted].T + 1
    signed = targets[fitted] - 1 / targets.shape[1]
    return 8 * kernel @ np.linalg.solve(kernel[fitted] + 0.5 * np.eye(len(fitted)), signed)


def frozen_run(features: np.ndarray, labels: np.ndarray, shares: np.ndarray, size: int, seed: int) -> Saved:
    """The saved features have even classes, so training rows are drawn by `shares`, and the rest weighted by them."""
    rng, targets = np.random.default_rng(seed), np.eye(len(shares), dtype=bool)[labels]
    counts = np.clip(rng.multinomial(size, shares), 1, np.bincount(labels) - 15)
    members = (rng.permutation(np.flatnonzero(column)) for column in targets.T)
    parts = [np.split(own, [(count + 1) // 2, count]) for own, count in zip(members, counts, strict=True)]
    seen, unseen, scoring = map(np.concatenate, zip(*parts, strict=True))
    own = np.concatenate([seen, unseen])
    half, whole = (ridge_logits(features, targets, fitted) for fitted in (seen, own))
    run = {"head": np.array("prototype"), "contrast": np.array(0)}
    parts = {"seen": (half, seen), "unseen": (half, unseen), "own": (whole, own), "scoring": (whole, scoring)}
    for part, (logits, rows) in parts.items():
        run |= {f"{part}_logits": logits[rows], f"{part}_targets": targets[rows]}
    return run | {"weights": (shares / np.bincount(labels[scoring]))[labels[scoring]]}


def frozen_runs(data: Path, cache: Path) -> Iterator[Run]:
    """Each figure is a mean over the draws."""
    for name, encoder, size in product(FROZEN_SETS, FROZEN_LAYERS, (60, 200)):
        classes, labels = np.unique([row["label"] for row in sets.rows_of(data, name)], return_inverse=True)
        counts = Counter(row["label"] for row in sets.training_rows(data, name))
        shares = np.array([counts[one] / counts.total() for one in classes])
        features = np.load(sets.path_of(cache, name, encoder))[FROZEN_LAYERS[encoder]].astype(float)
        runs = [frozen_run(features, labels, shares, size, seed) for seed in range(DRAWS)]
        for method, work in UNEVEN.items():
            found = [class_scores(work(run), run) for run in runs]
            key = {"table": "frozen", "set": f"{name}-{size}", "encoder": encoder, "method": method}
            yield key | {figure: fmean(one[figure] for one in found) for figure in found[0]}


def table(runs: list[Run], down: str, across: str, figures: list[str]) -> str:
    """Each cell has the means of the `figures`, times 100."""

    def cell(line: str, column: str) -> str:
        own = [run for run in runs if (run[down], run[across]) == (line, column)]
        return " / ".join(f"{100 * fmean(run[name] for run in own):.1f}" for name in figures)

    lines, columns = (dict.fromkeys(run[field] for run in runs) for field in (down, across))
    rows = ([line, *(cell(line, column) for column in columns)] for line in lines)
    return markdown([" / ".join(figures), *columns], rows)


def tables(runs: list[Run]) -> Iterator[str]:
    of = defaultdict(list)
    for run in runs:
        group = GROUPS.get(run["set"].rsplit("-", 1)[0], "new")
        name = f"{run['set']}, {run.get('preset', 'frozen')}"
        of["uneven" if run["table"] == "frozen" else run["table"]].append(run | {"group": group, "name": name})
    yield table(of["classes"], "method", "group", ["nll", "ece", "accuracy"])
    yield table(of["labels"], "method", "set", ["nll", "ece", "micro_f1", "macro_f1"])
    yield table(of["uneven"], "name", "method", ["accuracy", "macro_f1"])
    real = [run | {"runs": "mean of the real runs"} for run in of["uneven"] if "preset" in run]
    yield table(real, "runs", "method", ["nll", "ece"])
    yield table(of["familiarity"], "method", "group", ["refused", "refused_off_5", "mean_off_50"])


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.trust.calibration", description=__doc__)
    parser.add_argument("cache", type=Path, nargs="?")
    parser.add_argument("--frozen", type=Path, nargs=2, metavar=("DATA", "FEATURES"))
    args = parser.parse_args()
    if args.cache:
        frozen = frozen_runs(*args.frozen) if args.frozen else (r for r in saved_runs(FILE) if r["table"] == "frozen")
        runs = [
            {name: round(float(value), 4) if isinstance(value, float) else value for name, value in run.items()}
            for run in (*real_runs(args.cache), *frozen)
        ]
        FILE.write_text("".join(json.dumps(run) + "\n" for run in runs))
    print(*tables(saved_runs(FILE)), sep="\n\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
