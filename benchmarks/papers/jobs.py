"""The presets as a list of runs. A run that several tables need is in it once."""

import json
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from adapt_hf.errors import AdaptError, listed

from .measures import MEASURES
from .presets import DELTAS, TABLES, Arm, Claim, Table
from .sets import REDUCED, SETS

# In place of a method: no training, only the geometry of the data.
INSPECT = "inspect"
SEEDS = 5


@dataclass(frozen=True)
class Job:
    set: str
    method: str
    options: dict[str, Any]
    seed: int = 0
    tables: frozenset[str] = frozenset()

    @property
    def needs(self) -> set[str | None]:
        """What the run must record for all the tables that use it."""
        return {MEASURES[TABLES[key].measure].needs for key in self.tables & TABLES.keys()}

    @property
    def arm(self) -> str:
        """What the seeds of one arm share, under which their runs are saved."""
        return f"{self.set} {self.method} {json.dumps(self.options, sort_keys=True)}"


def claims_on(table: Table, name: str) -> list[Claim]:
    return table.reduced.get(name, table.claims)


def job_of(table: Table, name: str, label: str) -> Job:
    arm = table.arms.get(label, Arm(label))
    if name in REDUCED:
        return Job(name, arm.method, SETS[name].options | SETS[name].by_method.get(arm.method, {}) | arm.options)
    return Job(name, arm.method, table.settings | SETS[name].options | arm.options)


def all_jobs(scale: str, seeds: int | None = None) -> list[Job]:
    """Seed by seed, and within a seed the most important first."""
    arms: dict[str, Job] = {}
    users = defaultdict(set)
    for key, table in TABLES.items():
        for name in table.reduced if scale == "reduced" else table.sets:
            for label in (label for claim in claims_on(table, name) for label in claim if label):
                job = job_of(table, name, label)
                arms[job.arm] = job
                users[job.arm].add(key)
    trained = [
        Job(job.set, job.method, job.options, seed, frozenset(users[arm]))
        for seed in range(seeds or SEEDS)
        for arm, job in arms.items()
    ]
    measured = [small for _, small in DELTAS.values() if small] if scale == "reduced" else list(DELTAS)
    return [Job(name, INSPECT, {}, tables=frozenset(["delta"])) for name in measured] + trained


def only(jobs: list[Job], sets: list[str] | None, tables: list[str] | None) -> list[Job]:
    known_sets, known_tables = {job.set for job in jobs}, {key for job in jobs for key in job.tables}
    for asked, known in ((sets, known_sets), (tables, known_tables)):
        if unknown := set(asked or []) - known:
            raise AdaptError(f"This scale has no {listed(sorted(unknown))}. Choose from {', '.join(sorted(known))}.")
    return [job for job in jobs if job.set in (sets or known_sets) and job.tables.intersection(tables or known_tables)]
