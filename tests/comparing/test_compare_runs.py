import itertools
import json
import shutil
from dataclasses import replace

import pytest

import adapt_hf
from adapt_hf import AdaptError
from adapt_hf.comparing import workflow
from adapt_hf.comparing.bootstrap import Tallies
from adapt_hf.comparing.standings import standings_of
from adapt_hf.comparing.trials import Trial
from adapt_hf.scoring.judging import Headline
from tests import tiny
from tests.speech import sounds

ROWS = tiny.rows(60)


def stored(folder):
    return json.loads((folder / "results.json").read_text(encoding="utf-8"))


def runs_in(folder):
    return [(run["method"], run["seed"]) for run in stored(folder)["runs"]]


@pytest.fixture(scope="module")
def compare(encoder):
    def call(output, data=ROWS, **options):
        usual = {"model": encoder, "methods": "finetune,auto", "seeds": 2, "max_steps": 4}
        return adapt_hf.compare(data, output, **usual | options)

    return call


@pytest.fixture(scope="module")
def finished(compare, tmp_path_factory):
    folder = tmp_path_factory.mktemp("comparison")
    compare(folder)
    return folder


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


@pytest.fixture
def fake_training(finished, monkeypatch):
    """Replaces training with a saved run. `faults` holds what to raise for a method and seed."""
    sample = Trial.from_json(stored(finished)["runs"][0])

    def run_trial(plan, splits, method, *more):
        seed = plan.seed
        run_trial.calls.append((method, seed))
        if fault := run_trial.faults.pop((method, seed), None):
            raise fault
        tallies = Tallies([1] * len(splits.evaluation), None, splits.held)
        recipe = {"recipe": plan.record.method, "settings": plan.record.settings}
        return replace(sample, method=method, seed=seed, tallies=tallies, **recipe), None

    run_trial.calls, run_trial.faults = [], {}
    monkeypatch.setattr(workflow, "run_trial", run_trial)
    monkeypatch.setattr(workflow, "render_report", lambda *args: "")
    return run_trial


def test_methods_share_each_seeds_rows_and_seeds_differ(finished):
    results = stored(finished)
    rows = {(run["method"], run["seed"]): run["tallies"]["rows"] for run in results["runs"]}
    assert rows["finetune", 42] == rows["auto", 42] != rows["auto", 43] == rows["finetune", 43]
    assert sorted(ROWS[index]["label"] for index in rows["auto", 42]) == sorted([*tiny.TOPICS] * 4)
    assert results["format_version"] == 2
    assert [one["method"] for one in results["summary"]["standings"]] == ["finetune", "auto"]
    assert sorted(path.name for path in finished.iterdir()) == ["report.html", "results.json"]


def tagged(row):
    words = row["text"].split()
    return {"tokens": words, "tags": [f"B-{row['label']}" if word not in tiny.FILLERS else "O" for word in words]}


