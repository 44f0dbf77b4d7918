"""The models that are exported, and the rows that they are scored on."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import adapt_hf
from adapt_hf.data.sampling import sample_rows
from adapt_hf.data.splits import read_splits
from adapt_hf.data.table import DataOptions

from ..entities import samples
from ..texts.suites import SETS, Needle

Rows = list[dict[str, Any]]
# What an export changes hardly depends on how long its model trained, so the slow ones stop early.
BRIEF = {"max_steps": 20}
# About as long as SetFit reads with MiniLM, so that both sides do the same work.
DOCUMENTS = Needle("banking77", 5, test_rows=200, words=195)


@dataclass(frozen=True)
class Case:
    set: str
    preset: str
    test_rows: int
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.set}-{self.preset}"

    def rows(self, data: Path, tuning: bool = False) -> tuple[Rows, Rows]:
        """To train on, and to score on. With `tuning`, other training rows stand in for the test rows."""
        if self.set == "conll2003":
            train, test = samples(data, self.set, 0)
            return train, (samples(data, self.set, 1)[0] if tuning else test)[: self.test_rows]
        if self.set == "fsdd":
            splits = read_splits(data / self.set / "train", DataOptions(), data / self.set / "test")
            parts = sample_rows(splits.train, 60, 0), splits.evaluation
        else:
            parts = replace(SETS.get(self.set, DOCUMENTS), tuning=tuning).draw(data, 0)
        assert parts[1] is not None
        return parts[0].rows, sample_rows(parts[1], min(self.test_rows, len(parts[1])), 0).rows

    def trained(self, data: Path, work: Path) -> Path:
        if not ((folder := work / self.name) / "config.json").exists():
            options = {"preset": self.preset, "seed": 0, "disable_tqdm": True, "overwrite": True, **self.options}
            adapt_hf.fit(self.rows(data)[0], folder, **options)
        return folder


CASES = {
    case.name: case
    for case in (
        Case("trec-16", "fast", 500),
        Case("go_emotions-200", "fast", 300, {"max_steps": 10}),
        Case("mrpc-600", "fast", 200, {"max_steps": 4, "shots": 50}),
        Case("documents", "fast", 20, {"max_steps": 10, "calibrate": False}),
        Case("fsdd", "fast", 60, {"calibrate": False}),
        Case("trec-16", "balanced", 200, BRIEF),
        Case("banking77-5", "balanced", 200, {"method": "probe"}),
        Case("conll2003", "balanced", 100, BRIEF),
        Case("lhsab-16", "balanced", 200, {"model": "sentence-transformers/LaBSE", "layers": 8, "method": "probe"}),
    )
}
