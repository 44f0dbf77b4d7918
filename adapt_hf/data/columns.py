"""Finding a column by the name that the user gave, or by the names that people usually give it."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from ..console import notice
from ..errors import AdaptError, listed
from ..runtime.fields import value_at
from .cells import quoted
from .table import DataOptions, Table

TEXT_NAMES = (
    *("text", "texts", "sentence", "message", "body", "content", "review", "comment", "comment_text", "review_text"),
    *("tweet", "utterance", "question", "query", "description", "document", "input"),
    *("texte", "texto", "testo", "tekst", "metin", "текст", "文本"),
)
TITLE_NAMES = (
    *("subject", "title", "summary", "headline", "short_description", "betreff", "titel", "zusammenfassung"),
    *("objet", "sujet", "titre", "résumé", "asunto", "assunto", "título", "titulo", "resumen", "oggetto", "titolo"),
    *("onderwerp", "konu", "başlık", "тема", "заголовок", "标题", "主题", "件名", "タイトル", "제목"),
)
# Beside a title, these come before the other names of a text, such as `comment`.
BODY_NAMES = (
    *("text", "body", "review", "description", "message", "content", "selftext", "abstract", "details", "body_text"),
    *("beschreibung", "nachricht", "descripción", "descrição", "descrizione", "описание", "正文", "内容", "本文"),
)
LABEL_NAMES = (
    *("label", "labels", "gold_label", "class", "category", "categories", "intent", "target", "sentiment", "topic"),
    *("emotion", "is_duplicate", "kategorie", "klasse", "catégorie", "categoría", "categoria", "etiqueta", "etiket"),
)
PAIR_NAMES = (
    ("text", "text_pair"),
    ("sentence1", "sentence2"),
    ("premise", "hypothesis"),
    ("question1", "question2"),
    ("question", "sentence"),
    ("question", "passage"),
    ("query", "passage"),
    ("text1", "text2"),
    ("text_a", "text_b"),
    ("sentence_a", "sentence_b"),
    ("#1 String", "#2 String"),
)

# What lies under such a name is a model's, as in `suggestions.label`.
GUESSED = re.compile(r"(?i)[.-]suggestion|(^|\.)(suggestion|prediction)s?\.")
COLUMN_OPTIONS = {"text": "text_column", "text_pair": "pair_column", "label": "label_column"}

# The columns that we add to a user's table end in this, and never give a label or a text.
NOT_READ = " (not read)"
GUESS = f"guess{NOT_READ}"


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """What is left of a column name without its case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_\-\u200b\ufeff]+", "", unicodedata.normalize("NFKC", name)).casefold()


def unnamed(number: int) -> str:
    return f"unnamed {number}"


def is_unnamed(name: str) -> bool:
    """Whether the column had no heading, and has its name from us or from pandas."""
    return bool(re.fullmatch(r"unnamed \d+|Unnamed: \d+", name))


def unique_names(header: Sequence[str]) -> list[str]:
    """A name for every column, including those whose name is blank or taken."""
    names: dict[str, None] = {}
    for number, written in enumerate(header):
        name = written or unnamed(number)
        while name in names:
            name = f"{name} ({unnamed(number)})"
        names[name] = None
    return list(names)


def called(columns: Sequence[str], names: Sequence[str], nested: bool = False) -> list[str]:
    """The columns that have one of the names, in the order of the names.

    With `nested`, if there is none: the least nested of the paths that end in one, such as `fields.text`.
    """
    keys = list(map(name_key, names))
    found = {column: key for column in columns if (key := name_key(column)) in keys}
    if nested and not found:
        ends = {column: key for column in columns if (key := name_key(column.rpartition(".")[2])) in keys}
        depth = min((column.count(".") for column in ends), default=0)
        found = {column: key for column, key in ends.items() if column.count(".") == depth}
    return sorted(found, key=lambda column: keys.index(found[column]))


def find_column(table: Table, named: str | None, usual: Sequence[str], flag: str = "the column option") -> str | None:
    """The column that the user named, or else the first of the usual names that the table has.

    Args:
        table: The table to look in. Without a header, its columns are called `0`, `1` and so on.
        named: The user's choice, which must exist.
        usual: Names to try, best first, when the user gave none.
        flag: The option that names this column, for messages.
    """
    if named is not None and str(named) in table.columns:
        return str(named)
    for name in usual if named is None else [str(named)]:
        matches = [column for column in table.columns if name_key(column) == name_key(name)]
        if len(matches) > 1:
            raise AdaptError(f"{table.source} has the columns {column_list(matches)}. Name one exactly with {flag}.")
        if matches:
            return matches[0]
    if named is None:
        return None
    numbers = " Columns go by number only with --no-header." if str(named).isdigit() else ""
    raise AdaptError(
        f"{table.source} has no column {quoted(named)}. Its columns are {column_list(known_paths(table, str(named)))}; "
        f"give one of them to {flag}.{'' if '0' in table.columns else numbers}"
    )


def known_paths(table: Table, named: str = "") -> list[str]:
    """For a message: the fields at the point where the `named` path goes wrong, the columns, and their fields."""

    def fields(path: str) -> list[str]:
        found = next((own for row in table.rows[:100] if isinstance(own := value_at(row, path), dict)), {})
        return [f"{path}.{key}" for key in found]

    starts = [named[:at] for at in range(len(named)) if named[at] == "."][::-1]
    near = next(filter(None, map(fields, starts)), [])
    return list(dict.fromkeys([*near, *(path for name in table.columns for path in fields(name) or [name])]))


def names_in(named: str, columns: Iterable[str]) -> list[str]:
    """The names in an option such as `subject,body`. A comma in the name of one of the `columns` divides nothing."""
    keys, parts, names = set(map(name_key, columns)), str(named).split(","), []
    while parts:
        count = next((n for n in range(len(parts), 1, -1) if name_key(",".join(parts[:n])) in keys), 1)
        names.append(",".join(parts[:count]))
        del parts[:count]
    return names


def find_columns(table: Table, named: str | None, flag: str) -> list[str]:
    """Each of the columns that the user named."""
    names = [] if named is None else names_in(named, table.columns)
    return list(dict.fromkeys(str(find_column(table, name, (), flag)) for name in names))


def present(table: Table, named: str) -> list[str]:
    """Those of the named columns that the table has, as it spells them."""
    spelled = {name_key(column): column for column in reversed(table.columns)}
    names = [name for name in names_in(named, table.columns) if name_key(name) in spelled]
    return [name if name in table.columns else spelled[name_key(name)] for name in names]


def recorded_options(table: Table, options: DataOptions, columns: dict[str, str]) -> dict[str, Any]:
    """The options that read the table by the `columns` of other rows, where it has them and the user named none."""
    found = {}
    for field, option in COLUMN_OPTIONS.items():
        if field not in columns or getattr(options, option) is not None:
            continue
        names, own = names_in(columns[field], table.columns), present(table, columns[field])
        if len(own) == len(names):
            found[option] = ",".join(own)
        elif own and field != "label":
            notice(f"{table.source} has only {column_list(own)} of the columns {column_list(names)}.")
            if not set(map(name_key, own)) <= set(map(name_key, TITLE_NAMES)):  # its body may have another name
                found[option] = ",".join(own)
    return found


def column_list(columns: Sequence[str]) -> str:
    return listed(map(quoted, columns), limit=20)
