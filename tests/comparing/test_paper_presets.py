import json

import pytest
from adapt_hf.recipes.arguments import Options

from adapt_hf import AdaptError
from adapt_hf.recipes.methods import parse_method
from benchmarks.papers import running
from benchmarks.papers.jobs import INSPECT, all_jobs, job_of
from benchmarks.papers.page import claim_rows, results_text
from benchmarks.papers.presets import TABLES
from benchmarks.papers.running import Setup, load, run_missing
from benchmarks.papers.sets import PAPER, REDUCED
from tests import tiny


@pytest.mark.parametrize(("scale", "sets"), [("reduced", REDUCED), ("paper", PAPER)])
def test_every_preset_is_a_method_with_its_own_options_and_runs_once(scale, sets):
    jobs = all_jobs(scale, seeds=1)
    assert len({job.arm for job in jobs}) == len(jobs)
    assert {job.set for job in jobs} <= sets.keys()
    for job in (job for job in jobs if job.method != INSPECT):
        options = {name: value for name, value in job.options.items() if name not in ("freeze", "max_length")}
        sorted_options = Options.sort(options, parse_method(job.method))
        assert sorted_options.training | sorted_options.head == options


def test_each_printed_figure_has_a_column():
    for table in TABLES.values():
        assert {len(figures) for figures in table.sets.values()} == {len(table.columns)}, table.title


def saved(table, **by_label):
    return {
        job_of(table, "trec-small", label.replace("_", "-")).arm: {str(seed): run for seed, run in enumerate(runs)}
        for label, runs in by_label.items()
    }


def test_verdicts_come_from_the_saved_scores():
    def runs(*scores):
        return [{"tallies": {"earned": [1] * score + [0] * (100 - score)}} for score in scores]

    table = TABLES["ciaug"]
    found = saved(
        table, ciaug=runs(70, 71, 72), finetune=runs(40, 41, 42), wordmix=runs(95, 96, 97), sentmix=runs(72, 68)
    )
    rows = list(claim_rows(table, "trec-small", found))
    assert [row[-1] for row in rows] == ["reproduced", "not reproduced", "within noise"]
    assert rows[0][1:3] == ["ciaug against finetune", "71.0 against 41.0"]


def test_fewer_epochs_reproduce_the_claim():
    def runs(epoch):
        return [{"curve": [[0, at, 0.8 if at >= epoch else 0.1] for at in range(11)]}] * 3

    table = TABLES["ciaug-convergence"]
    rows = list(claim_rows(table, "trec-small", saved(table, ciaug=runs(3), tmix=runs(6), ciaug_nc=runs(2))))
    assert [(row[2], row[-1]) for row in rows] == [
        ("3.0 against 6.0", "reproduced"),
        ("3.0 against 2.0", "not reproduced"),
    ]


def test_without_runs_nothing_is_claimed():
    assert not any(f"{verdict} |" in results_text({}) for verdict in ("reproduced", "within noise"))


def test_runs_are_saved_resumed_and_tabled(encoder, tmp_path, monkeypatch, capsys):
    (tmp_path / "trec").mkdir()
    for split, seed in (("train", 0), ("test", 1)):
        (tmp_path / "trec" / f"{split}.jsonl").write_text("\n".join(map(json.dumps, tiny.rows(24, seed))))
    # In this process: forking a test runner that has threads is not safe.
    monkeypatch.setattr(
        running, "outcomes", lambda setup, jobs, *_: ((job, running.attempt(setup, job)) for job in jobs)
    )
    setup, path = Setup(tmp_path, encoder, max_steps=2), tmp_path / "results.json"
    jobs = [job for job in all_jobs("reduced", seeds=2) if job.method in ("vib", "adapt-vib")]
    assert run_missing(setup, jobs[:1], path) == 0
    first = load(path)["runs"][jobs[0].arm]["0"]
    assert run_missing(setup, jobs, path) == 0
    assert "has no conll2003/train" in capsys.readouterr().err
    runs = load(path)["runs"]
    assert runs[jobs[0].arm]["0"] == first
    assert results_text(runs).count("| TREC coarse, reduced |") == 5  # score, epochs, step time, distance, curvature
    with pytest.raises(AdaptError, match="another --results"):
        run_missing(Setup(tmp_path, encoder), jobs, path)
