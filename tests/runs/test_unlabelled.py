"""Unlabelled rows, teachers, and classes that have only a name."""

import json
import signal
from collections import Counter
from dataclasses import replace
from statistics import fmean

import numpy as np
import pytest
from scipy.special import logit

from adapt_hf import AdaptError, compare, fit, load
from adapt_hf.data.splits import read_splits
from adapt_hf.options import DataOptions
from adapt_hf.recipes import distillation as student
from adapt_hf.recipes.distillation import SELF_TAUGHT
from adapt_hf.runs.calibrating import calibration
from adapt_hf.runs.calibrating.logits import logits_and_distances, rescale
from adapt_hf.runs.fitting import distillation
from adapt_hf.runs.fitting.teacher import PseudoLabel, Teacher, most_confident, pseudo_label_of
from adapt_hf.runs.teaching.teachers import respelled
from tests import tiny
from tests.release.test_stored_runs import stopped
from tests.runs.conftest import write_csv
from tests.runs.test_resuming import assert_same_weights
from tests.speech import sounds
from tests.tagging import sentences

DESCRIBED = {name: " ".join(words) for name, words in tiny.TOPICS.items()}
TEST = tiny.rows(60, seed=9)


def blank(rows):
    return [{name: value for name, value in row.items() if name not in ("label", "tags")} for row in rows]


POOL = blank(tiny.rows(60, seed=1))


@pytest.fixture(scope="module")
def quick(encoder):
    return {"model": encoder, "max_steps": 4, "use_cpu": True}


@pytest.fixture
def lessons(monkeypatch):
    """The rows of each training but calibration's, with all their words."""
    monkeypatch.setattr(student, "SELF_TAUGHT", SELF_TAUGHT._replace(word_dropout=0))
    seen, stock = [], distillation.train
    monkeypatch.setattr(distillation, "train", lambda plan, rows, *more: seen.append(rows) or stock(plan, rows, *more))
    return seen


def relabelled(label):
    return lambda *given, **named: [row | {"label": label(row["label"])} for row in tiny.rows(*given, **named)]


