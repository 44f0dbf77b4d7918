"""An exported folder, opened with onnxruntime. A subclass for each kind of input says how rows meet the graph."""

import json
import math
import os
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from .abstaining import Abstention
from .answers import Prediction, Row, finished, row_answers
from .errors import AdaptError

# The config's entry that tells how to run the graph, and the newest version of it that this code reads.
EXPORT_KEY, EXPORT_VERSION = "adapt_hf_export", 1
# On a CPU this fused operator takes three times as long as its parts.
SLOW_FUSIONS = ["SkipLayerNormFusion"]
CGROUP = Path("/sys/fs/cgroup")


def crc_of(path: Path) -> int:
    crc = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            crc = zlib.crc32(block, crc)
    return crc


def usable_cores() -> int:
    """Those that the process's affinity and its container's quota allow."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # cgroup v2, and v1
        with suppress(OSError, ValueError):  # no such file, or a quota of "max"
            quota, period = map(int, " ".join((CGROUP / name).read_text() for name in names).split())
            cores = min(cores, math.ceil(quota / period)) if quota > 0 else cores
    return cores


def usual_threads() -> int:
    """`OMP_NUM_THREADS`, as for torch, or else the usable cores. With 0, onnxruntime takes all physical ones."""
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdigit():
        return int(asked)
    return 0 if (cores := usable_cores()) == os.cpu_count() else cores


def open_session(graph: Path, threads: int | None = None) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or usual_threads()
    options.log_severity_level = 3
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or threads stay busy between requests
    if (file := graph.with_name(f"{graph.name}_data")).is_symlink():
        # As in the Hub's cache. onnxruntime refuses to follow a link out of the graph's folder.
        weights = np.memmap(file, mode="r")
        options.add_external_initializers_from_files_in_memory([file.name], [weights], [weights.size])
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"], disabled_optimizers=SLOW_FUSIONS)


def damaged(folder: Path, fault: str) -> AdaptError:
    return AdaptError(f"{folder} is damaged or incomplete: {fault}. Copy or download the whole export again.")


def export_config(folder: Path, verify: bool = True) -> dict[str, Any]:
    """Of an export that this code can read, and whose graph is whole if `verify`."""
    try:
        config = json.loads((folder / "config.json").read_bytes())
        if (version := config[EXPORT_KEY]["format_version"]) > EXPORT_VERSION:
            raise AdaptError(
                f"{folder} is an export of format version {version}, and this code reads up to {EXPORT_VERSION}. "
                "Upgrade adapt-hf, or use the predict.py in that folder."
            )
        for name, crc in config[EXPORT_KEY]["crc32"].items():
            if verify and crc_of(folder / name) != crc:
                raise damaged(folder, f"{name} differs from what was exported")
    except OSError as error:
        raise damaged(folder, f"{Path(error.filename).name} cannot be read ({error.strerror})") from None
    except (json.JSONDecodeError, UnicodeError, KeyError):
        raise damaged(folder, "config.json is not that of an export") from None
    return config


class Exported:
    """Threads may share one.

    Args:
        folder: What `adapt-hf export` wrote. By default, the folder of this file.
        threads: For each call of the graph. By default `OMP_NUM_THREADS`, or else one for each usable core.
    """

    #: The fields of a row that is given as a string, or as a tuple.
    fields: Sequence[str]

    def __init__(self, folder: str | Path = Path(__file__).parent, threads: int | None = None) -> None:
        self.folder = Path(folder)
        self.config = export_config(self.folder)
        self.settings = self.config[EXPORT_KEY]
        self.labels = [self.config["id2label"][str(index)] for index in range(len(self.config["id2label"]))]
        self.session = open_session(self.folder / self.settings["graph"], threads)
        self.input_names = [one.name for one in self.session.get_inputs()]
        self.output_names = [one.name for one in self.session.get_outputs()]
        self.open_processor()

    def open_processor(self) -> None:
        """Load whatever prepares a row."""

    def checked(self, row: Row) -> Row:
        """The inputs in one of the caller's rows."""
        raise NotImplementedError

    def answer(self, rows: list[Row]) -> list[Prediction]:
        """One prediction for each checked row, in order and without `input`."""
        raise NotImplementedError

    def predict(
        self,
        inputs: Iterable[Any],
        abstain: bool = False,
        min_familiarity: float | None = None,
        min_score: float | None = None,
    ) -> list[Prediction]:
        """One prediction for each input: a text, a pair of texts, a clip's path, or a dict of a row's fields.

        With `abstain`, `min_familiarity` or `min_score`, the `label` of a row under the limit is `None`.
        An empty text has `None` for every field of its answer.
        """
        if isinstance(inputs, str | bytes | dict):
            raise AdaptError("predict takes a list of inputs. Put a single one in a list.")
        abstention = Abstention.asked(abstain, min_familiarity, min_score)
        given, rows = self.read(list(inputs))
        return finished(rows, self.answer(rows), given, abstention) if rows else []

    def read(self, inputs: list[Any]) -> tuple[list[Row], list[Row]]:
        """The inputs as rows, and those rows checked."""
        given = list(map(self.as_row, inputs))
        return given, list(map(self.checked, given))

    def as_row(self, given: Any) -> Row:
        if isinstance(given, dict):
            return given
        cells = given if isinstance(given, list | tuple) else [given]
        if not 0 < len(cells) <= len(self.fields):
            raise AdaptError(f"An input has {len(cells)} parts, and this model reads {' and '.join(self.fields)}.")
        return dict(zip(self.fields, cells, strict=False))

    def run(self, inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        return dict(zip(self.output_names, self.session.run(None, inputs), strict=True))

    def answers_of(self, outputs: dict[str, np.ndarray]) -> list[Prediction]:
        """Of a task with one answer a row."""
        problem, thresholds = self.config["problem_type"], self.settings.get("label_thresholds")
        return row_answers(outputs["logits"], self.labels, problem, outputs.get("familiarity"), thresholds)
