"""Peak memory and processor time of `predict` and `evaluate` at 10,000 and 100,000 rows.

    python benchmarks/streaming.py MODEL

The rows repeat the sample tickets, with the model's own labels. A tiny MODEL shows the product's share best.
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

TICKETS = Path(__file__).parents[1] / "examples" / "data" / "tickets" / "train.csv"


def cost(*command: str) -> tuple[float, float]:
    """Megabytes and seconds of one `adapt-hf` process."""
    process = subprocess.Popen([sys.executable, "-m", "adapt_hf", *command], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"adapt-hf {command[0]} failed.")
    return usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime


def main(model: str) -> None:
    labels = json.loads(Path(model, "config.json").read_text())["label2id"]
    texts = [row["text"] for row in csv.DictReader(TICKETS.read_text(encoding="utf-8").splitlines())]
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{rows}.csv") for rows in (10_000, 100_000)]
        for file in files:
            with file.open("w", newline="", encoding="utf-8") as opened:
                csv.writer(opened).writerows(
                    [("text", "label"), *islice(zip(cycle(texts), cycle(labels)), int(file.stem))]
                )
        for command, *flags in (["predict"], ["evaluate", "--allow-seen"]):
            (memory, seconds), (more_memory, more_seconds) = (cost(command, model, str(file), *flags) for file in files)
            print(
                f"{command}: {memory:.0f} MB and {more_memory:.0f} MB ({more_memory / memory - 1:+.1%}); "
                f"{more_seconds / seconds:.1f} times the time, start-up included"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
