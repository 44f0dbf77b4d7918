"""The presets as a list of runs. A run that several tables need is in it once."""

import json
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from .measures import MEASURES
from .presets import DELTAS, TABLES, Arm, Table
from .sets import REDUCED, SETS

# In place of a method: no training, only the geometry of the data.
INSPECT = "inspect"
SEEDS = {"reduced": 6, "paper": 10}
# Each table gets this many seeds before any gets more.
FIRST_ROUND = 3


@dataclass(frozen=True)
class Job:
    set: str
    method: str
    options: dict[str, Any]
    seed: int = 0
    needs: frozenset[str] = frozenset()

    @property
    def arm(self) -> str:
        """What the seeds of one arm share, under which their runs are saved."""
        return f"{self.set} {self.method} {json.dumps(self.options, sort_keys=True)}"


def claims_on(table: Table, name: str) -> list[tuple[str, str | None]]:
    return table.reduced_claims if name in REDUCED and table.reduced_claims else table.claims


def job_of(table: Table, name: str, label: str) -> Job:
    arm = table.arms.get(label, Arm(label))
    if name in REDUCED:
        return Job(name, arm.method, SETS[name].options | (arm.reduced or arm.options))
    return Job(name, arm.method, table.settings | SETS[name].options | arm.options)


def all_jobs(scale: str, seeds: int | None = None) -> list[Job]:
    """The most important first."""
    arms: dict[str, Job] = {}
    needs = defaultdict(set)
    for table in TABLES.values():
        for name in table.reduced if scale == "reduced" else table.sets:
            for label in (label for claim in claims_on(table, name) for label in claim if label):
                job = job_of(table, name, label)
                arms[job.arm] = job
                needs[job.arm].add(MEASURES[table.measure].needs)
    trained = [
        Job(job.set, job.method, job.options, seed, frozenset(filter(None, needs[arm])))
        for arm, job in arms.items()
        for seed in range(seeds or SEEDS[scale])
    ]
    measured = [small for _, small in DELTAS.values() if small] if scale == "reduced" else list(DELTAS)
    return [Job(name, INSPECT, {}) for name in measured] + sorted(
        trained, key=lambda job: max(job.seed, FIRST_ROUND - 1)
    )
