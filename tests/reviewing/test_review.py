import json
import shutil
from collections import Counter

import numpy as np
import pytest
from openpyxl import load_workbook

import adapt_hf
from adapt_hf import AdaptError
from adapt_hf.data.examples import Examples
from adapt_hf.data.splits import read_splits
from adapt_hf.data.table import DataOptions
from adapt_hf.recipes.request import Request
from adapt_hf.reviewing import advice, frozen, workflow
from adapt_hf.reviewing.folds import Job, stratified_folds, unlearned_classes
from adapt_hf.reviewing.suspects import suspects_of
from adapt_hf.runs.fitting.preflight import checked_plan
from adapt_hf.scoring.judging import ACCURACY, MEAN_ERROR
from tests import tiny
from tests.runs.conftest import write_csv
from tests.storage.kinds import KINDS, data_and_encoder

MARKUP = '=1+1 <script>alert("x")</script> مرحبا'
QUICK = {"max_steps": 2, "folds": 2}


def noisy_rows():
    """Row 0 has a wrong label, row 1 has a copy, and the last row is alone in its class."""
    rows = [row | {"customer": f"c{index // 2}", "id": f"{index:03}"} for index, row in enumerate(tiny.rows(45))]
    rows[0] |= {"text": "invoice charged refund price card", "label": "login"}
    copy = rows[1] | {"text": rows[1]["text"].upper(), "customer": "other"}
    return [*rows, copy, {"text": MARKUP, "label": "<b>odd</b>", "customer": "odd", "id": "x"}]


@pytest.fixture(scope="module")
def reviewed(tmp_path_factory, encoder):
    """The folder, the data, the options, and the plan and rows of each run."""
    folder, runs, train = tmp_path_factory.mktemp("reviewed"), [], workflow.train_as_planned
    data = write_csv(folder / "tickets.csv", noisy_rows())
    options = {"model": encoder, "group_column": "customer", "max_steps": 6, "folds": 3}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(workflow, "train_as_planned", lambda *args: runs.append(args[:2]) or train(*args))
        adapt_hf.review(data, folder / "out", **options)
    return folder / "out", data, options, runs


@pytest.fixture
def again(reviewed, tmp_path):
    """A copy of the folder, and the same call on it."""
    folder, data, options, _ = reviewed
    copy = shutil.copytree(folder, tmp_path / "out")
    return copy, lambda data=data, **changes: adapt_hf.review(data, copy, **options | changes)


def stored(folder, name="review.json"):
    return json.loads((folder / name).read_text(encoding="utf-8"))


def test_each_row_is_answered_once_by_trains_recipe_without_its_copies_and_group(reviewed):
    folder, data, options, runs = reviewed
    request = Request.of({name: value for name, value in options.items() if name != "folds"})
    splits = read_splits(data, request.data)
    whole, rows = checked_plan(splits, request), splits.train
    held = [set(rows.places) - set(seen.places) for _, seen in runs[:3]]
    assert Counter(place for fold in held for place in fold) == Counter(rows.places)
    for (plan, seen), fold in zip(runs, held, strict=False):
        unseen = [row for row, place in zip(rows.rows, rows.places, strict=True) if place in fold]
        assert not {row["group"] for row in unseen} & set(seen.column("group"))
        assert not {row["text"].lower() for row in unseen} & {text.lower() for text in seen.texts}
        assert (plan.identity, plan.calibrates, plan.names) == (whole.identity, True, whole.names)
        assert plan.training["max_steps"] == np.ceil(6 * len(seen) / len(rows))
    assert sum(plan.training["max_steps"] for plan, _ in runs) <= 3 * 6
    assert set(runs[3][1].places) < set(runs[0][1].places)
    found = stored(folder)
    low, high = found["scores"]["accuracy_interval"]
    assert (found["format_version"], found["scores"]["rows"]) == (1, len(rows))
    assert max(low, 0.4) < found["scores"]["accuracy"] < high
    assert found["thresholds"][0]["accuracy"] == pytest.approx(found["scores"]["accuracy"])
    assert found["needs_rows"][0]["label"] == "<b>odd</b>"


