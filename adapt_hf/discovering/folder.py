"""The folder that `discover` writes: `groups.json`, a labels file for the user to edit, and the report."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.manifold import TSNE

from ..data.outputs.delimited import write_separated
from ..data.outputs.files import check_output, file_state, write_unless_changed
from ..data.provenance import PROPOSED
from ..errors import AdaptError
from ..labelling.grouping import smoothed
from ..scoring.judging import ACCURACY
from ..scoring.pages import OWNERS, REPORT, refuse_others_report, render, write_json, write_text
from ..storage.record import check_format
from .describing import shortened

FORMAT_VERSION = 1
GROUPS, LABELS = OWNERS["discover"], "labels.csv"
MAP_ROWS = 1_000


class DiscoveryFolder:
    """Refuses at once a folder in which anything but its own untouched files would be replaced."""

    def __init__(self, path: str | Path, data: Any) -> None:
        self.path = Path(path).expanduser()
        self.labels = self.path / LABELS
        for file in (self.path / GROUPS, self.labels, self.path / REPORT):
            check_output(file, data if isinstance(data, str | Path) else None, [file.suffix], "groups")
        refuse_others_report(self.path, "discover")
        self.labels_state, stored = file_state(self.labels), {}
        with suppress(OSError, ValueError):
            stored = dict(json.loads((self.path / GROUPS).read_bytes()))
        check_format(stored, self.path / GROUPS, FORMAT_VERSION)
        if self.labels.exists() and _digest(self.labels) != stored.get("labels_digest"):
            raise AdaptError(
                f"{self.labels} has been edited, and would be replaced. Move it, or give another --output."
            )

    def write(self, found: dict[str, Any], source: str, **page: Any) -> None:
        """The labels file has no row's text: a description is trained on as a row of its class."""
        report = render("discovering/report.html.jinja", source, ACCURACY, **found, **page)
        rows = [[one["name"], ", ".join(one["keywords"]), one["size"]] for one in found["groups"]]
        header = ["label", "description", PROPOSED]
        write_unless_changed(self.labels, lambda draft: write_separated(header, rows, draft), self.labels_state)
        stamp = {"format_version": FORMAT_VERSION, "labels_digest": _digest(self.labels)}
        write_json(self.path / GROUPS, stamp | found)
        write_text(self.path / REPORT, report)


def _digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def map_of(vectors: np.ndarray, groups: np.ndarray, texts: list[str], seed: int) -> dict[str, Any] | None:
    """The t-SNE of some rows in a square of side 100, with a mark on the most central row of each group."""
    shown = np.random.default_rng(seed).permutation(len(vectors))[:MAP_ROWS]
    if len(shown) < 5 or not np.ptp(vectors[shown], axis=0).any():
        return None
    # Rows that share their neighbours are smoothed to nearly one point, so some of each row's own vector is kept.
    points = np.hstack([smoothed(vectors[shown]), vectors[shown] / 2])
    places = TSNE(perplexity=min(20, (len(shown) - 1) / 3), max_iter=400, random_state=seed).fit_transform(points)
    places = (4 + 92 * (places - places.min(0)) / np.ptp(places, axis=0).clip(1e-9)).astype(float).round(1)
    marks = {}
    for group in sorted(set(groups[shown].tolist()) - {-1}):
        own = places[groups[shown] == group]
        marks[group] = own[np.abs(own - np.median(own, axis=0)).sum(1).argmin()].tolist()
    dots = [
        (*place, int(groups[row]), shortened(texts[row])) for place, row in zip(places.tolist(), shown, strict=True)
    ]
    return {"dots": dots, "marks": marks}
