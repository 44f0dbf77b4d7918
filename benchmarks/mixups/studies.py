"""What is run, and one run of it."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import adapt_hf
from adapt_hf.comparing.bootstrap import Tallies
from adapt_hf.comparing.trials import answered
from adapt_hf.scoring.scorecard import Scorecard

from ..labelling.rounds import pool_for
from ..runner import Run
from ..texts.running import finished
from ..texts.suites import SETS as TEXT_SETS
from ..texts.suites import Set, mislabelled

SETS = TEXT_SETS | {"trec-300": Set("trec", rows=300), "sst2-200": Set("sst2", rows=200)}
SETS["banking10-25"] = replace(SETS["needle-alone"], test_rows=400)
# Options of `fit`, for the settings that are more than a method's name.
OPTIONS: dict[str, dict[str, Any]] = {"finetune-slower": {"method": "finetune", "learning_rate": 1e-4}}


@dataclass(frozen=True)
class Study:
    """Each of `settings` against `baseline`, on each set.

    Attributes:
        wrong: The share of the training labels that are changed to another class.
        pool: Whether the runs also learn from unlabelled rows.
    """

    sets: list[str]
    baseline: str
    settings: list[str]
    seeds: int
    wrong: float = 0
    pool: bool = False

    def key(self, name: str, setting: str, seed: int) -> Run:
        return {"set": name, "setting": setting, "wrong": self.wrong, "pool": self.pool, "seed": seed}


STUDIES = {
    "recipes": Study(
        ["trec-16", "sst2-200", "subj-16", "banking10-25"], "finetune", ["ssmix", "adapt-ssmix", "ciaug"], 2
    ),
    "few-labels": Study(["trec-16"], "finetune", ["ciaug"], 10),
    "wrong-labels-stock": Study(["trec-300"], "finetune-slower", ["ciaug"], 10, wrong=0.2),
    "wrong-labels": Study(["trec-300"], "auto", ["auto+ciaug"], 10, wrong=0.2),
    "student": Study(["trec-16"], "auto", ["auto+ciaug"], 10, pool=True),
}


def measure(data: Path, key: Run) -> Run:
    name, seed = key["set"], key["seed"]
    one = replace(SETS[name], tuning=key["tuning"])
    train, test = one.draw(data, seed)
    rows, _ = mislabelled(train.rows, round(key["wrong"] * len(train)), seed)
    options = one.same_encoder | OPTIONS.get(key["setting"], {"method": key["setting"]})
    if options["method"].startswith("auto"):
        options["calibrate"] = False  # it trains a second time, and changes no answer
    if key["pool"]:
        options["unlabelled"] = pool_for(data, name, seed).texts
    run = adapt_hf.fit(rows, seed=seed, disable_tqdm=True, **options)
    test, predictions = answered(run, test)
    ece = Scorecard(run.outputs).add(test.rows, predictions).scores()["ece"]
    return finished({"tallies": asdict(Tallies.of(test, predictions)), "ece": ece})
