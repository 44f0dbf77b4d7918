import json
import multiprocessing
import os
from functools import partial

import pytest

from benchmarks.runner import Job, run_missing, saved_runs, take_gpu, visible_gpus


def job(seed, figures):
    return Job({"set": "a", "seed": seed}, partial(json.loads, figures))


def test_a_saved_run_is_not_made_again_nor_a_job_twice(tmp_path):
    path = tmp_path / "results.jsonl"
    assert run_missing([job(0, '{"score": 1}')], path) == 0
    assert run_missing([job(0, "would fail"), job(1, '{"score": 2}'), job(1, '{"score": 2}')], path) == 0
    assert saved_runs(path) == [{"set": "a", "seed": 0, "score": 1}, {"set": "a", "seed": 1, "score": 2}]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_failure_is_reported_leaves_the_rest_and_is_tried_again(workers, tmp_path, capfd, monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    path = tmp_path / "results.jsonl"
    assert run_missing([job(0, "{}"), job(1, "broken"), job(2, "{}")], path, workers) == 1
    assert sorted(run["seed"] for run in saved_runs(path)) == [0, 2]
    said = capfd.readouterr().err
    assert "FAILED {'set': 'a', 'seed': 1}" in said
    assert "JSONDecodeError" in said
    assert run_missing([job(seed, "{}") for seed in range(3)], path) == 0
    assert [run["seed"] for run in saved_runs(path)][2:] == [1]


def test_an_interrupt_stops_all_and_keeps_the_finished_runs(tmp_path):
    def interrupted():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_missing([job(0, "{}"), Job({"seed": 1}, interrupted), job(2, "{}")], path := tmp_path / "results.jsonl")
    assert saved_runs(path) == [{"set": "a", "seed": 0}]


def test_no_run_starts_after_the_time_is_up(tmp_path):
    assert run_missing([job(0, "{}")], path := tmp_path / "results.jsonl", seconds=0) == 0
    assert saved_runs(path) == []


def test_workers_take_the_visible_gpus_in_turn(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    gpus, started, taken = visible_gpus(), multiprocessing.Value("i", 0), []
    for _ in range(3):
        take_gpu(gpus, started)
        taken.append(os.environ["CUDA_VISIBLE_DEVICES"])
    assert taken == ["3", "5", "3"]
