"""Finding a column by the name that the user gave, or by the names that people usually give it."""

import re
import unicodedata
from collections.abc import Sequence

from ..errors import AdaptError, listed
from .cells import quoted
from .table import Table

TEXT_NAMES = (
    *("text", "texts", "sentence", "message", "body", "content", "review", "comment", "comment_text", "review_text"),
    *("tweet", "utterance", "question", "query", "description", "document", "input"),
    *("texte", "texto", "testo", "tekst", "metin", "текст", "文本"),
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

# The columns that we add to a user's table end in this, and never give a label or a text.
NOT_READ = " (not read)"
GUESS = f"guess{NOT_READ}"


def name_key(name: str) -> str:
    """What is left of a column name without its case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_\-\u200b\ufeff]+", "", unicodedata.normalize("NFKC", name)).casefold()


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
        f"{table.source} has no column {quoted(named)}. Its columns are {column_list(table.columns)}; "
        f"give one of them to {flag}.{'' if '0' in table.columns else numbers}"
    )


def column_list(columns: Sequence[str]) -> str:
    return listed(map(quoted, columns), limit=20)
