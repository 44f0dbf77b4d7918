"""`suggest`: a pool in, the rows most worth labelling out."""

from pathlib import Path
from random import Random
from typing import Any

from ..console import each_notice_once, notice
from ..data.cells import counted
from ..data.table import DataOptions
from ..errors import AdaptError, listed
from ..options import SEED, with_keywords
from .files import check_round, write_round
from .gathering import gather
from .picking import pick
from .sheet import lay_out

MOST_ROWS = 2_000
# The rows that are looked at. Thirty picks from more would hardly be better, and each costs a pass of the encoder.
SAMPLE = 5_000


@with_keywords(DataOptions, without="group_column")
@each_notice_once()
def suggest(
    pool: Any,
    output: str | Path | None = None,
    *,
    labelled: Any = None,
    labels: Any = None,
    rows: int = 50,
    random: bool = False,
    model: str | Path | None = None,
    eval: Any = None,
    seed: int = 42,
    overwrite: bool = False,
    **options: Any,
) -> list[dict[str, Any]]:
    """Pick the rows most worth labelling. Returns them with `label` None, followed by the rows labelled so far.

    Args:
        pool: Unlabelled rows, in any form that `predict` takes.
        output: An `.xlsx`, `.csv`, `.tsv` or `.jsonl` file to write them to, or `.json` for Label Studio.
        labelled: The rows labelled so far, such as the last round. `labeled` is the same.
        labels: The classes to offer: a list of names, a dict of descriptions, or a file.
        rows: How many to pick.
        random: Draw a fair sample to score on. It has no guesses, and carries the rows of `eval`, not of `labelled`.
        model: The encoder that compares rows. A trained model also makes the first round's guesses.
        eval: Rows kept for scoring, which are never offered.
        overwrite: Replace `output` if it exists.

    Raises:
        AdaptError: The data or the options cannot work.
    """
    if labelled is None:
        labelled = options.pop("labeled", None)
    settings, path = DataOptions.take(options), None if output is None else Path(output).expanduser()
    if unused := [*options, *["group_column"] * (settings.group_column is not None)]:
        raise AdaptError(f"suggest has no use for {listed(unused)}. Leave it out.")
    if not isinstance(rows, int) or not 1 <= rows <= MOST_ROWS:
        raise AdaptError(f"rows is {rows!r}; give a whole number from 1 to {MOST_ROWS:,}.")
    if not SEED.holds(seed):
        raise AdaptError(f"seed is {seed!r}; give {SEED.wanted}.")
    if random and model is not None:
        raise AdaptError("--random uses no model. Leave out --model.")
    if path is not None:
        check_round(path, [pool, labelled, eval, labels], overwrite)

    material = gather(pool, labelled, eval, labels, settings, SAMPLE, 2 * MOST_ROWS, seed)
    if rows > len(material.pool):
        rows = len(material.pool)
        notice(f"{material.pool.source} has only {counted(rows, 'unlabelled row')} left. The round has them all.")
    if random:
        chosen, guesses = Random(seed).sample(range(len(material.pool)), rows), [None] * rows
        if material.labelled:
            notice("The labelled rows are not carried into a sample to score on, as the model will be trained on them.")
    else:
        chosen, guesses, material = pick(material, rows, None if model is None else str(model), seed)
    carried = material.scored if random else material.labelled
    sheet = lay_out(material, material.pool.select(chosen), guesses, carried, path)
    if path is not None:
        write_round(sheet, path)
    return sheet.rows
