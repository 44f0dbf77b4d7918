import json
from dataclasses import replace

import pytest

from adapt_hf.recipes.request import Request
from benchmarks.papers.__main__ import main
from benchmarks.papers.jobs import INSPECT, all_jobs, job_of
from benchmarks.papers.page import MARKER, claim_rows, results_text
from benchmarks.papers.presets import ADAPTED, TABLES
from benchmarks.papers.sets import PAPER, REDUCED, SETS
from benchmarks.runner import RESULTS, saved_runs
from tests import tiny


@pytest.mark.parametrize(("scale", "sets"), [("reduced", REDUCED), ("paper", PAPER)])
def test_every_preset_is_a_method_with_its_own_options_and_runs_once(scale, sets):
    jobs = all_jobs(scale, seeds=1)
    assert len({job.arm for job in jobs}) == len(jobs)
    assert {job.set for job in jobs} <= sets.keys()
    for job in (job for job in jobs if job.method != INSPECT):
        given = {name: value for name, value in job.options.items() if name != ADAPTED}
        options = {name: value for name, value in given.items() if name not in ("freeze", "max_length")}
        request = Request.of({**given, "method": job.method})
        assert request.training | request.head == request.method.mixup.settings | options


def test_each_printed_figure_has_a_column():
    for table in TABLES.values():
        assert {len(figures) for figures in table.sets.values()} == {len(table.columns)}, table.title


def saved(table, **by_label):
    return {job_of(table, "trec-500", label).arm: dict(enumerate(runs)) for label, runs in by_label.items()}


@pytest.mark.parametrize(
    ("ours", "verdict"),
    [
        ((700, 710, 720), "reproduced"),
        ((508, 508, 508), "smaller than the paper's"),
        ((500, 501, 499), "excludes the paper's gap"),
        ((540, 460, 500), "within noise"),
        ((300, 310, 320), "not reproduced"),
    ],
)
def test_verdicts_come_from_the_saved_scores(ours, verdict):
    def runs(*scores):
        return [{"tallies": {"earned": [1] * score + [0] * (1000 - score)}} for score in scores]

    table = TABLES["ciaug"]
    (row,) = claim_rows(table, "trec-500", saved(table, ciaug=runs(*ours), tmix=runs(500, 500, 500)))
    assert row[1:3] == ["ciaug against tmix", f"{sum(ours) / 30:.1f} against 50.0"]
    assert (row[4], row[-1]) == ("+1.6", verdict)


@pytest.mark.parametrize(
    ("epoch", "shown", "verdict"),
    [(1, "16.7", "reproduced"), (3, "50.0", "smaller than the paper's"), (9, "150.0", "not reproduced")],
)
def test_a_third_of_the_epochs_reproduces_the_claim(epoch, shown, verdict):
    def runs(epoch):
        return [{"curve": [[0, at, 0.8 if at >= epoch else 0.1] for at in range(11)]}] * 3

    table = TABLES["ciaug-convergence"]
    (row,) = claim_rows(table, "trec-500", saved(table, ciaug=runs(epoch), tmix=runs(6)))
    assert (row[2], row[-1]) == (f"{shown} against 100.0", verdict)


def verdicts(text):
    """The overview's verdicts at the papers' scale and at the reduced one, by result."""
    rows = [line.strip("| ").split(" | ") for line in text.split("\n\n")[1].splitlines()[2:]]
    return {title: own for title, *own in rows}


def test_a_claim_needs_two_seeds_that_both_sides_have():
    table, nothing = TABLES["ciaug"], verdicts(results_text({}))
    assert len(nothing) == len(TABLES) + 1
    assert all(own == ["not run", "not run"] for own in nothing.values())

    def with_seeds(ours, theirs):
        runs = {}
        for label, seeds, right in (("ciaug", ours, 90), ("finetune", theirs, 10)):
            run = {"tallies": {"earned": [1] * right + [0] * (100 - right)}, "settings": {"max_steps": 1}}
            run |= {"encoder": "tiny", "training_rows": 1, "device": "CPU", "workers": 1, "perturbed": run["tallies"]}
            runs[job_of(table, "trec-500", label).arm] = dict.fromkeys(seeds, run)
        return verdicts(results_text(runs))

    assert with_seeds([0], [0]) == with_seeds([0, 1], [1, 2]) == nothing
    decided = {one.title: ["not run", "1 reproduced"] for one in (table, TABLES["ciaug-robustness"])}
    assert with_seeds([0, 1], [0, 1, 2]) == nothing | decided


def test_the_page_shows_the_saved_runs(tmp_path):
    page = (RESULTS.parent / "papers/README.md").read_text(encoding="utf-8")
    (copy := tmp_path / "README.md").write_text(f"{page.partition(MARKER)[0]}{MARKER}\nOutdated.", encoding="utf-8")
    assert main(["--page", str(copy)]) == 0
    assert copy.read_text(encoding="utf-8") == page
    assert (tmp_path / "figures.png").read_bytes().startswith(b"\x89PNG")


def test_runs_are_saved_resumed_and_tabled(encoder, tmp_path, capsys, monkeypatch):
    jobs = [job for job in all_jobs("reduced", seeds=2) if job.method in ("ciaug", "tmix", "ssmix")]
    jobs = [job for job in jobs if job.set in ("trec-500", "xnli-en-de-small")]
    monkeypatch.setattr("benchmarks.papers.running.wordnet", lambda: None)
    monkeypatch.setattr("benchmarks.papers.running.swap_synonyms", lambda rows: (rows, 0))
    monkeypatch.setitem(SETS, "trec-500", replace(SETS["trec-500"], rows=20))
    monkeypatch.setattr("benchmarks.papers.__main__.all_jobs", lambda scale, seeds: [j for j in jobs if j.seed < seeds])
    (tmp_path / "trec").mkdir()
    for split, seed in (("train", 0), ("test", 1)):
        (tmp_path / "trec" / f"{split}.jsonl").write_text("\n".join(map(json.dumps, tiny.rows(24, seed))))
    path = tmp_path / "results.jsonl"
    command = ["--results", str(path), "--model", encoder]
    assert main([str(tmp_path), *command, "--max-steps", "2", "--seeds", "1"]) == 0
    first = saved_runs(path)
    assert "has no xnli/en/validation" in capsys.readouterr().err
    assert main([str(tmp_path), *command, "--max-steps", "2", "--seeds", "2"]) == 0
    assert saved_runs(path)[:2] == first
    assert [run["seed"] for run in saved_runs(path)] == [0, 0, 1, 1]
    # Score, epochs and score on swapped text.
    assert capsys.readouterr().out.count("| TREC coarse, 500 rows (reduced) |") == 3
    assert main([*command, "--seeds", "2"]) == 0
    assert "No runs are saved." in capsys.readouterr().out
