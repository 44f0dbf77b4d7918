import gzip
import json
from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
from transformers import TrainerControl

import adapt_hf
from adapt_hf import AdaptError
from adapt_hf.data.examples import Examples
from benchmarks.runner import saved_runs
from benchmarks.texts import running, speed
from benchmarks.texts.__main__ import main
from benchmarks.texts.peers import only_embeddings_of
from benchmarks.texts.suites import SETS, Set, Suite
from benchmarks.texts.tables import score_table
from tests import tiny


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    for split, seed in (("train", 0), ("test", 1)):
        sets = {
            "trec": tiny.rows(900, seed),
            "sst2": tiny.rows(30, seed),
            "go_emotions": [{"text": row["text"], "labels": [row["label"], "other"]} for row in tiny.rows(24, seed)],
            "banking77": [{"text": f"<{split} topic{i % 12} {i}>", "label": f"c{i % 12}"} for i in range(480)],
        }
        for name, rows in sets.items():
            (root / name).mkdir(exist_ok=True)
            (root / name / f"{split}.jsonl.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, rows)).encode()))
    return root


def test_every_cell_of_a_table_has_the_same_seeds():
    scores = {
        ("a", "ours"): [0.6, 0.8, 0.0],
        ("a", "theirs"): [0.5, 0.5],
        ("b", "ours"): [0.9, 0.9],
        ("b", "theirs"): [0.1],
    }
    results = {(*key, seed): {"accuracy": one} for key, own in scores.items() for seed, one in enumerate(own)}
    assert score_table(results, Suite(["a", "b"], ["ours", "theirs"], seeds=2), "accuracy").splitlines()[2:] == [
        "| `ours` | 70.0 ± 14.1 | 90.0 ± 0.0 | 80.0 |",
        "| `theirs` | 50.0 ± 0.0 | not run |  |",
    ]


def test_a_class_that_training_lacks_counts_against_the_score():
    def accuracy(labels, answer):
        return running.scores([answer] * 2, Examples("", [{"label": one} for one in labels], [], [], ["a", "b"]))[
            "accuracy"
        ]

    assert accuracy(["a", "b"], {"a": 1.0}) == 0.5
    assert accuracy([["a"], ["a", "b"]], {"a": 0.9}) == pytest.approx(0.8)  # micro F1


def test_tuning_scores_on_training_rows_that_were_not_drawn(data):
    train, rows = Set("trec", 16, tuning=True).draw(data, 1)
    assert train == Set("trec", 16).draw(data, 1)[0]
    assert len(rows) == 500
    assert set(rows.texts) <= {row["text"] for row in tiny.rows(900)} - set(train.texts)


def test_tuning_has_its_own_results_and_spares_two_sets(tmp_path, capsys):
    (tuned := tmp_path / "tuned.jsonl").write_text('{"tuning": true}\n')
    for command, cure in (
        (["--tuning"], "another --results"),
        (["--results", str(tuned)], "another --results"),
        (["--tuning", "--results", str(tuned), "--sets", "subj-16"], "kept out of all tuning"),
    ):
        with pytest.raises(SystemExit):
            main(command)
        assert cure in capsys.readouterr().err
    with pytest.raises(AdaptError, match="kept out of all tuning"):
        replace(SETS["hwu64-5"], tuning=True)


def test_the_needles_are_the_same_messages_among_600_words(data):
    hidden, alone = (SETS[name].draw(data, 1) for name in ("needle", "needle-alone"))
    assert [len(part) for part in hidden] == [250, 200]
    assert hidden[1] == SETS["needle"].draw(data, 2)[1]
    for long, short in zip(hidden, alone, strict=True):
        assert long.column("label") == short.column("label")
        assert len(set(long.column("label"))) == 10
        around = [text.split(message) for text, message in zip(long.texts, short.texts, strict=True)]
        assert {len(before.split() + after.split()) for before, after in around} == {600}
        places = [len(before.split()) for before, _ in around]
        assert min(places) < 60 and max(places) > 540


def test_the_baselines(data, tmp_path):
    def accuracy(setting):
        return running.measure(data, tmp_path, running.key_of("trec-200", setting, 0, False))["accuracy"]

    assert (accuracy("commonest"), accuracy("tfidf")) == (0.3333, 1)


def test_the_timed_run_is_also_the_first_seed_of_balanced(data, encoder, tmp_path, monkeypatch, capsys):
    fit, calls, path = adapt_hf.fit, [], tmp_path / "results.jsonl"

    def tiny_fit(rows, disable_tqdm, **options):
        calls.append(options)
        return fit(rows, model=encoder, max_steps=2, disable_tqdm=True)

    monkeypatch.setattr(adapt_hf, "fit", tiny_fit)
    monkeypatch.setattr(running, "setfit_seconds", lambda *args: 1234.0)
    chosen = ["--sets", "go_emotions-200", "--settings", "speed-usual", "balanced", "--seeds", "2"]
    assert main([str(data), "--results", str(path), *chosen]) == 0
    assert calls == [{"seed": 0, "bf16": False}, {"seed": 1, "preset": "balanced"}]
    first, timing, second = saved_runs(path)
    assert [(run["setting"], run["seed"]) for run in (first, second)] == [("balanced", 0), ("balanced", 1)]
    assert timing["fit_seconds"] == first["seconds"] > 0
    assert "| 1234 | 1234 |" in capsys.readouterr().out


def test_setfits_time_is_extrapolated_by_padded_tokens(monkeypatch):
    class Batches(list):
        def set_epoch(self, epoch):
            assert epoch == 0

    clock, control, stops = speed.StepClock(warm=1, steps=2), TrainerControl(), []
    for now in (100, 103, 108):
        monkeypatch.setattr(speed, "time", SimpleNamespace(process_time=lambda now=now: now))
        clock.on_step_end(None, None, control)
        stops.append(control.should_training_stop)
    pairs = [{"a_input_ids": torch.ones(2, length), "label": torch.ones(2)} for length in (9, 3, 5, 1, 2)]
    clock.on_train_end(train_dataloader=Batches(pairs))
    assert stops == [False, False, True]
    assert clock.whole_run() == 20


def test_sparing_adam_the_unused_tokens_trains_the_same_embeddings():
    def trained(spare):
        torch.manual_seed(0)
        table, ids = torch.nn.Embedding(20, 4), torch.tensor([[17, 3, 3], [9, 17, 0]])
        with only_embeddings_of(ids, table) if spare else nullcontext():
            optimizer = torch.optim.Adam(table.parameters(), 0.1)
            assert sum(weight.numel() for weight in table.parameters()) == (16 if spare else 80)
            for row in (0, 1, 0):
                optimizer.zero_grad()
                table(ids[row]).cumsum(0).square().sum().backward()
                optimizer.step()
        return table(torch.arange(20))

    torch.testing.assert_close(trained(True), trained(False))
