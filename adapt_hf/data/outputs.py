"""Predictions to JSON Lines, or to a table for a spreadsheet."""

import csv
import json
import math
import os
import re
import secrets
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

from ..errors import AdaptError

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")
_LINE_BREAKING = re.compile("[\x85\u2028\u2029\ud800-\udfff]")


def to_json(obj: Any) -> str:
    """One line of strict JSON, with text in any script left readable."""
    line = json.dumps(_plain(obj), ensure_ascii=False, allow_nan=False)
    return _LINE_BREAKING.sub(lambda match: f"\\u{ord(match[0]):04x}", line)


def check_output(path: str | os.PathLike[str]) -> None:
    """Refuse a name or a place that `write_predictions` could not write."""
    path = Path(path)
    if path.suffix.lower() not in (".jsonl", *_SEPARATORS):
        raise AdaptError(f"{path}: the output's name must end in .jsonl, .csv or .tsv, which sets its format.")
    try:
        if path.is_dir():
            raise AdaptError(f"{path} is a folder. Name a file for the predictions.")
        if path.exists() and not os.access(path, os.W_OK):
            raise AdaptError(f"{path} is read-only. Choose another --output.")
        tempfile.TemporaryFile(dir=next(folder for folder in path.resolve().parents if folder.exists())).close()
    except OSError as error:
        raise AdaptError(f"{path} cannot be written: {error.strerror}. Choose another --output.") from error


def write_predictions(predictions: Iterable[dict[str, Any]], path: str | os.PathLike[str]) -> None:
    """Write the predictions as they come. The file appears, or replaces an older one, only when it is complete."""
    check_output(path)
    separator = _SEPARATORS.get(Path(path).suffix.lower())
    target = Path(path).resolve()
    partial = target.with_name(f".predictions-{secrets.token_hex(4)}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        # Without a byte-order mark, Excel reads a table in the local code page.
        encoding = "utf-8-sig" if separator else "utf-8"
        with partial.open("x", encoding=encoding, errors="replace", newline="") as file:
            if separator:
                _write_table(predictions, file, separator, target.parent)
            else:
                file.writelines(to_json(prediction) + "\n" for prediction in predictions)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            partial.chmod(target.stat().st_mode)
        partial.replace(target)
    except OSError as error:
        raise AdaptError(
            f"{path} could not be written: {error.strerror or error}. Nothing was replaced; "
            "free some space, close the file if it is open, or choose another --output."
        ) from error
    finally:
        partial.unlink(missing_ok=True)


def _write_table(predictions: Iterable[dict[str, Any]], file: IO[str], separator: str, folder: Path) -> None:
    inputs: dict[str, None] = {}
    answers: dict[str, None] = {}
    # A late row may bring a new column, so the rows wait on disk until the header is known.
    with tempfile.TemporaryFile("w+", encoding="utf-8", dir=folder) as waiting:
        for prediction in predictions:
            own = prediction.get("input", {})
            answer = {name: value for name, value in prediction.items() if name not in ("input", "scores")}
            answer |= {f"score_{name}": score for name, score in prediction.get("scores", {}).items()}
            if "labels" in answer:
                answer["labels"] = "; ".join(answer["labels"])
            inputs.update(dict.fromkeys(map(str, own)))
            answers.update(dict.fromkeys(answer))
            waiting.write(to_json([own, answer]) + "\n")
        waiting.seek(0)
        writer = csv.writer(file, delimiter=separator)
        writer.writerow(map(spreadsheet_text, [*inputs, *_answer_names(answers, inputs)]))
        for line in waiting:
            own, answer = json.loads(line)
            writer.writerow(map(spreadsheet_text, [*map(own.get, inputs), *map(answer.get, answers)]))


def _answer_names(answers: Iterable[str], inputs: Iterable[str]) -> list[str]:
    """The answers' column names, with `predicted_` before any that the input already uses."""
    taken = {name.strip().lower() for name in inputs}
    names = []
    for name in answers:
        while name.lower() in taken:
            name = f"predicted_{name}"
        taken.add(name.lower())
        names.append(name)
    return names


def spreadsheet_text(value: Any) -> Any:
    """The value for a table's cell, in a form that a spreadsheet does not run as a formula."""
    if isinstance(value, list | dict):
        return to_json(value)
    if isinstance(value, str) and _FORMULA.match(value) and not _NEGATIVE_NUMBER.fullmatch(value):
        return "'" + value
    return value


def _plain(value: Any) -> Any:
    """The value in JSON's types. Sound and other bytes are not repeated in the output."""
    if isinstance(value, dict):
        return {str(name): _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, bytes):
        return f"<{len(value)} bytes>"
    return _plain(value.tolist()) if hasattr(value, "tolist") else str(value)