KINDS = {
    "pairs": lambda count, seed: tiny.rows(count, seed, pairs=True),
    "several labels": relabelled(lambda name: [name, "urgent"] if name == "login" else [name]),
    "numbers": relabelled(lambda name: len(name) + 0.5),
    "entities": sentences.rows,
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_task_learns_from_the_pool(kind, quick, lessons):
    rows, pool = KINDS[kind](12, 0), blank(KINDS[kind](40, 1))
    run = fit(rows, unlabelled=pool, calibrate=None, **quick)
    assert len(lessons[0]) == run.record.rows == 12
    assert len(lessons[1]) - 4 * 12 >= 0.7 * run.record.settings["unlabelled_rows"] > 20
    assert len(run.predict(pool[:2])) == 2


def test_clips_are_a_pool_only_for_a_named_teacher(tmp_path, lessons, caplog):
    sounds.write_classes(tmp_path / "labelled")
    for number in range(6):
        sounds.write(tmp_path / "pool" / f"{number}.wav", sounds.tone(300 + 200 * number, seed=50 + number))
    encoder = sounds.save_encoder(tmp_path / "encoder", "whisper")
    options = {"unlabelled": tmp_path / "pool", "model": encoder, "max_steps": 2, "use_cpu": True, "calibrate": False}
    run = fit(tmp_path / "labelled", tmp_path / "alone", **options)
    assert len(lessons) == 1 and "unlabelled_rows" not in run.record.settings and "is not used" in caplog.text
    run = fit(tmp_path / "labelled", teacher=tmp_path / "alone", **options)
    assert run.record.model_labelled_rows == 6 and len(lessons[2]) == 4 * len(lessons[0]) + 6


def test_a_pool_of_fewer_rows_than_are_labelled_is_not_used(quick, lessons, caplog):
    fit(tiny.rows(12), unlabelled=POOL[:8], calibrate=False, **quick)
    assert len(lessons) == 1 and "fewer rows than are labelled" in caplog.text


def test_one_file_may_hold_both_and_scored_rows_stay_out(cli, encoder, tmp_path, lessons):
    labelled, scored = tiny.rows(12), tiny.rows(9, seed=5)
    sheet = write_csv(tmp_path / "all.csv", labelled + [row | {"label": ""} for row in POOL + scored])
    flags = ["--eval", write_csv(tmp_path / "test.csv", scored), "--model", encoder, "--max_steps", 2]
    done = cli("train", sheet, "--unlabeled", sheet, "--output", tmp_path / "model", *flags)
    assert done.status == 0 and "12 rows and 60 unlabelled rows" in done.out
    assert "left out 21 rows already labelled, or kept for scoring" in done.err
    assert not any(row["text"] in text for row in scored for text in lessons[1].texts)
    assert not list((tmp_path / "model").glob(".*"))
    assert "60 unlabelled" in (tmp_path / "model/README.md").read_text()


def test_a_trained_teacher_gives_the_pool_its_labels(trained, quick, lessons):
    fit(labels=[name.upper() for name in tiny.TOPICS], unlabelled=POOL, teacher=trained, **quick)
    (lesson,) = lessons
    taught = [row for row in lesson.rows if row["text"] not in tiny.TOPICS]
    answers = load(trained).predict([row["text"] for row in taught])
    assert len(taught) >= 54 and [row["label"] for row in taught] == [one["label"].upper() for one in answers]


def test_a_named_teacher_is_copied_for_two_epochs_from_whole_texts(trained, encoder, lessons):
    pool = blank(tiny.rows(400, seed=1))
    run = fit(labels=DESCRIBED, unlabelled=pool, teacher=trained, model=encoder, use_cpu=True)
    assert set(lessons[0].texts) - set(DESCRIBED.values()) <= {row["text"] for row in pool}
    assert run.trainer.state.epoch == pytest.approx(2, abs=0.15)


def test_familiarity_is_measured_on_rows_that_the_student_did_not_see(quick, lessons):
    pool = list({row["text"]: row for row in blank(tiny.rows(260, seed=1))}.values())
    run = fit(labels=DESCRIBED, unlabelled=pool, **quick)
    assert 0.63 * len(pool) <= len(set(lessons[1].texts)) - 3 < 0.66 * len(pool)
    assert 0.3 < fmean(one["familiarity"] for one in run.predict(TEST)) < 0.7


def test_an_encoder_as_teacher_is_trained_and_the_student_keeps_its_own(quick, tmp_path, lessons):
    wide = tiny.save_encoder(tmp_path, hidden_size=32)
    run = fit(tiny.rows(12), unlabelled=POOL, teacher=wide, **quick)
    assert len(lessons) == 3 and run.model.config.encoder_config.hidden_size == 16
    assert str(tmp_path) not in json.dumps(run.model.config.adapt_hf)


def test_calibration_and_the_estimate_rest_on_real_labels(quick):
    estimate = fit(tiny.rows(12), unlabelled=POOL, **quick).estimate
    assert estimate["rows"] + estimate["trained_on"] == 12


@pytest.mark.parametrize("pairs", [False, True])
def test_a_student_is_as_sure_as_the_calibrated_model_of_the_labelled_rows(pairs, quick):
    pool = blank(tiny.rows(260, seed=1, pairs=pairs))
    runs = (fit(tiny.rows(12, pairs=pairs), unlabelled=given, calibrate=True, **quick) for given in (None, pool))
    alone, taught = (fmean(one["score"] for one in run.predict(pool)) for run in runs)
    assert taught == pytest.approx(alone, abs=0.04)


def test_a_multi_label_student_gives_each_label_as_often_as_its_teacher(quick):
    rows, pool = KINDS["several labels"](24, 0), list({row["text"]: row for row in POOL}.values())
    pool = [row for row in pool if row["text"] not in {one["text"] for one in rows}]
    teacher, taught = (
        Counter(name for one in fit(rows, unlabelled=given, **quick).predict(pool) for name in one["labels"])
        for given in (None, pool)
    )
    assert len(teacher) == 4 and max(teacher.values()) < len(pool)
    assert taught == teacher


def test_a_multi_label_student_is_as_sure_as_the_run_on_real_labels(quick, monkeypatch):
    found, stock = [], calibration.any_labels
    monkeypatch.setattr(calibration, "any_labels", lambda logits, *more: found.append(logits) or stock(logits, *more))
    rows = KINDS["several labels"](24, 0)
    pool = sorted({row["text"] for row in POOL} - {row["text"] for row in rows})
    own = logit([list(one["scores"].values()) for one in fit(rows, unlabelled=pool, **quick).predict(pool)])
    assert own.mean(0) == pytest.approx(found[-1].mean(0), abs=1e-3)
    assert own.var(0).sum() == pytest.approx(found[-1].var(0).sum(), rel=1e-3)


@pytest.mark.parametrize(("kind", "warm"), [("several labels", True), ("pairs", False)])
def test_only_a_multi_label_student_starts_from_its_teacher(kind, warm, quick, monkeypatch):
    runs, stock = [], distillation.train

    def still_student(plan, *more):
        rates = dict.fromkeys(["learning_rate", "head_learning_rate"], 0.0) if runs else {}
        runs.append(stock(replace(plan, training={**plan.training, **rates}), *more))
        return runs[-1]

    monkeypatch.setattr(distillation, "train", still_student)
    fit(KINDS[kind](12, 0), unlabelled=blank(KINDS[kind](40, 1)), method="adapt-vib", **quick)
    teacher, taught = (run.model.base_model.encoder.layer[-1].output.dense.weight for run in runs)
    assert teacher.equal(taught) == warm


def test_a_multi_label_student_resumes_from_a_stored_teacher(quick, tmp_path):
    def run(folder="stopped", **more):
        rows = KINDS["several labels"](12, 0)
        return fit(rows, tmp_path / folder, unlabelled=POOL, **quick, **more).model.config.label_thresholds

    stopped(run, lambda args, state: state.global_step == 2 and args.output_dir.endswith("stopped"))
    assert run(resume=True) == pytest.approx(run("unbroken"))
    assert_same_weights(tmp_path / "stopped", tmp_path / "unbroken")


def test_a_student_that_leans_to_one_class_gives_each_as_often_as_its_teacher(quick, monkeypatch):
    stock, options = distillation.train, quick | {"max_steps": 30, "calibrate": False}

    def leaning(plan, rows, *more):
        run = stock(plan, rows, *more)
        if len(rows) > 12:
            logits = logits_and_distances(run, rows).logits
            rescale(run, 1.0, np.array([np.ptp(logits, axis=1).max(), 0, 0]))
            assert len({one["label"] for one in run.predict(POOL)}) == 1
        return run

    theirs = Counter(one["label"] for one in fit(tiny.rows(12), **options).predict(POOL))
    monkeypatch.setattr(distillation, "train", leaning)
    ours = Counter(one["label"] for one in fit(tiny.rows(12), unlabelled=POOL, **options).predict(POOL))
    assert len(theirs) == 3 and (theirs - ours).total() <= 0.1 * len(POOL)


@pytest.fixture(scope="module")
def unbroken(quick, tmp_path_factory):
    fit(tiny.rows(12), folder := tmp_path_factory.mktemp("unbroken"), unlabelled=POOL, **quick)
    return folder


@pytest.mark.parametrize("stage", ["teacher", "labelling", "student"])
def test_a_stop_in_any_stage_resumes_to_the_same_model(stage, quick, unbroken, tmp_path, monkeypatch, lessons):
    def run(pool=POOL, **more):
        return fit(tiny.rows(12), tmp_path, unlabelled=pool, **quick, **more)

    monkeypatch.setattr(student, "SELF_TAUGHT", SELF_TAUGHT)
    if stage == "labelling":
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt, match="teacher saved"):
            patch.setattr(Teacher, "answer", lambda *_: signal.raise_signal(signal.SIGINT))
            run()
    else:
        folder = tmp_path / ".teacher" if stage == "teacher" else tmp_path
        stopped(run, lambda args, state: state.global_step == 2 and args.output_dir == str(folder))
    with pytest.raises(AdaptError, match="unfinished run"):
        run()
    with pytest.raises(AdaptError, match="Cannot resume"):
        run(POOL[1:], resume=True)
    lessons.clear()
    run(resume=True)
    assert len(lessons) == 1 + (stage == "teacher")
    assert_same_weights(tmp_path, unbroken)


