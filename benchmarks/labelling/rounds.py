"""Rounds of `suggest`, with a set's true labels standing in for the person."""

from pathlib import Path

from adapt_hf.console import without_notices
from adapt_hf.data.examples import Examples
from adapt_hf.data.sampling import sample_rows
from adapt_hf.labelling.workflow import suggest

from ..texts.suites import SETS

POOL, SHARED, ROUNDS = 2_000, 2_500, 4


def pool_for(data: Path, name: str, seed: int) -> Examples:
    """Labelled training rows. All seeds draw from the same few thousand, so that each is encoded once."""
    return sample_rows(sample_rows(SETS[name].read(data).train, SHARED, 0), POOL, seed)


def usual_total(data: Path, name: str) -> int:
    """As many labels as the set of this name has in the other benchmarks."""
    one = SETS[name]
    return one.rows or one.shots * len(one.read(data).train.labels)


def random_rows(data: Path, name: str, seed: int, total: int) -> Examples:
    """A larger total holds the rows of a smaller one."""
    return sample_rows(pool_for(data, name, seed), total, seed)


def chosen_rows(data: Path, name: str, seed: int, total: int) -> Examples:
    """The `total` rows of the seed's pool that four equal rounds choose, in that order. No class is named to them."""
    pool, chosen = pool_for(data, name, seed), []
    inputs = [field for field in ("text", "text_pair") if field in pool.rows[0]]
    unlabelled = [{"id": index} | {field: row[field] for field in inputs} for index, row in enumerate(pool.rows)]
    for number in range(1, ROUNDS + 1):
        count = total * number // ROUNDS - len(chosen)
        labelled = [unlabelled[index] | {"label": pool.rows[index]["label"]} for index in chosen]
        with without_notices():
            offered = suggest(unlabelled, labelled=labelled or None, rows=count, seed=seed)
        chosen += [row["id"] for row in offered[:count]]
    return pool.select(chosen)