KINDS = {
    "text": (ROWS, "accuracy", "auto+ciaug"),
    "pair": (tiny.rows(60, pairs=True), "accuracy", "ssmix"),
    "multilabel": (
        [
            {"text": f"{a['text']} {b['text']}", "label": sorted({a["label"], b["label"]})}
            for a, b in itertools.pairwise(ROWS)
        ],
        "micro_f1",
        "auto",
    ),
    "regression": ([{"text": row["text"], "label": len(row["text"]) / 7} for row in ROWS], "mae", "auto"),
    "tagging": ([tagged(row) for row in ROWS], "f1", "auto"),
    "speech": (None, "accuracy", "auto"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_run_is_the_one_that_fit_gives(kind, encoder, tmp_path):
    data, headline, method = KINDS[kind]
    if kind == "speech":
        data, encoder = sounds.write_classes(tmp_path / "clips", 5), sounds.save_encoder(tmp_path / "model", "wav2vec2")
    options = {"model": encoder, "max_steps": 6, "learning_rate": 3e-3, "seed": 7, "holdout": 0.3}
    comparison = adapt_hf.compare(data, tmp_path / "out", methods=[method], seeds=1, **options)
    metrics, standing = adapt_hf.fit(data, method=method, **options).metrics, comparison.standings[method]
    assert comparison.headline.name == headline
    assert standing.score.mean == pytest.approx(metrics[headline], abs=1e-5)
    assert standing.score.mean > 0
    assert standing.macro_f1 == pytest.approx(metrics.get("macro_f1"))
    # The confidences too, so monitoring has not disturbed a single random number.
    assert standing.ece == pytest.approx(metrics.get("ece"), abs=1e-5)
    assert list(standing.never_predicted) == metrics.get("never_predicted", [])
    assert standing.majority_baseline == (metrics["majority_baseline"] if headline == "accuracy" else None)


def test_more_seeds_and_methods_only_add_runs(compare, folder, fake_training):
    before = stored(folder)["runs"]
    compare(folder)
    assert fake_training.calls == []
    compare(folder, seeds=3, methods=["FineTune", "auto", "finetune+ciaug"], curriculum_step=0.3, logging_steps=1)
    assert fake_training.calls == [("ciaug", 42), ("ciaug", 43), ("finetune", 44), ("auto", 44), ("ciaug", 44)]
    assert stored(folder)["runs"][:4] == before
    fewer = compare(folder, methods="auto,finetune")
    assert [(one.method, one.seeds) for one in fewer.standings.values()] == [("auto", 2), ("finetune", 2)]
    assert len(runs_in(folder)) == 9


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"data": ROWS[1:]}, "the data has changed"),
        ({"eval": tiny.rows(9, 5)}, "the data has changed"),
        ({"shots": 4}, "shots was not given, now 4"),
        ({"holdout": 0.5}, "holdout was 0.2, now 0.5"),
        ({"max_steps": 5}, "max_steps was 4, now 5"),
        ({"beta": 0.1}, "beta was not given, now 0.1"),
    ],
)
def test_other_data_or_settings_are_refused(compare, folder, change, named):
    before = stored(folder)
    with pytest.raises(AdaptError, match=named):
        compare(folder, **change)
    assert stored(folder) == before


@pytest.mark.parametrize(
    ("change", "again"),
    [
        (lambda results: results["settings"].update({"adapt-hf": "0.0.1"}), []),
        (lambda results: results["runs"][3]["settings"].update(learning_rate=1), ["auto"]),
        (lambda results: results["runs"][0]["tallies"]["earned"].append(1), ["finetune"]),
        (lambda results: results.pop("revisions"), ["auto"]),
    ],
    ids=["version", "default", "scored rows", "calibration"],
)
def test_only_a_method_whose_recipe_has_changed_is_run_again(compare, folder, fake_training, change, again):
    change(results := stored(folder))
    (folder / "results.json").write_text(json.dumps(results))
    compare(folder, seeds=1)
    assert fake_training.calls == [(method, 42) for method in again]
    assert [method for method in again if (method, 43) in runs_in(folder)] == []
    compare(folder, seeds=1)
    assert len(fake_training.calls) == len(again)


def test_overwrite_starts_anew(compare, folder, fake_training):
    compare(folder, shots=4, seeds=1, overwrite=True)
    assert runs_in(folder) == fake_training.calls == [("finetune", 42), ("auto", 42)]


@pytest.mark.parametrize(
    ("text", "named"),
    [('{"format_version": 99}', "Upgrade"), ('{"format_version": 2, "runs": [', "damaged"), ("[]", "not written by")],
)
def test_a_foreign_results_file_is_left_alone(compare, tmp_path, text, named):
    (tmp_path / "results.json").write_text(text)
    with pytest.raises(AdaptError, match=named):
        compare(tmp_path)
    assert (tmp_path / "results.json").read_text() == text


def test_a_failed_run_loses_no_other_and_is_tried_again(compare, tmp_path, fake_training):
    fake_training.faults["auto", 42] = MemoryError("out of memory")
    comparison = compare(tmp_path)
    assert comparison.failures == [{"method": "auto", "seed": 42, "error": "MemoryError: out of memory"}]
    assert comparison.standings["auto"].verdict == "no verdict"
    again = compare(tmp_path)
    assert fake_training.calls[4:] == [("auto", 42)]
    assert (again.failures, again.standings["auto"].verdict) == ([], "within noise")


