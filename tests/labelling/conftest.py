import pytest

from adapt_hf.labelling import vectors
from tests import tiny
from tests.runs.conftest import cli as cli
from tests.runs.conftest import write_csv


@pytest.fixture(autouse=True)
def tiny_defaults(encoder, monkeypatch, tmp_path):
    for name in ("ENGLISH", "MULTILINGUAL"):
        monkeypatch.setattr(vectors, name, (encoder,))
    for name, value in (("MINILM", encoder), ("LABSE", encoder), ("LABSE_LAYERS", None)):
        monkeypatch.setattr(vectors, name, value)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def key():
    return {row["text"]: row["label"] for row in tiny.rows(90)}


@pytest.fixture
def inbox(key, tmp_path):
    rows = [{"id": f"{n:03}", "date": f"2025-03-{n % 28 + 1:02}", "message": text} for n, text in enumerate(key)]
    return write_csv(tmp_path / "inbox.csv", rows)