def test_a_wrong_label_comes_early_and_is_left_as_given(reviewed):
    header, *cells = load_workbook(reviewed[0] / "suspects.xlsx").active.values
    rows = [dict(zip(header, own, strict=True)) for own in cells]
    wrong = next(row for row in rows[:3] if row["place (not read)"] == "line 2")
    assert (wrong["label"], wrong["our label (not read)"], wrong["id (not read)"]) == ("login", "billing", "000")
    doubts = [row["doubt (not read)"] for row in rows]
    assert doubts == sorted(doubts, reverse=True)


def test_a_classes_only_row_is_not_called_doubtful(reviewed):
    found = stored(reviewed[0])
    last = found["suspects"][-1]
    assert (found["unchecked"], last["given"], last["doubt"]) == (["<b>odd</b>"], "<b>odd</b>", 0)
    assert "not checked" in last["note"]


def test_nor_is_any_class_that_its_fold_could_not_learn():
    """The two rows of b are one group, and so lie in one fold."""
    folds = [Job("", [0, 1], [2, 3, 4], None), Job("", [2, 3, 4], [0, 1], None)]
    labels = [["a"], ["a"], ["a", "b"], ["b"], ["a"]]
    assert (unlearned := unlearned_classes(labels, folds)) == [set(), set(), {"b"}, {"b"}, set()]
    several = [{"text": str(index), "label": own} for index, own in enumerate(labels)]
    tagged = [{"tokens": list("xyz"[: len(own)]), "tags": [f"B-{name}" for name in own]} for own in labels]
    for rows, answer in (
        (several, {"labels": ["a"], "scores": {"a": 0.9, "b": 0.01}}),
        (tagged, {"entities": [{"start": 0, "end": 1, "label": "a", "score": 0.9, "text": "x"}]}),
    ):
        examples = Examples("rows", rows, list("01234"), rows)
        assert suspects_of(examples, [answer] * 5, None, [set()] * 5)[0].doubt > 0.9
        assert suspects_of(examples, [answer] * 5, None, unlearned)[0].doubt < 0.2


