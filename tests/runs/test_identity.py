"""A stored run is known by what its models hold, and resumes by the plan that it carries."""

import json
import os
import shutil

import pytest
from huggingface_hub import constants

from adapt_hf import AdaptError, compare, fit, review
from tests import tiny
from tests.release.test_stored_runs import stopped, with_other_defaults
from tests.runs.test_resuming import assert_same_weights

QUICK = {"max_steps": 3, "use_cpu": True, "calibrate": False}
POOL = [{"text": row["text"]} for row in tiny.rows(30, seed=1)]
NEW_ROWS = [row | {"text": f"help {row['text']} today"} for row in tiny.rows(12, seed=4)]


def stop_at(step):
    """In the run itself, and not in that of its teacher or its calibration."""
    return lambda args, state: state.global_step == step and args.output_dir.endswith(("output", "stopped"))


def retrain(folder, encoder, seed):
    fit(tiny.rows(48, seed=7), folder, model=encoder, seed=seed, overwrite=True, method="probe", **QUICK)
    return folder


def stored_run(kind, output, **options):
    """Leaves something in `output`, and returns the call that goes on with it."""
    if kind == "review":
        again = lambda: review(NEW_ROWS, output, folds=2, **QUICK, **options)  # noqa: E731
    elif kind == "compare":
        again = lambda: compare(NEW_ROWS, output, methods="auto", seeds=1, **QUICK, **options)  # noqa: E731
    else:
        again = lambda: fit(NEW_ROWS, output, resume=True, **QUICK, **options)  # noqa: E731
    stopped(again, stop_at(1)) if kind == "checkpoint" else again()
    return again


KINDS = ["checkpoint", "finished", "review", "compare"]


@pytest.mark.parametrize(("kind", "role"), [(kind, "model") for kind in KINDS] + [(k, "teacher") for k in KINDS[:3]])
def test_a_model_that_was_retrained_in_place_is_another_one(kind, role, encoder, tmp_path):
    folder = retrain(tmp_path / "trained", encoder, seed=0)
    options = {"model": folder} if role == "model" else {"model": encoder, "teacher": folder, "unlabelled": POOL}
    again = stored_run(kind, tmp_path / "output", **options)
    shutil.copytree(folder, tmp_path / "first", copy_function=shutil.copyfile)
    retrain(folder, encoder, seed=1)
    with pytest.raises(AdaptError, match="other data or settings" if kind == "finished" else f"contents of {role}"):
        again()
    # A copy has other dates, and a card is no part of the model.
    shutil.rmtree(folder)
    (tmp_path / "first").rename(folder)
    (folder / "README.md").write_text("Mine.")
    again()


def test_a_checkpoint_resumes_with_its_encoder_in_another_place(encoder, tmp_path, caplog):
    stored_run("checkpoint", tmp_path / "output", model=encoder)
    fit(NEW_ROWS, tmp_path / "output", resume=True, model=shutil.copytree(encoder, tmp_path / "moved"), **QUICK)
    assert "Resuming from" in caplog.text


def test_a_run_that_replaces_its_own_starting_model_resumes_and_then_is_finished(encoder, tmp_path, caplog):
    again = stored_run(
        "checkpoint", retrain(output := tmp_path / "output", encoder, seed=0), model=output, overwrite=True
    )
    assert again().trainer.state.global_step == 3 and "Resuming from" in caplog.text
    assert again().trainer is None


def test_a_starting_model_that_was_replaced_by_a_copy_of_the_result_is_another_one(encoder, tmp_path):
    start, output = retrain(tmp_path / "start", encoder, seed=0), tmp_path / "output"
    again = stored_run("finished", output, model=start, overwrite=True)
    shutil.copytree(output, start, dirs_exist_ok=True)
    assert again().trainer is not None


def test_a_new_revision_on_the_hub_is_another_model(encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    (cache := tmp_path / "models--me--encoder" / "refs").mkdir(parents=True)

    def publish(commit):
        shutil.copytree(encoder, cache.parent / "snapshots" / commit)
        (cache / "main").write_text(commit)

    publish("a" * 40)
    again = stored_run("checkpoint", tmp_path / "output", model="me/encoder")
    publish("b" * 40)
    with pytest.raises(AdaptError, match="contents of model me/encoder"):
        again()


@pytest.mark.parametrize("more", [{}, {"unlabelled": POOL}, {"prompt": "help: "}], ids=["plain", "student", "prompt"])
def test_a_checkpoint_reaches_the_unbroken_model_after_the_recipe_has_changed(more, encoder, tmp_path, monkeypatch):
    def run(name, **own):
        return fit(tiny.rows(12), tmp_path / name, model=encoder, use_cpu=True, **more, **own)

    run("unbroken")
    stopped(lambda: run("stopped"), stop_at(2))
    with_other_defaults(monkeypatch)
    record = run("stopped", resume=True).record
    assert_same_weights(tmp_path / "stopped", tmp_path / "unbroken")
    assert record.settings == json.loads((tmp_path / "unbroken/config.json").read_text())["adapt_hf"]["settings"]
    assert run("stopped", resume=True).trainer is None


@pytest.mark.parametrize(
    ("first", "then", "said"),
    [
        ({"learning_rate": 0.5}, {}, "learning_rate was 0.5"),
        ({}, {"method": "adapt-vib"}, "method was auto"),
        ({}, {"name_rows": False}, "name_rows was True"),
    ],
)
def test_other_options_do_not_resume(first, then, said, encoder, tmp_path):
    stored_run("checkpoint", output := tmp_path / "output", model=encoder, **first)
    with pytest.raises(AdaptError, match=said):
        fit(NEW_ROWS, output, resume=True, model=encoder, **QUICK, **then)


def test_no_path_is_published(encoder, tmp_path):
    record = fit(NEW_ROWS, model=encoder, teacher=retrain(tmp_path, encoder, 0), unlabelled=POOL, **QUICK).record
    assert set(record.digests) == {"model_digest", "teacher_digest"} and os.sep not in json.dumps(vars(record))
