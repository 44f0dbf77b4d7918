"""The README's snippets run as written, with a tiny encoder as the default. The manual's links and reference hold."""

import json
import re
import runpy
import shlex
from pathlib import Path

import pandas as pd
import pytest

import adapt_hf
from adapt_hf.cli import main
from adapt_hf.cli.parser import build_parser
from adapt_hf.labelling import vectors
from adapt_hf.recipes.encoders import ENCODERS, by_preset
from tests.labelling.test_round_files import fill

ROOT = Path(__file__).parents[1]
QUICKER = {"train": "--max_steps 4", "review": "--max_steps 4 --folds 2", "compare": "--max_steps 2"}


def snippets(language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture
def clone(tmp_path, encoder, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(ENCODERS, "text", by_preset((encoder, encoder)))
    monkeypatch.setattr(vectors, "ENGLISH", (encoder,))
    return tmp_path


def test_the_commands_run(clone, capsys):
    key = pd.read_csv(ROOT / "examples/data/inbox/key.csv", index_col="id")["label"]
    for line in (line for block in snippets("sh") for line in block.splitlines() if line.startswith("adapt-hf")):
        command = shlex.split(line, comments=True)[1:]
        capsys.readouterr()
        assert main(command + QUICKER.get(command[0], "").split()) == 0, line
        if command[:2] == ["predict", "tickets-model"]:
            printed = json.loads(capsys.readouterr().out)
        if command[0] == "suggest":
            fill(command[-1], key[pd.read_excel(command[-1])["id"][:30].astype(int)])
    shown = json.loads(snippets("json")[0].replace(", ...", ""))
    assert (list(shown), shown["input"]) == (list(printed), printed["input"])
    assert {shown["label"], *shown["scores"]} <= printed["scores"].keys()
    assert adapt_hf.load("model").record.rows == 60
    for made in ("review/report.html", "shipped/predict.py", "comparison/report.html"):
        assert (clone / made).exists()


def test_the_trainer_example_trains(clone, encoder):
    (clone / "sentence-transformers").mkdir()
    (clone / "sentence-transformers/all-MiniLM-L6-v2").symlink_to(encoder)  # a folder goes before the Hub
    exec(snippets("python")[0], names := {})
    assert names["rows"].features["label"].num_classes == names["model"].config.num_labels
    assert (clone / "ciaug-model/checkpoint-60/mixup.safetensors").exists()


def test_the_fit_example_runs(clone):
    exec(snippets("python")[1], names := {})
    assert names["classify"]("hello")[0]["label"] == names["run"].predict(["hello"])[0]["label"]


@pytest.mark.parametrize(
    "page",
    [
        ROOT / "README.md",
        *sorted(ROOT.glob("docs/*.md")),
        *sorted(ROOT.glob("benchmarks/**/*.md")),
        ROOT / "model_cards/README.md",
    ],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_links_lead_to_files_and_their_headings(page):
    def leads_somewhere(path, anchor):
        target = page.parent / path if path else page
        return anchor in anchors(target) if anchor and target.exists() else target.exists()

    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not leads_somewhere(*link)] == []


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def reference(heading):
    return (ROOT / "docs/reference.md").read_text(encoding="utf-8").split(f"## {heading}\n")[1].split("\n#")[0]


def test_the_reference_lists_the_exports():
    cells = " ".join(line.split("|")[1] for line in reference("Python").splitlines() if line.startswith("| `"))
    assert set(re.findall(r"`(\w+)", cells)) == {name for name in adapt_hf.__all__ if getattr(adapt_hf, name)}


def test_the_reference_lists_the_commands_and_their_flags():
    page = runpy.run_path(str(ROOT / "docs/options.py"))
    assert page["PAGE"].read_text(encoding="utf-8") == page["current_page"]()
    declared = {"--" + name.replace("_", "-") for name in re.findall(r"(?m)^\| `(\w+)`", page["current_page"]())}
    usages = dict(re.findall(r"(?m)^adapt-hf (\w+) (.*)", reference("Commands")))
    parsers = build_parser()[1]
    assert usages.keys() == parsers.keys()
    for command, parser in parsers.items():
        real, listed = (set(re.findall(r"--[a-z\d-]+", text)) for text in (parser.format_usage(), usages[command]))
        assert listed <= real
        assert {flag for flag in real - listed if not {flag, flag.replace("no-", "")} & declared} == set()
