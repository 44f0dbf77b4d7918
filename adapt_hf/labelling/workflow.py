"""`suggest`: a pool in, the rows most worth labelling out."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from ..console import each_notice_once, notice
from ..data.cells import counted
from ..data.examples import Examples
from ..data.pool import input_hashes
from ..data.table import DataOptions
from ..errors import AdaptError, listed
from ..options import SEED, checked_teachers, with_keywords
from .earlier import sources_in
from .material import gather
from .picking import Picks, pick
from .rounds import check_round, lay_out, write_round

MOST_ROWS = 2_000
# The rows that are read. A round looks at half of them: more would hardly pick better, and each costs an encoding.
SAMPLE = 10_000
# Changing it would let rounds offer the rows of samples that users have already drawn.
HALVES_SEED = -1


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
    teacher: Any = None,
    teacher_model: str | None = None,
    instructions: str | None = None,
    seed: int = 42,
    overwrite: bool = False,
    **options: Any,
) -> list[dict[str, Any]]:
    """Pick the rows most worth labelling. Returns them with `label` None, followed by the rows labelled so far.

    Args:
        pool: Unlabelled rows, in any form that `predict` takes.
        output: An `.xlsx`, `.csv`, `.tsv` or `.jsonl` file to write them to, or `.json` for Label Studio.
        labelled: The rows labelled so far, such as the last round, or a list of such files. `labeled` is the same.
        labels: The classes to offer: a list of names, a dict of descriptions, or a file.
        rows: How many to pick.
        random: Draw a fair sample to score on. It has no guesses, and carries the rows of `eval`, not of `labelled`.
        model: The encoder that compares rows. A trained model also makes the first round's guesses.
        eval: Rows kept for scoring, or a list of such files. They are never offered.
        teacher: A language model, a server's URL or a trained model, or a list of them. It makes the guesses, and rows
            on which it disagrees with our own come first. `teacher_model` and `instructions` are as in `fit`.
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
    teachers = checked_teachers(teacher, teacher_model)
    if random and (model is not None or teachers):
        raise AdaptError(f"--random uses no model. Leave out {'--teacher' if teachers else '--model'}.")
    if instructions and not teachers:
        raise AdaptError("--instructions is for a language model. Give one with --teacher, or leave it out.")
    labelled, eval = sources_in(labelled), sources_in(eval)
    if path is not None:
        check_round(path, [pool, *labelled, *eval, labels], overwrite)

    material = gather(pool, labelled, eval, labels, settings, (2 * MOST_ROWS, SAMPLE), seed, model)
    if rows > len(material.pool):
        rows = len(material.pool)
        notice(f"{material.pool.source} has only {counted(rows, 'unlabelled row')} left. The round has them all.")
    for_scoring, for_rounds = halves(material.pool, seed)
    if random:
        picks = Picks((for_scoring + for_rounds)[:rows], [None] * rows, [], material)
        if material.labelled:
            notice("The labelled rows are not carried into a sample to score on, as the model will be trained on them.")
        if rows > len(for_scoring):
            notice(f"The sample takes over half of the pool. Give later rounds --eval {path or 'with it'}.")
    else:
        candidates = (for_scoring + for_rounds)[-max(rows, len(for_rounds)) :]
        if rows > len(for_rounds) and not eval:
            notice("Over half of the pool is used up. If you drew a sample from it with --random, give it as --eval.")
        material = replace(material, pool=material.pool.select(sorted(candidates)))
        encoder = None if model is None else str(model)
        if teachers:
            from .teaching import pick_with_teachers

            picks = pick_with_teachers(material, rows, encoder, seed, teachers, teacher_model, instructions)
        else:
            picks = pick(material, rows, encoder, seed)
    material = picks.material
    material.renames.refuse_unmatched(material.old_names)
    new = material.pool.select(picks.chosen)
    carried = material.scored if random else [*material.labelled, *material.unfinished]
    sheet = lay_out(material, new, picks.guesses, carried, path)
    if path is not None:
        write_round(sheet, material, new, picks.scores, path, overwrite)
    return sheet.rows


def halves(pool: Examples, seed: int) -> tuple[list[int], list[int]]:
    """The rows for samples to score on, and those for rounds, each in the seed's random order.

    A hash of the input alone decides its half, so no later round needs to be told of a sample to keep clear of it.
    """
    order = sorted(zip(input_hashes(pool, seed), input_hashes(pool, HALVES_SEED), range(len(pool)), strict=True))
    return [index for _, half, index in order if half % 2], [index for _, half, index in order if not half % 2]
