"""A round as tasks to import into Label Studio, and the labelling interface that they fit."""

import os
import re
from itertools import zip_longest
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree import ElementTree

from ..console import notice
from ..data.columns import GUESS
from ..data.formats.sheets import LABEL
from ..data.outputs.jsonlines import to_json
from ..data.outputs.sheet import Row, Sheet
from .material import Material

CLIP_URL = "label_studio_url"
# The interface can name only such fields of a task.
_VARIABLE = re.compile(r"[A-Za-z_]\w*", re.ASCII)


def config_file(output: Path) -> Path:
    return output.with_suffix(".xml")


def project(
    sheet: Sheet, material: Material, inputs: dict[str, list[str]], scores: list[float | None], output: Path
) -> tuple[str, str]:
    """The tasks as JSON, and the interface as XML. `scores` say how sure the first rows' guesses are."""
    data = [{name: cell for name, cell in row.items() if name not in (LABEL, GUESS)} for row in sheet.rows]
    shown: dict[str, str] = {}
    for field, columns in inputs.items():
        for number, column in enumerate(columns):
            name = f"{field}_part_{number + 1}" if len(columns) > 1 else field
            shown[name] = column if _VARIABLE.fullmatch(column) else name
            data = [own | {shown[name]: own[column]} for own in data]
    if "audio" in shown:
        _serve_clips(data, inputs["audio"][0], output)
        shown["audio"] = CLIP_URL
    rows = zip_longest(data, sheet.rows, scores)
    tasks = ",\n".join(to_json(_task(*row, material.task, next(iter(shown)))) for row in rows)
    if not material.names and material.task != "regression":
        notice(f"{config_file(output)} has no labels to choose from yet. Add them in Label Studio, or give --labels.")
    return f"[\n{tasks}\n]\n", _config(material, shown)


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


def _task(data: Row, row: Row, score: float | None, task: str, target: str) -> Row:
    annotations = [] if row[LABEL] is None else [{"result": _results(row[LABEL], task, target)}]
    predictions = []
    if row[GUESS] is not None:
        predictions = [{"model_version": "adapt-hf", "score": score, "result": _results(row[GUESS], task, target)}]
    return {"data": data, "annotations": annotations, "predictions": predictions}


def _results(label: Any, task: str, target: str) -> list[Row]:
    if task == "tagging":
        kind = "labels"
        values = [{key: one[key] for key in ("start", "end", "text")} | {kind: [one["label"]]} for one in label]
    elif task == "regression":
        kind, values = "number", [{"number": label}]
    else:
        kind, values = "choices", [{"choices": label if isinstance(label, list) else [label]}] * bool(label)
    return [{"from_name": LABEL, "to_name": target, "type": kind, "value": value} for value in values]


def _config(material: Material, shown: dict[str, str]) -> str:
    view = ElementTree.Element("View")
    for name, field in shown.items():
        ElementTree.SubElement(view, "Audio" if name == "audio" else "Text", name=name, value=f"${field}")
    tag = {"tagging": "Labels", "regression": "Number"}.get(material.task, "Choices")
    control = ElementTree.SubElement(view, tag, name=LABEL, toName=next(iter(shown)))
    if tag == "Choices":
        control.set("choice", "multiple" if material.task == "multilabel" else "single")
    for name, description in material.names.items():
        # In a value, `$` starts a variable. A full-width one is shown, and the alias is what gets stored.
        value = {"value": name.replace("$", "\uff04"), "alias": name} if "$" in name else {"value": name}
        ElementTree.SubElement(control, tag[:-1], value | ({"hint": description} if description else {}))
    ElementTree.indent(view)
    return ElementTree.tostring(view, "unicode") + "\n"
