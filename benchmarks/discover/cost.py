"""Processor time and peak memory of `discover` and of `suggest` on 200,000 rows, each with an empty cache.

    python -m benchmarks.discover.cost DATA [MODEL]

The rows are banking77's messages, each made different by a number at its end.
"""

import os
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

from adapt_hf.data.outputs.delimited import write_separated

from ..streaming import cost
from .sets import classes


def main(data: str, model: str | None = None) -> None:
    texts = [text for own in classes(Path(data), "banking77").values() for text in own]
    with tempfile.TemporaryDirectory() as folder:
        rows = ([f"{text} {n}"] for n, text in enumerate(islice(cycle(texts), 200_000)))
        write_separated(["text"], rows, pool := Path(folder, "pool.csv"))
        for command, output in (("suggest", "round.csv"), ("discover", "topics")):
            os.environ["HF_ASSETS_CACHE"] = str(Path(folder, command))
            flags = ["--output", str(Path(folder, output)), *(["--model", model] if model else [])]
            megabytes, seconds = cost(command, str(pool), *flags)
            print(f"{command}: {seconds:.1f} s, {megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
