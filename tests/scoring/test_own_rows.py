"""No command scores or calibrates a model on rows that it has seen."""

import json
import shutil

import pytest

import adapt_hf
from adapt_hf import AdaptError
from adapt_hf.data.examples import Examples
from adapt_hf.scoring.own_rows import OwnRows, trace_of
from tests import tiny
from tests.runs.conftest import cli, write_csv  # noqa: F401

ROWS = [row | {"text": f"{row['text']} {index}"} for index, row in enumerate(tiny.rows(150))]
SEEN, NEW, TEST, POOL = ROWS[:36], ROWS[36:72], ROWS[72:90], [row["text"] for row in ROWS[90:]]


@pytest.fixture(scope="module")
def model(tmp_path_factory, encoder):
    adapt_hf.fit(SEEN, folder := tmp_path_factory.mktemp("model"), model=encoder, max_steps=1, calibrate=False)
    return folder


def texts(*numbers):
    rows = [{"text": f"Row {number}", "label": "a"} for own in numbers for number in own]
    return Examples("rows.csv", rows, [f"line {index}" for index in range(len(rows))], rows)


def found(trained, scored):
    return OwnRows("it", [trace_of(trained)]).found_in(scored)


def test_training_rows_are_known_whole_in_part_and_among_others():
    trained = texts(range(200))
    assert "the very rows" in found(texts(range(5)), texts(range(4, -1, -1), [0]))
    assert 24 <= int(found(trained, texts(range(30))).split()[3]) <= 30
    assert 150 <= int(found(trained, texts(range(100, 300), range(100), range(300, 600))).split()[3]) <= 200
    assert not any(found(trained, texts(range(start, start + 100))) for start in range(200, 5200, 100))


def test_an_earlier_round_is_known_among_twice_as_many_new_rows():
    rounds = [range(start, start + 30) for start in range(0, 2000, 100)]
    assert sum(bool(found(texts(one), texts(range(-30, 0), one, range(-60, -30)))) for one in rounds) >= 17
    assert "about 6 rows" in found(texts(range(6)), texts(range(500, 900), range(6)))


def test_a_trace_confirms_no_single_row():
    """Half of all other rows agree with their bit too, and the bits are too few to spell a row."""
    trace = trace_of(texts(range(200)))
    assert (len(trace["bits"]), sorted(trace)) == (200, ["agreeing", "bits", "digest", "rows"])
    assert not any(found(texts(range(200)), texts([number])) for number in range(20))


def test_training_rows_are_known_across_the_parts_of_a_file():
    parts = [texts(range(start, start + 5)) for start in range(0, 40, 5)]
    with pytest.raises(AdaptError, match="trained on"):
        list(OwnRows("it", [trace_of(texts(range(200)))]).checked(parts, ""))


@pytest.mark.parametrize("role", ["starting model", "teacher"])
@pytest.mark.parametrize(
    ("command", "data", "options"),
    [
        ("fit", SEEN, {"holdout": 0.1}),  # the four held-out rows alone would show nothing
        ("fit", SEEN + NEW, {"holdout": 0.3}),
        ("fit", NEW, {"eval": SEEN}),
        ("fit", {"train": NEW, "validation": SEEN}, {}),
        ("review", SEEN + NEW, {}),
        ("review", SEEN, {"shots": 3}),
    ],
)
def test_rows_that_an_earlier_model_saw_are_not_scored(command, data, options, role, model, encoder, tmp_path):
    given = {"model": encoder, "teacher": model, "unlabelled": POOL} if role == "teacher" else {"model": model}
    with pytest.raises(AdaptError, match=f"that the {role} was trained on"):
        getattr(adapt_hf, command)(data, tmp_path / "out", **options, **given)
    assert not list(tmp_path.glob("out/*"))