def test_names_alone_make_a_model_that_says_it_is_not_calibrated(cli, encoder, tmp_path):
    names = write_csv(tmp_path / "labels.csv", [{"label": a, "description": b} for a, b in DESCRIBED.items()])
    done = cli("train", "--labels", names, "--output", tmp_path / "model", "--model", encoder, "--max_steps", 4)
    assert done.status == 0 and "not calibrated" in done.err and "the labels' names" in done.out
    assert "not calibrated" in (tmp_path / "model/README.md").read_text()
    answers = load(tmp_path / "model").predict(list(DESCRIBED.values()))
    assert [one["label"] for one in answers] == list(DESCRIBED)
    predict = ("predict", tmp_path / "model", "--text", "my parcel")
    assert "Give --min-score instead" in cli(*predict, "--abstain").err
    assert cli(*predict, "--min-score", 0.5).status == 0


def test_a_listed_class_without_rows_is_predicted(quick, caplog):
    run = fit([row for row in tiny.rows(24) if row["label"] != "login"], labels=DESCRIBED, **quick)
    assert "no row for 'login'" in caplog.text
    assert run.predict(["password account locked"])[0]["label"] == "login"


@pytest.mark.parametrize(
    ("data", "options", "said"),
    [
        (None, {}, "Give labelled DATA"),
        (None, {"labels": "0,1"}, "description"),
        (None, {"labels": "yes,no", "holdout": 0.2}, "no use for holdout"),
        (tiny.rows(), {"teacher": "any"}, "Give some with --unlabelled"),
        (tiny.rows(), {"unlabelled": tiny.rows()}, "no unlabelled row left"),
        (tiny.rows(), {"unlabelled": POOL, "unlabeled": POOL}, "one option"),
        (sentences.rows(), {"labels": "BILL,POST"}, "single texts"),
    ],
)
def test_what_cannot_work_is_refused(data, options, said, quick):
    with pytest.raises(AdaptError, match=said):
        fit(data, **options, **quick)


