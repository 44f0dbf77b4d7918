"""`discover`: a pile of texts in, proposed classes out."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from ..console import each_notice_once, notice
from ..data.cells import counted
from ..data.table import DataOptions
from ..errors import AdaptError, listed
from ..labelling.grouping import find_groups
from ..labelling.novelty import SHOWN, new_topics
from ..labelling.vectors import default_encoders, features
from ..options import SEED, checked_teachers, with_keywords
from ..runs.teaching.asking import open_language_model, short_texts
from ..runtime.answers import Prediction
from .describing import NAMING, describe, names_of
from .folder import DiscoveryFolder, map_of
from .pile import read_pile

# Options for labels, of which `discover` reads none.
UNUSED = ("label_column", "group_column", "blank_labels")


@with_keywords(DataOptions, without=" ".join(UNUSED))
@each_notice_once()
def discover(
    pool: Any,
    output: str | Path | None = None,
    *,
    groups: int | None = None,
    model: str | Path | None = None,
    teacher: str | Path | None = None,
    teacher_model: str | None = None,
    seed: int = 42,
    **options: Any,
) -> dict[str, Any]:
    """Group unlabelled texts by topic. Returns `groups`, the largest first, and each input row's group under `rows`.

    Args:
        pool: Unlabelled rows, in any form that `predict` takes.
        output: A folder for `groups.json`, `labels.csv` and `report.html`.
        groups: How many to make. By default the rows decide.
        model: A trained model: only the groups that it lacks are shown. Or an encoder, to compare the rows with.
        teacher: A language model or a server's URL, to name the groups.
        teacher_model: The model to ask at that URL.

    Raises:
        AdaptError: The data or the options cannot work.
    """
    settings = DataOptions.take(options)
    if unused := [*options, *(name for name in UNUSED if name in settings.given())]:
        raise AdaptError(f"discover has no use for {listed(unused)}. Leave it out.")
    if groups is not None and not (isinstance(groups, int | np.integer) and groups > 0):
        raise AdaptError(f"groups is {groups!r}; give a whole number above 0.")
    if not SEED.holds(seed):
        raise AdaptError(f"seed is {seed!r}; give {SEED.wanted}.")
    if len(teachers := checked_teachers(teacher, teacher_model)) > 1:
        raise AdaptError("One teacher names the groups. Give --teacher once.")
    folder = None if output is None else DiscoveryFolder(output, pool)
    namer = open_language_model(teachers[0], teacher_model) if teachers else None
    trained = None if model is None else _open_trained(model, settings)
    if settings.rename_labels and not trained:
        raise AdaptError("discover reads no labels, so --rename-labels needs a trained --model. Leave it out.")

    record = trained and trained.record
    columns = {name: own for name, own in record.columns.items() if name != "label"} if record else {}
    pile = read_pile(pool, settings, columns, seed)
    rows = pile.rows
    if record and record.task != rows.kind:
        raise AdaptError(
            f"{model} is for the task {record.task}, and {rows.source} has rows for the task {rows.kind}. "
            "Give the same kind of rows as in training."
        )
    if groups and groups > len(rows):
        raise AdaptError(f"{rows.source} has {counted(len(rows), 'different row')}. Give no more --groups than that.")
    (vectors,) = features(default_encoders(rows) if trained or model is None else [str(model)], rows)
    answers = trained.answer(rows) if trained else []
    found = _lacked(vectors, answers, groups) if trained else find_groups(vectors, groups)

    # Groups are numbered by their size, in which a repeated row counts each time.
    sizes = Counter(found[index] for index in pile.indices if index is not None and found[index] >= 0).most_common()
    number_of = {group: number for number, (group, _) in enumerate(sizes)}
    numbers = [None if index is None else number_of.get(found[index]) for index in pile.indices]
    found = np.array([number_of.get(group, -1) for group in found])

    texts = [
        " ".join([text, row.get("text_pair", "")]).strip() for text, row in zip(rows.texts, rows.rows, strict=True)
    ]
    described = describe(texts, vectors, found, answers)
    shown = ["\n".join([", ".join(one["keywords"]), *one["examples"]]) for one in described]
    written = short_texts(namer, NAMING, shown, noun="group") if namer else []
    names = names_of(described, written, trained.outputs if trained else [])
    named = [{"name": name, "size": size, **one} for name, (_, size), one in zip(names, sizes, described, strict=True)]
    result = {
        "sample": len(rows) if pile.is_sample else None,
        "new_only": bool(trained),
        "groups": named,
        "rows": numbers,
    }
    if folder:
        page = {"map": map_of(vectors, found, texts, seed), "teacher": namer and namer.name}
        folder.write(result, rows.source, **page, looked_at=len(numbers) - pile.indices.count(None))
    return result


def _lacked(vectors: np.ndarray, answers: list[Prediction], count: int | None) -> np.ndarray:
    """Weak evidence is shown only to a user who asks for a `count` of groups."""
    if count:
        return new_topics(vectors, answers, count, alarm=SHOWN)
    if (found := new_topics(vectors, answers)).max() < 0 and (weak := new_topics(vectors, answers, 1, SHOWN) + 1).any():
        notice(f"{weak.sum():,} rows are somewhat unlike the model's classes. --groups 1 shows them.")
    return found


def _open_trained(model: str | Path, options: DataOptions) -> Any:
    """The model with its classes renamed, or `None` if it is only an encoder."""
    from ..runs.predicting import load
    from ..storage.exports import find_export
    from ..storage.loading import locate, read_config
    from ..tasks import task_of_model

    if find_export(model) is None and task_of_model(read_config(locate(model))) is None:
        return None
    trained = load(model)
    if (task := trained.task.reader.name) not in ("text", "multilabel"):
        raise AdaptError(f"{model} is for the task {task}, and discover needs classes of texts. Leave out --model.")
    change = trained.renames(options.rename_labels)
    change.given.refuse_unmatched(change.known)
    return trained.with_renames(options.rename_labels)
