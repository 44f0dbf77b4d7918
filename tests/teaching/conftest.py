import pytest

from adapt_hf.data.splits import read_splits
from adapt_hf.options import TEACHER_KEY, DataOptions
from adapt_hf.runs.teaching.prompt import Prompt
from tests import tiny
from tests.runs.conftest import cli, tickets, trained  # noqa: F401

PROMPT = Prompt("text", dict.fromkeys(tiny.TOPICS))
LABELLED = list({row["text"]: row for row in tiny.rows(30)}.values())[:18]
TEXTS = sorted({row["text"] for row in tiny.rows(40, seed=1)} - {row["text"] for row in LABELLED})


def examples(rows):
    return read_splits(rows, DataOptions()).train


def topic(text):
    return next(name for name, words in tiny.TOPICS.items() if set(words) & set(text.split()))


def right(request):
    return topic(request.texts[0])


@pytest.fixture(autouse=True)
def own_answers(tmp_path, monkeypatch):
    """A port may be used again, so each test has its own cache. The client does not pause between tries."""
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "assets"))
    monkeypatch.setattr("openai._base_client.INITIAL_RETRY_DELAY", 0.001)
    monkeypatch.delenv(TEACHER_KEY, raising=False)