def test_users_text_stays_text(reviewed):
    page = (reviewed[0] / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert "<b>odd" not in page
    cells = [cell for row in load_workbook(reviewed[0] / "suspects.xlsx").active.rows for cell in row]
    assert [cell.data_type for cell in cells if cell.value == MARKUP] == ["s"]


def test_a_corrected_sheet_is_a_training_file_and_is_never_replaced(again, caplog):
    folder, review = again
    book = load_workbook(sheet := folder / "suspects.xlsx")
    next(row for row in book.active.rows if row[0].value == noisy_rows()[0]["text"])[1].value = "billing"
    book.save(sheet)
    corrected, wanted = sheet.read_bytes(), noisy_rows()
    wanted[0]["label"] = "billing"
    rows = read_splits(sheet, DataOptions(group_column="customer")).train.rows
    assert sorted(tuple(row.values()) for row in rows) == sorted((*row.values(),)[:3] for row in wanted)
    review()
    assert "stays as it is" in caplog.text
    with pytest.raises(AdaptError, match="may hold your corrections"):
        review(overwrite=True)
    with pytest.raises(AdaptError, match="is the input"):
        review(sheet, overwrite=True)
    (folder / "folds.json").write_text("")
    with pytest.raises(AdaptError, match="may hold your corrections"):
        review(overwrite=True)
    assert sheet.read_bytes() == corrected


def test_a_stopped_review_goes_on_to_the_same_result(again, reviewed, monkeypatch):
    folder, review = again
    progress, train, names = stored(folder, "folds.json"), workflow.train_as_planned, []
    del progress["answers"]["Fold 3 of 3"], progress["answers"]["Half the rows"]
    (folder / "folds.json").write_text(json.dumps(progress))

    def stopping(plan, rows, hooks):
        names.append(hooks.description)
        if len(names) == 2:
            raise KeyboardInterrupt
        return train(plan, rows, hooks)

    monkeypatch.setattr(workflow, "train_as_planned", stopping)
    with pytest.raises(KeyboardInterrupt, match="3 runs saved"):
        review()
    assert review() == stored(reviewed[0])
    assert names == ["Fold 3 of 3", "Half the rows", "Half the rows"]


def test_another_review_or_a_later_format_is_refused(again):
    folder, review = again
    with pytest.raises(AdaptError, match="seed was 42, now 1"):
        review(seed=1)
    with pytest.raises(AdaptError, match="the data has changed"):
        review(noisy_rows()[1:])
    (folder / "folds.json").write_text(json.dumps(stored(folder, "folds.json") | {"format_version": 2}))
    with pytest.raises(AdaptError, match="format version 2"):
        review()
    (folder / "folds.json").unlink()
    with pytest.raises(AdaptError, match=r"another report\.html"):
        review()


def test_the_command_prints_the_findings(again, reviewed, cli):
    _, data, options, _ = reviewed
    words = ["review", data, "--output", again[0], *(f"--{name}={value}" for name, value in options.items())]
    assert json.loads(cli(*words, "--json", "--resume").out) == stored(reviewed[0])
    done = cli(*words)
    assert all(part in done.out for part in ("accuracy", "share answered", "taken for", "<b>odd</b>", "suggest"))
    assert f"suspects.xlsx --output model --model {options['model']} --group-column customer" in done.err


@pytest.mark.parametrize(
    "flags",
    ["--holdout 0.2", "--eval x.csv", "--push_to_hub", "--save_steps 3", "--language de", "--add_classes", "--folds 1"],
)
def test_options_that_cannot_be_honoured_are_refused(cli, tmp_path, flags):
    done = cli("review", "unread.csv", "--output", tmp_path / "out", *flags.split())
    assert (done.status, flags.split()[0][2:] in done.err, list(tmp_path.iterdir())) == (2, True, [])


@pytest.mark.parametrize("kind", KINDS[1:])
def test_every_task_is_reviewed_and_its_sheet_reads_back(kind, tmp_path):
    data, encoder = data_and_encoder(kind, tmp_path)
    found = adapt_hf.review(data, tmp_path / "out", model=encoder, calibrate=False, **QUICK)
    given, back = (read_splits(source, DataOptions()) for source in (data, tmp_path / "out" / "suspects.xlsx"))
    order = [given.train.places.index(one["place"]) for one in found["suspects"]]
    assert sorted(order) == list(range(len(given.train)))
    wanted = [row | {"label": pytest.approx(row["label"])} if kind == "regression" else row for row in given.train.rows]
    assert (back.reader, back.train.rows) == (given.reader, [wanted[index] for index in order])
    low, high = found["scores"][f"{found['headline']}_interval"]
    assert low <= found["scores"][found["headline"]] <= high


def test_rows_too_long_for_a_workbook_stay_whole(encoder, tmp_path):
    rows = [*tiny.rows(6), {"text": "invoice " * 5000 + "end", "label": "billing"}]
    found = adapt_hf.review(rows, tmp_path, model=encoder, calibrate=False, max_length=16, **QUICK)
    assert rows[-1] in read_splits(tmp_path / found["sheet"], DataOptions()).train.rows


def test_too_few_rows_are_refused_before_any_run(encoder, tmp_path):
    with pytest.raises(AdaptError, match="too small to cross-validate"):
        adapt_hf.review(tiny.rows(2), tmp_path, model=encoder)


def test_folds_share_out_each_class():
    classes = [["a"]] * 40 + [["b"]] * 5 + [["c"]] * 10
    parts = stratified_folds([[index] for index in range(55)], classes, 5, 0)
    assert [Counter(classes[index][0] for (index,) in part) for part in parts] == [{"a": 8, "b": 1, "c": 2}] * 5


def test_the_frozen_fit_leaves_each_row_out():
    x, y = np.random.default_rng(0).normal(size=(2, 9, 3))
    kernel, trusted = x @ x.T, np.arange(2, 9)
    for index, scores in enumerate(frozen.left_out_scores(kernel, y, trusted)):
        others = trusted[trusted != index]
        fit = np.linalg.solve(x[others].T @ x[others] + frozen.RIDGE * np.eye(3), x[others].T @ y[others])
        assert scores == pytest.approx(x[index] @ fit)


@pytest.mark.parametrize("block", [1000, 25])
def test_copies_of_a_wrong_label_do_not_vouch_for_each_other(block, monkeypatch):
    monkeypatch.setattr(frozen, "MOST_ROWS", block)
    rows = [{"text": f"row {index}", "label": "abc"[index % 3]} for index in range(60)]
    rows = read_splits([*rows, *[{"text": "an a", "label": "b"}] * 30], DataOptions()).train
    features = np.eye(3)[np.arange(61) % 3] + np.random.default_rng(0).normal(0, 0.1, (61, 3))
    scores = frozen.frozen_scores(features[np.arange(90).clip(max=60)], "abc", rows)
    assert scores.argmax(1).tolist() == [0, 1, 2] * 20 + [0] * 30


def test_no_labelled_row_enters_the_pool(encoder, tmp_path):
    rows, pool, plans, train = tiny.rows(12), tiny.rows(30), [], workflow.train_as_planned
    adapt_hf.fit(tiny.rows(12, 1), teacher := tmp_path / "teacher", model=encoder, max_steps=1, calibrate=False)
    options = {"unlabelled": pool, "teacher": teacher, "labels": "billing,delivery,login,price", **QUICK}
    with pytest.raises(AdaptError, match="lacks 'price'"):
        adapt_hf.review(rows, tmp_path / "out", model=encoder, **options)
    options |= {"labels": "billing,delivery,login", "calibrate": False}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(workflow, "train_as_planned", lambda *args: plans.append(args[0]) or train(*args))
        adapt_hf.review(rows, tmp_path / "out", model=encoder, **options)
    unlabelled = {row["text"] for row in pool} - {row["text"] for row in rows}
    assert [set(plan.distillation.pool.texts) for plan in plans] == [unlabelled] * 3


@pytest.mark.parametrize(
    ("before", "now", "verdict"), [(100, 160, "yes"), (150, 153, "probably"), (198, 198, "little")]
)
def test_whether_more_labels_would_help(before, now, verdict):
    def answers(right):
        return [{"label": "a" if index < right else "b", "score": 1} for index in range(200)]

    rows, units = [{"label": "a"}] * 200, [[index] for index in range(200)]
    more = advice.more_labels(rows, units, answers(now), dict(enumerate(answers(before))), (80, 160), ACCURACY)
    assert (more["verdict"], more["gain"]) == (verdict, pytest.approx((now - before) / 200))


def test_a_gain_that_is_lost_in_its_interval_promises_nothing():
    before, now = (
        [{"label": "ab"[index in wrong], "score": 1} for index in range(100)] for wrong in (range(11), range(11, 20))
    )
    units = [[index] for index in range(100)]
    more = advice.more_labels([{"label": "a"}] * 100, units, now, dict(enumerate(before)), (40, 80), ACCURACY)
    assert (more["verdict"], "+2.0 (-6.9 to +10.9)" in more["sentence"]) == ("unclear", True)


@pytest.mark.parametrize(
    ("headline", "gain", "wanted"),
    [(ACCURACY, 0.1, [0.475, 0.825]), (MEAN_ERROR, 0.1, [0.375, 0.725]), (ACCURACY, -0.1, [0.475, 0.725])],
)
def test_the_interval_allows_for_shared_and_for_missing_training_rows(headline, gain, wanted):
    scores = {"rows": 200, headline.name: 0.6, f"{headline.name}_interval": [0.5, 0.7]}
    assert advice.expected_interval(scores, {"gain": gain, "rows": [50, 100]}, headline) == pytest.approx(wanted)