def test_a_teacher_that_lacks_a_label_is_refused(trained, quick):
    with pytest.raises(AdaptError, match="lacks 'other'"):
        fit([*tiny.rows(), {"text": "help", "label": "other"}], unlabelled=POOL, teacher=trained, **quick)


def test_compare_refuses_a_pool(tmp_path):
    with pytest.raises(AdaptError, match="labelled rows alone"):
        compare(tiny.rows(), tmp_path, unlabelled=POOL)


def test_the_student_misses_a_quarter_of_the_words_of_texts_and_none_of_pairs():
    texts, pairs = (read_splits(tiny.rows(300, pairs=pairs), DataOptions()).train for pairs in (False, True))
    thin = distillation.word_dropout(texts, SELF_TAUGHT.word_dropout, 0)
    assert len(" ".join(thin.texts).split()) / len(" ".join(texts.texts).split()) == pytest.approx(0.75, abs=0.03)
    assert all(thin.texts) and thin.column("label") == texts.column("label")
    assert distillation.word_dropout(pairs, SELF_TAUGHT.word_dropout, 0).rows == pairs.rows


def test_a_rare_class_keeps_its_share_however_unsure_the_teacher_is_of_it():
    guesses = [PseudoLabel({}, "common", 1 + index) for index in range(90)] + [
        PseudoLabel({}, "rare", i / 10) for i in range(10)
    ]
    assert most_confident([*guesses, None], SELF_TAUGHT.kept_share) == [*range(27, 90), *range(93, 100)]


def test_entities_become_tags_of_the_same_words():
    found = [
        {"label": "per", "start": 0, "end": 7, "score": 0.9},
        {"label": "PER", "start": 8, "end": 10, "score": 0.8},
    ]
    found.append({"label": "DATE", "start": 11, "end": 16, "score": 0.1})
    guess = pseudo_label_of({"tokens": ["Ann", "Lee", "Bo", "today"]}, respelled({"entities": found}, {"per": "PER"}))
    assert guess == ({"tags": ["B-PER", "I-PER", "B-PER", "O"]}, "PER", 0.8)
