"""`results.json`: every finished run, and the data and settings that further runs must share with them."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ..data.splits import Splits
from ..errors import AdaptError, listed
from ..recipes.plan import Plan
from ..scoring.judging import MICRO_F1
from ..scoring.pages import write_json
from ..storage.migration import migrate_settings
from ..storage.record import START_ANEW, changes_between, check_format
from ..version import __version__
from .trials import Trial

FORMAT_VERSION = 2


@dataclass
class Results:
    """
    Attributes:
        data: A digest of the rows.
        settings: What all runs share.
        options: What each method was given.
        revisions: Each method's `revision_of`, when its runs were made.
        failures: The method, seed and error of each run that failed when it was last tried.
        summary: The standings, for other programs to read. They are worked out anew from the runs.
    """

    data: str
    settings: dict[str, Any]
    options: dict[str, dict[str, Any]]
    runs: list[Trial] = field(default_factory=list)
    revisions: dict[str, int] = field(default_factory=dict)
    failures: list[dict[str, Any]] = field(default_factory=list)
    summary: dict[str, Any] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        write_json(path, {"format_version": FORMAT_VERSION, **asdict(self)}, indent=None)

    def labels(self) -> list[str]:
        """The classes that the runs name."""
        drawn = {name for run in self.runs for name in run.disk.get("classes", ())}
        return sorted(drawn.union(name for run in self.runs for cell in run.confusion for name in cell[:2] if name))

    def resume(self, stored: "Results", path: Path) -> None:
        """Take over the runs `stored` at `path`, unless they would not be comparable with new ones."""
        kept = {run.method: stored.options[run.method] for run in stored.runs}
        changes = ["the data has changed"] if stored.data != self.data else []
        changes += changes_between(stored.settings | {"adapt-hf": __version__}, self.settings)
        for method in (method for method in self.options if method in kept):
            changes += changes_between(kept[method], self.options[method])
        if changes:
            shown = listed(dict.fromkeys(changes), 3)
            raise AdaptError(f"{path} holds a comparison with other data or settings: {shown}. {START_ANEW}")
        self.runs, self.options, self.revisions = stored.runs, kept | self.options, stored.revisions

    def outdated(self, run: Trial, plan: Plan, splits: Splits) -> list[str]:
        """How a stored run differs from the one that its options give today."""
        # A preset acts only through the other settings, and the first release had none.
        then = {**run.settings, "method": run.recipe, "preset": None, "scored rows": len(run.tallies.earned)}
        now = {**plan.record.settings, "method": plan.record.method, "preset": None}
        changes = changes_between(then, now | {"scored rows": len(splits.evaluation or ())})
        return changes + ["its calibration is new"] * (self.revisions.get(run.method, 0) != revision_of(plan))


def revision_of(plan: Plan) -> int:
    """Raise this for the runs whose result changes while their settings do not.

    1: how probabilities are calibrated, and how that is scored for multi-label rows.
    """
    return int(plan.calibrates or plan.task.headline == MICRO_F1)


def stored_results(path: Path) -> Results | None:
    """Those at `path`, if it holds any run."""
    return stored if path.exists() and (stored := _read(path)).runs else None


def _read(path: Path) -> Results:
    try:
        stored = json.loads(path.read_text(encoding="utf-8"))
        check_format({"format_version": stored["format_version"]}, path, FORMAT_VERSION)
        runs = [Trial.from_json(run) for run in stored["runs"]]
        settings = migrate_settings(stored["settings"])
        return Results(stored["data"], settings, stored["options"], runs, stored.get("revisions", {}))
    except (OSError, json.JSONDecodeError, UnicodeError, KeyError, TypeError) as error:
        raise AdaptError(f"{path} is damaged, or was not written by compare. {START_ANEW}") from error
