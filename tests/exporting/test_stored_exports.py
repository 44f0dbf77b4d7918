"""Exports that earlier releases wrote must open, and answer as their models did.

`python -m tests.exporting.test_stored_exports` writes those of a new format version.
"""

import json
import tempfile
from pathlib import Path

import pytest

from adapt_hf import export, fit, load
from adapt_hf.runtime.exported import EXPORT_VERSION
from tests.exporting.test_answers import inputs_for
from tests.release.material import FIXTURES, keep
from tests.rounding import nearly
from tests.speech import sounds

STORED = Path(__file__).parent / "fixtures"
KINDS = ["text", "tagging", "speech"]


def answers_of(model, kind, folder):
    inputs = inputs_for(kind, folder)[: 5 if kind == "tagging" else None]
    return [{key: one[key] for key in one if key != "input"} for one in load(model).predict(inputs)]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("version", range(1, EXPORT_VERSION + 1))
def test_a_stored_export_answers_as_its_model_did(version, kind, tmp_path):
    folder = STORED / f"format-{version}" / kind
    found, expected = answers_of(folder, kind, tmp_path), json.loads((folder / "expected.json").read_text())
    if kind == "text":  # but for the empty text, which now has no answer
        empty = inputs_for(kind, tmp_path).index("")
        assert found.pop(empty)["label"] is None and expected.pop(empty)
    assert found == nearly(expected)


def store(kind, target, work):
    model = FIXTURES / "format-2" / kind
    if kind == "speech":
        sounds.write_classes(work / "clips", count=3)
        fit(
            work / "clips",
            model := work / "model",
            model=sounds.save_encoder(work / "encoder", "wav2vec2"),
            max_steps=5,
        )
    keep(export(model, work / kind).folder, target)
    (target / "expected.json").write_text(json.dumps(answers_of(model, kind, work)) + "\n")


if __name__ == "__main__":
    for kind in KINDS:
        if not (target := STORED / f"format-{EXPORT_VERSION}" / kind).exists():
            with tempfile.TemporaryDirectory() as work:
                store(kind, target, Path(work))
