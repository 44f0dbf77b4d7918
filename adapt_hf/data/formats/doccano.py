"""doccano's classes: always a list in JSON, and joined by `#` in CSV."""

from ...console import notice
from ..cells import cell_text, counted, quoted
from ..columns import name_key
from ..entities.spans import is_span
from ..spelling import label_key
from ..table import DataOptions, Table
from .editing import with_column

_ONE_CLASS = ("text", "pair")


def wrote(table: Table, options: DataOptions) -> bool:
    column = _column(table, options)
    return column is not None and any(is_so(table, column, options) for is_so in (_joins, _lists_one, _lacks_spans))


def labelled(table: Table, options: DataOptions) -> Table:
    column = str(_column(table, options))
    cells = [row[column] for row in table.rows]
    if _joins(table, column, options):
        if options.task is None:
            notice(
                f"{table.source}: {quoted(column)} is read as lists of labels, joined by #. "
                "To take its values as classes, use --task text."
            )
        return with_column(table, column, [_parts(cell_text(cell)) or None for cell in cells])
    if _lacks_spans(table, column, options):
        notice(
            f"{table.source}: no entity is marked in {counted(cells.count([]), 'row')} of {len(cells):,}. doccano "
            "writes unopened texts in the same way; to leave those out, export only approved documents."
        )
        return table
    notice(
        f"{table.source}: {quoted(column)} holds lists, so it is read as multi-label, but no row has two labels. "
        f"For one class a row use --task text, which reads the {counted(cells.count([]), 'row')} with none as "
        "unlabelled."
    )
    return table


def _column(table: Table, options: DataOptions) -> str | None:
    keys = ("label", "labels", "entities") if options.label_column is None else (name_key(str(options.label_column)),)
    return next((column for key in keys for column in table.columns if name_key(column) == key), None)


def _parts(text: str) -> list[str]:
    """`C#` is one label, and so is `#news`."""
    parts = [part.strip() for part in text.split("#")]
    return parts if all(parts) else [text] * bool(text.strip())


def _joins(table: Table, column: str, options: DataOptions) -> bool:
    """Unless the table has doccano's own columns, a part must also occur alone, as `FOOD#PRICE`'s do not."""
    if options.task in _ONE_CLASS or not all(isinstance(row[column], str | None) for row in table.rows):
        return False
    texts = {row[column] or "" for row in table.rows}
    joined = [parts for parts in map(_parts, texts) if len(parts) > 1]
    alone = set(map(label_key, texts)) if joined else set()
    return any("Comments" in table.columns or alone.intersection(map(label_key, parts)) for parts in joined)


def _lacks_spans(table: Table, column: str, options: DataOptions) -> bool:
    cells = [row[column] for row in table.rows]
    has_spans = any(isinstance(cell, list) and any(map(is_span, cell)) for cell in cells)
    return "Comments" in table.columns and has_spans and [] in cells


def _lists_one(table: Table, column: str, options: DataOptions) -> bool:
    if options.task is not None or table.for_scoring or "tokens" in table.columns:
        return False
    cells = [row[column] for row in table.rows]
    short = all(isinstance(cell, list) and len(cell) < 2 for cell in cells)
    return short and any(cells) and all(isinstance(name, str) for cell in cells for name in cell)
