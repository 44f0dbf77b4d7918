"""What is run: the sets, the settings, and the tables that cross them."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from adapt_hf.data.examples import Examples
from adapt_hf.data.sampling import sample_rows
from adapt_hf.data.splits import Splits, read_splits
from adapt_hf.data.table import DataOptions

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
TEST_ROWS = 1000


@dataclass(frozen=True)
class Set:
    """Training rows are `shots` a class, or `rows` in all, drawn by the seed."""

    folder: str
    shots: int | None = None
    rows: int | None = None
    encoder: str = ENGLISH
    max_length: int = 128
    train: str = "train"
    test: str = "test"
    label: str = "label"

    def draw(self, data: Path, seed: int) -> tuple[Examples, Examples]:
        splits = self.read(data)
        assert splits.evaluation is not None
        train = sample_rows(splits.train, self.rows, seed) if self.rows else splits.with_shots(self.shots, seed).train
        return train, sample_rows(splits.evaluation, TEST_ROWS, 0)

    @cache  # noqa: B019 (the sets live as long as the process)
    def read(self, data: Path) -> Splits:
        train, test = (data / self.folder / f"{split}.jsonl.gz" for split in (self.train, self.test))
        return read_splits(train, DataOptions(label_column=self.label), test)


XNLI = Set("xnli/en", rows=600, train="validation")
SETS = {
    **{f"{name}-{shots}": Set(name, shots) for name in ("trec", "sst2") for shots in (8, 16, 32)},
    **{f"{name}-2000": Set(name, rows=2000) for name in ("trec", "sst2")},
    "banking77-5": Set("banking77", 5),
    "lhsab-8": Set("lhsab", 8, encoder=MULTILINGUAL),
    "ttc3600-8": Set("ttc3600", 8, encoder=MULTILINGUAL, max_length=64),
    "trec-fine-8": Set("trec", 8, label="label_fine"),
    "rte-600": Set("rte", rows=600, test="validation"),
    "rte-64": Set("rte", 64, max_length=64, test="validation"),
    "mrpc-600": Set("mrpc", rows=600, test="validation"),
    "xnli-en-600": XNLI,
    "xnli-hi-600": replace(XNLI, folder="xnli/hi", encoder=MULTILINGUAL),
}

WIDTHS = [f"{method}-{width}" for width in (2, 8, 32) for method in ("vib", "adapt-vib")]
# Options of `fit`, for the settings that are more than a method's name.
OPTIONS: dict[str, dict[str, Any]] = {
    name: {"method": name.rpartition("-")[0], "bottleneck_size": int(name.rpartition("-")[2])} for name in WIDTHS
} | {"auto-nameless": {"name_rows": False}, "finetune-gentle": {"method": "finetune", "learning_rate": 5e-5}}

FEW_SHOT = ["trec-8", "sst2-8", "lhsab-8", "ttc3600-8", "banking77-5", "trec-32", "sst2-32"]
STOCK = ["finetune", "finetune-gentle"]
SUITES = {
    "few-shot": (FEW_SHOT, ["setfit", "setfit-stopped", "probe", *STOCK, "auto-nameless", "auto"]),
    "more-data": (["trec-2000", "sst2-2000"], [*STOCK, "auto"]),
    "pairs": (["rte-600", "mrpc-600", "xnli-en-600", "xnli-hi-600"], ["finetune-gentle", "auto"]),
    "mixups": (["trec-16", "rte-64"], ["finetune", "ssmix", "ciaug", "adapt-vib"]),
    "curvature": (["trec-16", "trec-fine-8"], ["vib", "adapt-vib", *WIDTHS]),
}
