"""Processor time and peak memory of `suggest`, with a cache that starts empty.

    python -m benchmarks.labelling.cost DATA [MODEL]

The pools are banking77's messages, each made different by a number at its end.
"""

import csv
import os
import sys
import tempfile
from itertools import cycle, islice, product
from pathlib import Path

import pandas as pd

from ..streaming import cost
from ..texts.suites import SETS


def main(data: str, model: str | None = None) -> None:
    rows, encoder = SETS["banking77-5"].read(Path(data)).train.rows, ["--model", model] if model else []
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HF_ASSETS_CACHE"] = str(Path(folder, "cache"))
        output, labelled = Path(folder, "round.csv"), Path(folder, "labelled.csv")

        def measure(title: str, count: int, suffix: str, *flags: str) -> None:
            if not (pool := Path(folder, f"{count}.{suffix}")).exists():
                texts = (f"{row['text']} {n}" for n, row in enumerate(islice(cycle(rows), count)))
                frame = pd.DataFrame({"text": texts})
                (frame.to_excel if suffix == "xlsx" else frame.to_csv)(pool, index=False)
            megabytes, seconds = cost("suggest", str(pool), "--output", str(output), "--overwrite", *flags)
            print(f"{title}, {count:,} rows in .{suffix}: {seconds:.1f} s, {megabytes:.0f} MB", flush=True)

        measure("First round", 20_000, "csv", *encoder)
        with output.open(encoding="utf-8-sig", newline="") as file:
            texts = [row["text"] for row in csv.DictReader(file)]
        answers = ({"text": text, "label": rows[int(text.split()[-1]) % len(rows)]["label"]} for text in texts)
        pd.DataFrame(answers).to_csv(labelled, index=False)
        for suffix in ("csv", "xlsx"):
            measure("Second round", 20_000, suffix, "--labelled", str(labelled), *encoder)
        # Only reading sees the whole pool, and the encoder's memory would hide any growth in it.
        for suffix, count in product(("csv", "xlsx"), (20_000, 200_000)):
            measure("Random sample", count, suffix, "--random")


if __name__ == "__main__":
    main(*sys.argv[1:])