def test_nothing_but_failures_is_an_error(compare, tmp_path):
    with pytest.raises(AdaptError, match=r"Every run failed.*Lower the learning rate"):
        compare(tmp_path, seeds=1, learning_rate=1e30)


def test_a_stop_keeps_the_finished_runs(compare, tmp_path, fake_training):
    fake_training.faults["finetune", 43] = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt, match="2 runs saved"):
        compare(tmp_path)
    assert runs_in(tmp_path) == [("finetune", 42), ("auto", 42)]


def test_a_failed_write_leaves_the_old_results(compare, folder, fake_training, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    before = stored(folder)
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(AdaptError, match="No space left"):
        compare(folder, seeds=3)
    assert stored(folder) == before


def test_each_option_goes_to_the_methods_that_have_it(cli, tickets, encoder, tmp_path):
    flags = "--seeds 1 --max_steps 2 --beta 0.01 --freeze none --mix_layers 1 --curriculum-step 0.5 --samples 2"
    methods = "probe,vib,wordmix,ciaug"
    result = cli("compare", tickets, "--output", tmp_path, "--model", encoder, "--methods", methods, *flags.split())
    assert result.status == 0, result.err
    watched = {"beta": 0.01, "freeze": "none", "mix_layers": [1], "curriculum_step": 0.5, "samples": 2}
    taken = {
        run["method"]: {name for name in watched if run["settings"].get(name) == watched[name]}
        for run in stored(tmp_path)["runs"]
    }
    assert taken == {
        "probe": set(),
        "vib": {"beta", "freeze", "samples"},
        "wordmix": {"freeze"},
        "ciaug": {"freeze", "mix_layers", "curriculum_step"},
    }
    assert "beta applies only to vib." in result.err
    assert result.out.startswith("probe is the baseline: accuracy ")
    assert "vib has no verdict" in result.out
    for text in (result.out, (tmp_path / "report.html").read_text(encoding="utf-8")):
        assert "Always answering the commonest class has an accuracy of 40.0." in text


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--methods probe,finetune --beta 0.1", "None of the methods compared takes beta"),
        ("--methods auto --learning_rat 0.1", "Did you mean --learning_rate?"),
        ("--methods ciaug,finetune+ciaug", "ciaug more than once"),
        ("--methods auto,adapt", "no method 'adapt'"),
        ("--methods ,", "no methods"),
        ("--method auto", "--method is not a flag"),
        ("--seeds 0", "one seed or more"),
        ("--push_to_hub", "keeps no models"),
        ("--save_steps 5", "keeps no models"),
        ("--load_best_model_at_end", "must not choose"),
        ("--holdout 0.2 --eval other.csv", "not both"),
        ("--methods auto,ciaug --curriculum_step 7", "curriculum_step is 7"),
    ],
)
def test_mistakes_are_refused_before_any_run(cli, tickets, encoder, tmp_path, flags, named):
    result = cli("compare", tickets, "--output", tmp_path / "out", "--model", encoder, *flags.split())
    assert (result.status, result.out) == (2, "")
    assert named in result.err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("is_error", "higher", "lower"), [(False, "better", "worse"), (True, "worse", "better")])
def test_verdicts_follow_the_headlines_direction(finished, is_error, higher, lower):
    sample = Trial.from_json(stored(finished)["runs"][0])

    def trials(ones, seeds):
        return [
            replace(sample, seed=seed, tallies=Tallies([1] * (ones + seed) + [0] * (100 - ones - seed)))
            for seed in seeds
        ]

    runs = {
        "base": trials(50, range(6)),
        "up": trials(70, range(6)),
        "down": trials(30, [2, 3]),
        "near": trials(51, [0, 4]),
        "gone": [],
    }
    _, up, down, near, gone = standings_of(runs, Headline("score", "score", is_error))
    assert [one.verdict for one in (up, down, near, gone)] == [higher, lower, "within noise", "no verdict"]
    assert down.gap.mean == pytest.approx(-0.2)  # on the seeds that both have
    assert (up.wilcoxon_p, down.wilcoxon_p) == (pytest.approx(2 / 2**6), None)
    assert up.sentence.startswith(f"up is {higher} than base: {'+0.2 (' if is_error else '+20.0 ('}")
