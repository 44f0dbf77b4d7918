"""Bars are for terminals. A log gets a few plain lines, and `disable_tqdm` gets nothing."""

import sys
from functools import partial

import pytest

import adapt_hf
from adapt_hf import console
from tests import tiny
from tests.training.mixup.runs import trained


@pytest.fixture
def terminal(capsys, monkeypatch):
    """Standard error passes for a terminal, and even the briefest work gets its bar. Gives what was drawn."""
    make = console.tqdm
    monkeypatch.setattr(console, "_can_redraw", lambda: True)
    monkeypatch.setattr(console, "tqdm", lambda **options: make(**options | {"delay": 0}))
    monkeypatch.setattr(console.logger, "level", 0)
    return lambda: capsys.readouterr().err


def test_disable_tqdm_hides_every_bar_of_a_fit(terminal, encoder, tmp_path):
    fit = partial(adapt_hf.fit, tiny.rows(), tmp_path, model=encoder, eval=tiny.rows(6, 1), max_steps=2, overwrite=True)
    fit()
    assert {"Training", "Predicting"} <= set(terminal().replace(":", " ").split())
    fit(disable_tqdm=True)
    assert "%|" not in terminal()


@pytest.mark.parametrize("hidden", [False, True])
def test_disable_tqdm_hides_the_bars_of_a_trainer(terminal, hidden, tmp_path):
    trained("ciaug", tmp_path, max_steps=1, disable_tqdm=hidden)
    assert ("Finding partners" in terminal()) != hidden


def test_a_log_gets_no_bars_from_a_fit(capsys, encoder, tmp_path):
    adapt_hf.fit(tiny.rows(), tmp_path, model=encoder, max_steps=20)
    logged = capsys.readouterr().err
    assert "Training on 24 rows: 0%" in logged and "\r" not in logged and "%|" not in logged


def test_a_log_gets_a_line_for_each_tenth_at_most(capsys, monkeypatch):
    monkeypatch.setattr(console, "LOG_PAUSE", 0)
    with console.progress_bar("Work", 1000, mininterval=0, miniters=1, file=sys.stderr) as bar:
        for _ in range(1000):
            bar.update()
            console.notice("A notice does not redraw it.")
    lines = capsys.readouterr().err.splitlines()
    assert [line.partition(",")[0] for line in lines] == [f"Work: {share}%" for share in range(0, 101, 10)]
