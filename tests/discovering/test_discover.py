import json
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import adapt_hf
from adapt_hf import AdaptError
from adapt_hf.discovering import pile
from adapt_hf.labelling import novelty, workflow
from adapt_hf.runs import embedding
from benchmarks.unlabelled.server import serving
from tests import tiny
from tests.runs.conftest import write_csv

TEXTS = list(dict.fromkeys(row["text"] for row in tiny.rows(40, seed=5)))


@pytest.fixture
def inbox(tmp_path):
    return write_csv(tmp_path / "inbox.csv", [{"id": n, "message": text} for n, text in enumerate(TEXTS)])


def test_each_input_row_has_its_group_or_none():
    rows = [{"text": text, "split": "train"} for text in [*TEXTS, "", TEXTS[3].upper()]]
    found = adapt_hf.discover([{"text": TEXTS[0], "split": "test"}, *rows], groups=3)
    held, *own, empty, repeated = found["rows"]
    assert (held, empty, repeated, len(own)) == (None, None, own[3], len(TEXTS))
    assert [one["size"] for one in found["groups"]] == [count for _, count in Counter([*own, repeated]).most_common()]
    for number, group in enumerate(found["groups"]):
        assert {own[TEXTS.index(text)] for text in group["examples"]} == {number}


def test_the_labels_file_goes_to_suggest_and_train_and_no_file_passes_for_labelled_rows(
    cli, inbox, encoder, monkeypatch
):
    done = cli("discover", inbox, "--output", "found", "--groups", 3)
    assert (done.status, "--labels found/labels.csv" in done.err) == (0, True)
    names = [one["name"] for one in json.loads(Path("found/groups.json").read_bytes())["groups"]]
    assert not any(text in Path("found/labels.csv").read_text(encoding="utf-8") for text in TEXTS)
    for data in ("found/labels.csv", "found/groups.json", "found"):
        assert cli("train", data, "--output", "model", "--model", encoder).status == 2
    assert sorted(adapt_hf.fit(labels="found/labels.csv", model=encoder).outputs) == sorted(names)
    with monkeypatch.context() as patch:
        patch.setattr(embedding, "embed", lambda *_: pytest.fail("the rows are in the cache"))
        assert len(adapt_hf.suggest(inbox, rows=5)) == 5
    assert {row["guess (not read)"] for row in adapt_hf.suggest(inbox, labels="found/labels.csv", rows=5)} <= set(names)


def test_a_teacher_names_the_groups_from_their_examples(cli, inbox):
    with serving(lambda request: '"Parcels, late".') as server:
        assert cli("discover", inbox, "--output", "found", "--groups", 2, "--teacher", server.url).status == 0
    groups = json.loads(Path("found/groups.json").read_bytes())["groups"]
    assert [one["name"] for one in groups] == ["Parcels late", "Parcels late 2"]
    assert {text for text in TEXTS for request in server.requests if text in request.texts[0].splitlines()} == {
        text for one in groups for text in one["examples"]
    }


def test_only_its_own_untouched_files_are_replaced(cli, inbox):
    for count in (2, 3):
        assert cli("discover", inbox, "--output", "found", "--groups", count).status == 0
    labels = Path("found/labels.csv")
    assert len(pd.read_csv(labels)) == 3
    labels.write_text("label\nbilling\n")
    done = cli("discover", inbox, "--output", "found")
    assert (done.status, "has been edited" in done.err, labels.read_text()) == (2, True, "label\nbilling\n")
    Path("groups.json").write_text("[]")
    assert cli("discover", inbox, "--output", ".").status == 2


def test_the_report_shows_markup_as_text():
    adapt_hf.discover([f"</title></svg><script>{text}</script> שלום" for text in TEXTS], "found")
    page = Path("found/report.html").read_text(encoding="utf-8")
    assert ("<script" in page, page.count("<circle"), "&lt;script&gt;" in page) == (False, len(TEXTS), True)


@pytest.mark.parametrize("texts", [["one"], ["?", "!"], ["😀", "😡", "🙂", "🙃", "😐", "😴"]])
def test_a_pile_of_next_to_nothing_is_grouped(texts):
    assert None not in adapt_hf.discover(texts, "found")["rows"]


def test_a_large_pile_is_sampled_as_suggest_samples_it(monkeypatch, caplog):
    monkeypatch.setattr(pile, "MOST_ROWS", 25)
    found = adapt_hf.discover(TEXTS)
    assert (found["sample"], found["rows"].count(None), "a fair sample of 25" in caplog.text) == (
        25,
        len(TEXTS) - 25,
        True,
    )
    assert None not in (found["rows"][TEXTS.index(row["text"])] for row in workflow.suggest(TEXTS, rows=10))


def test_with_a_model_only_the_new_rows_are_shown_and_offered(cli, trained, inbox, monkeypatch):
    monkeypatch.setattr(novelty, "row_evidence", lambda vectors, *_: np.full(len(vectors), -1.0))
    monkeypatch.setattr(novelty, "is_out_of_line", lambda *_: False)
    done = cli("discover", inbox, "--model", trained, "--output", "new")
    assert (done.out, set(json.loads(Path("new/groups.json").read_bytes())["rows"])) == (
        "No new topic was found.\n",
        {None},
    )

    monkeypatch.setattr(novelty, "row_evidence", lambda vectors, *_: np.full(len(vectors), 1.0))
    done = cli("discover", inbox, "--model", trained, "--output", "new")
    assert (done.out, "--groups 1 shows them" in done.err) == ("No new topic was found.\n", True)
    assert len(adapt_hf.discover(inbox, model=trained, groups=1)["groups"]) == 1

    monkeypatch.setattr(novelty, "row_evidence", lambda vectors, *_: np.full(len(vectors), 9.0))
    assert cli("discover", inbox, "--model", trained, "--output", "new", "--rename-labels", "login=access").status == 0
    groups = json.loads(Path("new/groups.json").read_bytes())["groups"]
    assert {name for one in groups for name in one["taken_for"]} == {"billing", "delivery", "access"}

    def by_login(vectors, answers, **_):
        return np.array([(answer["label"] == "login") - 1 for answer in answers])

    monkeypatch.setattr(novelty, "new_topics", by_login)
    offered = adapt_hf.suggest(inbox, model=trained, rows=6)
    assert [row["guess (not read)"] for row in offered[:3]] == ["login"] * 3
    assert len({row["id"] for row in offered}) == 6


@pytest.mark.parametrize(
    "options", [{"groups": 0}, {"groups": 99}, {"rows": 3}, {"label_column": "id"}, {"rename_labels": "a=b"}], ids=str
)
def test_options_that_cannot_work_are_refused(options):
    with pytest.raises(AdaptError, match=next(iter(options)).replace("_", ".")):
        adapt_hf.discover(TEXTS, **options)
