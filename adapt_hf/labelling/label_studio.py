"""A round as tasks to import into Label Studio, and the labelling interface that they fit."""

import os
import re
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree import ElementTree

from ..console import notice
from ..data.columns import GUESS
from ..data.formats.rounds import LABEL
from ..data.outputs.files import write_whole
from ..data.outputs.jsonlines import to_json
from .sheet import CLIP_URL, Row, Sheet

# The interface can name only such fields of a task.
_VARIABLE = re.compile(r"[A-Za-z_]\w*", re.ASCII)


def config_file(output: Path) -> Path:
    return output.with_suffix(".xml")


def write_project(sheet: Sheet, output: Path) -> None:
    fields = {name: column if _VARIABLE.fullmatch(column) else name for name, column in sheet.inputs.items()}
    data = [
        {name: cell for name, cell in row.items() if name not in (LABEL, GUESS)}
        | {fields[name]: row[column] for name, column in sheet.inputs.items()}
        for row in sheet.rows
    ]
    if "audio" in fields:
        _serve_clips(data, sheet.inputs["audio"], output)
        fields["audio"] = CLIP_URL
    tasks = ",\n".join(to_json(_task(own, row, sheet)) for own, row in zip(data, sheet.rows, strict=True))
    write_whole(config_file(output), partial(Path.write_text, data=_config(sheet, fields), encoding="utf-8"))
    write_whole(output, partial(Path.write_text, data=f"[\n{tasks}\n]\n", encoding="utf-8"))
    if not sheet.names and sheet.task != "regression":
        notice(f"{config_file(output)} has no labels to choose from yet. Add them in Label Studio, or give --labels.")


def _serve_clips(data: list[Row], column: str, output: Path) -> None:
    """Whole paths, as the export is saved wherever the browser puts it."""
    paths = [Path(os.path.normpath(output.resolve().parent / own[column])) for own in data]
    folder = Path(os.path.commonpath([path.parent for path in paths]))
    for own, path in zip(data, paths, strict=True):
        served = quote(path.relative_to(folder.parent).as_posix())
        own |= {column: str(path), CLIP_URL: f"/data/local-files/?d={served}"}
    notice(
        "To play the clips, start Label Studio with LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true and "
        f"LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT={folder.parent}, and add {folder} to the project as local storage."
    )


def _task(data: Row, row: Row, sheet: Sheet) -> Row:
    return {
        "data": data,
        "annotations": [] if row[LABEL] is None else [{"result": _results(row[LABEL], sheet)}],
        "predictions": [{"model_version": "adapt-hf", "result": _results(row[GUESS], sheet)}] if row[GUESS] else [],
    }


def _results(label: Any, sheet: Sheet) -> list[Row]:
    if sheet.task == "tagging":
        kind = "labels"
        values = [{key: one[key] for key in ("start", "end", "text")} | {kind: [one["label"]]} for one in label]
    elif sheet.task == "regression":
        kind, values = "number", [{"number": label}]
    else:
        kind, values = "choices", [{"choices": label if isinstance(label, list) else [label]}] * bool(label)
    return [{"from_name": LABEL, "to_name": next(iter(sheet.inputs)), "type": kind, "value": value} for value in values]


def _config(sheet: Sheet, fields: dict[str, str]) -> str:
    view = ElementTree.Element("View")
    for name, field in fields.items():
        ElementTree.SubElement(view, "Audio" if name == "audio" else "Text", name=name, value=f"${field}")
    tag = {"tagging": "Labels", "regression": "Number"}.get(sheet.task, "Choices")
    control = ElementTree.SubElement(view, tag, name=LABEL, toName=next(iter(fields)))
    if tag == "Choices":
        control.set("choice", "multiple" if sheet.task == "multilabel" else "single")
    for name, description in sheet.names.items():
        ElementTree.SubElement(control, tag[:-1], {"value": name} | ({"hint": description} if description else {}))
    ElementTree.indent(view)
    return ElementTree.tostring(view, "unicode") + "\n"
