"""The README's snippets run as written, with a tiny encoder as the default. The manual's links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from adapt_hf.cli import main

ROOT = Path(__file__).parents[1]


def snippets(language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture
def clone(tmp_path, encoder, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("adapt_hf.recipes.text.ENGLISH_ENCODER", encoder)
    return tmp_path


def test_the_commands_run(clone):
    commands = [
        shlex.split(line) for block in snippets("sh") for line in block.splitlines() if line.startswith("adapt-hf")
    ]
    assert {command[1]: main(command[1:]) for command in commands} == dict.fromkeys(
        ["inspect", "train", "predict", "evaluate", "compare"], 0
    )
    assert (clone / "comparison" / "report.html").exists()


def test_the_python_runs(clone):
    exec("\n".join(snippets("python")), names := {})
    assert names["classify"]("hello")[0]["label"] == names["run"].predict(["hello"])[0]["label"]


@pytest.mark.parametrize(
    "page",
    [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "model_cards/README.md"],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
