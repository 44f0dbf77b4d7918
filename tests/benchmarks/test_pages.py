"""Each table that a benchmark prints from its saved runs stands on its page."""

import sys
from importlib import import_module

import pytest

from benchmarks.runner import RESULTS

PAGES = dict.fromkeys(("entities", "speech", "growing"), "README.md")
PAGES |= {f"{name}.__main__": f"{name}/README.md" for name in ("texts", "labelling", "unlabelled", "review", "mixups")}
PAGES["pairs.__main__"] = "pairs/README.md"
PAGES["tiny.__main__"] = "tiny/README.md"
PAGES["encoders.__main__"] = "encoders/README.md"
PAGES["trust.calibration"] = "trust/README.md"


@pytest.mark.parametrize(("module", "page"), PAGES.items())
def test_the_page_shows_the_saved_runs(module, page, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", [module])
    assert import_module(f"benchmarks.{module}").main() == 0
    tables = [part.strip() for part in capsys.readouterr().out.split("\n\n") if part.startswith("|")]
    text = (RESULTS.parent / page).read_text(encoding="utf-8")
    assert tables
    assert [table for table in tables if f"\n\n{table}\n" not in text] == []
