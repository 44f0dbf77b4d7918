import json
from functools import partial

import pytest
from datasets import ClassLabel, Dataset, DatasetDict
from scipy import stats
from sklearn import metrics

from examples import run_glue
from tests import tiny
from tests.runs.conftest import write_csv


@pytest.fixture
def glue(cli, encoder, tmp_path):
    def run(*flags, model=encoder):
        script = partial(run_glue.Script.run, run_glue.work)
        return cli("--model_name_or_path", model, "--output_dir", tmp_path / "out", *flags, main=script)

    return run


def rows(task, seed):
    value = {"stsb": {"billing": 0, "delivery": 2, "login": 5}}.get(task, {"billing": 0, "delivery": 1, "login": 1})
    found = [
        {"sentence1": row["text"], "sentence2": row["text_pair"], "label": value[row["label"]]}
        for row in tiny.rows(18, seed, True)
    ]
    found[0]["label"] = found[1]["label"]
    return found


EXPECTED = {
    "cola": {"matthews_correlation": metrics.matthews_corrcoef},
    "rte": {"accuracy": metrics.accuracy_score},
    "mrpc": {"accuracy": metrics.accuracy_score, "f1": metrics.f1_score},
    "stsb": {"pearson": lambda *pair: stats.pearsonr(*pair)[0], "spearmanr": lambda *pair: stats.spearmanr(*pair)[0]},
}


@pytest.mark.parametrize("task", EXPECTED)
def test_each_task_reports_its_own_metrics_in_the_stock_files(glue, task, tmp_path):
    train, held = (write_csv(tmp_path / f"{seed}.csv", rows(task, seed)) for seed in (0, 1))
    files = ["--task_name", task, "--train_file", train, "--validation_file", held, "--test_file", held]
    flags = ["--max_steps", 3, "--max_seq_length", 32, "--max_train_samples", 12, "--method", "hvib"]
    assert glue(*files, "--do_train", "--do_eval", "--do_predict", *flags).status == 0
    out = tmp_path / "out"
    header, *lines = (out / f"predict_results_{task}.txt").read_text().splitlines()
    predicted, truth = [float(line.split("\t")[1]) for line in lines], [row["label"] for row in rows(task, 1)]
    results = json.loads((out / "all_results.json").read_text())
    assert header == "index\tprediction"
    for name, metric in EXPECTED[task].items():
        assert results[f"eval_{name}"] == pytest.approx(metric(truth, predicted), abs=0.01)
    assert ("eval_combined_score" in results) == (len(EXPECTED[task]) == 2)
    assert (results["train_samples"], results["eval_samples"]) == (12, 18)
    assert all((out / name).exists() for name in ("train_results.json", "trainer_state.json", "config.json"))

    first = (out / "eval_results.json").read_text()
    assert glue(*files, "--do_eval", model=out).status == 0
    assert (out / "eval_results.json").read_text() == first


def test_mnli_from_the_hub_scores_both_genres(glue, tmp_path, monkeypatch):
    def split(count, labelled=True):
        found = [
            {"premise": row["text"], "hypothesis": row["text_pair"], "label": n % 3 if labelled else -1, "idx": n}
            for n, row in enumerate(tiny.rows(count, count, True))
        ]
        return Dataset.from_list(found).cast_column(
            "label", ClassLabel(names=["entailment", "neutral", "contradiction"])
        )

    hub = {
        "mnli_matched": DatasetDict(validation=split(6), test=split(4, False)),
        "mnli_mismatched": DatasetDict(validation=split(9), test=split(5, False)),
    }
    genres = {f"{name}_{config[5:]}": part for config, parts in hub.items() for name, part in parts.items()}
    hub["mnli"] = DatasetDict(train=split(12), **genres)
    monkeypatch.setattr("datasets.load_dataset", lambda name, config: hub[config])
    assert (
        glue(
            "--task_name", "MNLI", "--do_train", "--do_eval", "--do_predict", "--max_steps", 1, "--max_seq_length", 32
        ).status
        == 0
    )
    results = json.loads((tmp_path / "out" / "eval_results.json").read_text())
    assert (results["eval_samples"], results["eval_samples_mm"]) == (6, 9)
    assert len((tmp_path / "out" / "predict_results_mnli-mm.txt").read_text().splitlines()) == 6


@pytest.mark.parametrize(
    ("flags", "named"),
    [([], "--do_train"), (["--do_train", "--task_name", "glu"], "sst2"), (["--do_train"], "--train_file")],
)
def test_mistakes_are_named(glue, flags, named):
    result = glue(*flags)
    assert result.status == 2
    assert named in result.err