@pytest.mark.parametrize(("data", "options"), [(SEEN, {}), (NEW, {"eval": SEEN})])
def test_nor_do_they_judge_methods(data, options, model, tmp_path):
    with pytest.raises(AdaptError, match="that the starting model was trained on"):
        adapt_hf.compare(data, tmp_path, model=model, methods="auto", **options)


def test_a_model_goes_on_with_the_share_that_it_held_out_and_no_other(encoder, tmp_path):
    options = {"holdout": 0.25, "max_steps": 1, "calibrate": False}
    adapt_hf.fit(SEEN, tmp_path, model=encoder, **options)
    record = adapt_hf.fit(SEEN, model=tmp_path, **options).record
    assert (record.scored_on, len(record.traces)) == ("a held-out share of the data", 1)
    with pytest.raises(AdaptError, match="trained on"):
        adapt_hf.fit(SEEN, model=tmp_path, seed=1, **options)


def test_a_student_is_not_scored_on_its_teachers_rows(model, encoder):
    student = adapt_hf.fit(NEW, model=encoder, teacher=model, unlabelled=POOL, eval=TEST, max_steps=1, calibrate=False)
    assert student.metrics["rows"] == len(TEST)
    with pytest.raises(AdaptError, match="the very rows"):
        student.evaluate(SEEN)


def test_seen_rows_give_no_calibration_and_no_estimate(model):
    with pytest.raises(AdaptError, match="cannot calibrate"):
        adapt_hf.fit(SEEN + NEW, model=model, calibrate=True)
    assert adapt_hf.fit(NEW, model=model, calibrate=True, max_steps=1).estimate
    as_encoder = adapt_hf.fit([row | {"label": [row["label"]]} for row in SEEN], model=model, max_steps=1)
    assert (as_encoder.estimate, as_encoder.record.settings["calibrate"]) == ({}, False)


def test_a_model_without_a_trace_is_not_vouched_for(model, tmp_path):
    path = shutil.copytree(model, tmp_path / "old") / "config.json"
    config = json.loads(path.read_text())
    del config["adapt_hf"]["traces"]
    path.write_text(json.dumps(config))
    run = adapt_hf.fit(SEEN, model=path.parent, holdout=0.25, max_steps=1)
    assert "may have been trained on" in run.record.scored_on


def test_training_rows_are_left_out_of_the_scores_with_their_count(cli, encoder, tmp_path):  # noqa: F811
    shouted = [row | {"text": row["text"].upper()} for row in SEEN[:30]]
    train, mixed = write_csv(tmp_path / "train.csv", SEEN), write_csv(tmp_path / "mixed.csv", shouted + TEST)
    flags = ["--model", encoder, "--max_steps", 1, "--no-calibrate", "--output", model := tmp_path / "model"]
    refused = cli("train", train, "--eval", train, *flags)
    assert (refused.status, "none can be scored" in refused.err) == (2, True)
    done = cli("train", train, "--eval", mixed, *flags)
    assert "less 30 rows" in done.out and "less 30 rows" in (model / "README.md").read_text(encoding="utf-8")
    refused = cli("evaluate", model, mixed)
    assert (refused.status, refused.out, "--without" in refused.err) == (2, "", True)
    scores, recorded = json.loads(cli("evaluate", model, mixed, "--without", train, "--json").out), adapt_hf.load(model)
    assert (scores["rows"], scores["accuracy"]) == (len(TEST), recorded.record.scores["accuracy"])
    assert json.loads(cli("evaluate", model, mixed, "--allow-seen", "--json").out)["rows"] == 48
    assert "with 30 rows" in cli("train", train, "--eval", mixed, "--allow-seen", "--overwrite", *flags).out


def test_they_are_left_out_of_a_comparison_too(encoder, tmp_path):
    options = {"model": encoder, "methods": "probe", "seeds": 1}
    page = adapt_hf.compare(SEEN, tmp_path, eval=SEEN[:5] + TEST, **options).report.read_text(encoding="utf-8")
    assert "less 5 rows shared with the training data (18 rows)" in page
