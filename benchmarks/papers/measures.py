"""What a claim can be about, read from a saved run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from adapt_hf.comparing.bootstrap import Tallies

Run = dict[str, Any]

# Where a paper gives no target score, it is this share of what the arm to beat ends on.
TARGET_SHARE = 0.9


@dataclass(frozen=True)
class Measure:
    """A figure that has no rows is tallied as a single row, which leaves its interval to the seeds.

    Attributes:
        read: Takes a run, and the runs of the arm that it is compared with or a target score.
        wanted: 1 if the claim is that the gap lies above `threshold`, and -1 if below.
        needs: What a run must record for it.
    """

    unit: str
    read: Callable[[Run, list[Run], float | None], Tallies]
    wanted: int = 1
    threshold: float = 0
    needs: str | None = None


def _epochs(run: Run, others: list[Run], target: float | None) -> Tallies:
    """A run that never reaches the target counts as one epoch longer than it was."""
    target = target or TARGET_SHARE * sum(other["curve"][-1][2] for other in others) / len(others)

    def needed(one: Run) -> float:
        return next((epoch for _, epoch, score in one["curve"] if score >= target), one["curve"][-1][1] + 1)

    return Tallies([needed(run) * len(others) / (sum(map(needed, others)) or 1)])


def _step_time(run: Run, others: list[Run], target: float | None) -> Tallies:
    return Tallies([run["step_seconds"] * len(others) / sum(other["step_seconds"] for other in others)])


def _growth(before: float, after: float) -> Tallies:
    return Tallies([after / before - 1])


MEASURES = {
    "score": Measure("score in percent", lambda run, *_: Tallies(**run["tallies"])),
    "perturbed": Measure("score on swapped text", lambda run, *_: Tallies(**run["perturbed"]), needs="perturbed"),
    "epochs": Measure("epochs in percent of the other's", _epochs, wanted=-1, needs="curve"),
    "step time": Measure("time in percent of the Euclidean step", _step_time, wanted=-1, threshold=0.05),
    "distance": Measure(
        "change in percent",
        lambda run, *_: _growth(run["geometry"]["before"]["distance"], run["geometry"]["after"]["distance"]),
        needs="geometry",
    ),
    "curvature": Measure(
        "change in percent",
        lambda run, *_: _growth(run["curvature"][0], run["curvature"][-1]),
        wanted=-1,
        threshold=-0.01,
    ),
}
