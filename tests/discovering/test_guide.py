"""The guides run as written, with a tiny encoder as the default."""

import re
import shlex

import pandas as pd

import adapt_hf
from adapt_hf.cli import main
from tests.labelling.test_round_files import fill
from tests.test_readme import ROOT
from tests.test_readme import clone as clone


def blocks(page, language):
    return "".join(
        re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)
    )


def test_from_a_pile_to_the_second_months_model(clone):
    files = (ROOT / "examples/data/inbox" / name for name in ("key.csv", "april-key.csv"))
    key = pd.concat(pd.read_csv(file, index_col="id")["label"] for file in files)
    key[(key == "delivery") & (key.index % 2 == 0)] = "courier"
    for command in filter(
        None, (shlex.split(line, comments=True)[1:] for line in blocks("discovering.md", "sh").splitlines())
    ):
        assert main(command + ["--max_steps", "2"] * (command[0] == "train")) == 0, command
        if command[0] == "suggest":
            rows = pd.read_excel(command[-1])
            fill(command[-1], key[rows["id"][rows["label"].isna()].astype(int)])
    assert sorted(adapt_hf.load("april").outputs) == ["account", "billing", "delivery", "faulty", "jobs"]


def test_the_estimator(clone):
    exec(blocks("estimator.md", "python").replace("calibrate=False", "calibrate=False, max_steps=1"), names := {})
    assert adapt_hf.load("my-model").outputs == names["classifier"].classes_.tolist()
