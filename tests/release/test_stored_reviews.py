"""Reviews that earlier releases stored must open whole, and go on from the runs that they hold."""

import json
import shutil
from functools import partial

import pytest

from adapt_hf import review
from tests.release.material import FIXTURES, data_of, read, write
from tests.release.test_saved_formats import approximate, without_additions

FORMAT_VERSION = 1
KINDS = ["text", "multilabel", "tagging"]
every_version = pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))


def reviewed(kind, output):
    return review(data_of(kind), output, model="encoder", folds=2, max_steps=3, use_cpu=True)


@every_version
@pytest.mark.parametrize("kind", KINDS)
def test_a_stored_review_gives_its_findings_without_training(kind, version, tmp_path, monkeypatch):
    folder = shutil.copytree(FIXTURES / f"reviews-{version}" / kind, tmp_path / "review")
    stored = json.loads((folder / "review.json").read_text(encoding="utf-8"), parse_float=approximate)
    del stored["more_labels"]["verdict"], stored["more_labels"]["sentence"]  # words for the figures, which are held
    monkeypatch.delattr("transformers.Trainer.train")
    assert reviewed(kind, folder)["format_version"] == FORMAT_VERSION
    found = read(folder / "review.json") | {"format_version": version}
    assert without_additions(found, stored) == stored


@every_version
def test_a_stopped_review_goes_on(version, tmp_path):
    path = shutil.copytree(FIXTURES / f"reviews-{version}" / "text", tmp_path / "review") / "folds.json"
    stored = read(path)
    first, *others = stored["answers"]
    write(path, stored | {"answers": {first: stored["answers"][first]}, "frozen": None})
    reviewed("text", path.parent)
    answers = read(path)["answers"]
    assert others and list(answers) == [first, *others]
    assert answers[first] == stored["answers"][first]


def save_review(kind, target):
    reviewed(kind, "review")
    shutil.copytree("review", target, ignore=shutil.ignore_patterns("report.html"))


MAKERS = {f"reviews-{FORMAT_VERSION}/{kind}": partial(save_review, kind) for kind in KINDS}
