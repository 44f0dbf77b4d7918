import csv
import io
import json

import numpy as np
import pytest
from transformers import BertConfig, EvalPrediction

from adapt_hf.tasks import TASKS
from adapt_hf.tasks.base import label_fields
from tests import tiny
from tests.rounding import nearly
from tests.runs.conftest import write_csv


def test_train_takes_trainer_flags_in_either_spelling_and_prints_only_results(cli, tickets, encoder, tmp_path):
    flags = ["--max_steps", 2, "--learning-rate", 0.01, "--class-weights", "balanced", "--logging_steps", 1]
    result = cli("train", tickets, "--output", tmp_path, "--model", encoder, "--holdout", 0.25, *flags)
    settings = json.loads((tmp_path / "config.json").read_text())["adapt_hf"]["settings"]
    assert result.status == 0
    assert (settings["max_steps"], settings["learning_rate"], settings["class_weights"]) == (2, 0.01, "balanced")
    assert "accuracy" in result.out
    assert "task_loss" not in result.out
    assert "task_loss" in result.err
    assert "Training" in result.err


def test_predict_keeps_order_and_fields_from_a_file_texts_and_standard_input(cli, trained, tmp_path, monkeypatch):
    texts = ["parcel late courier my the is please", "invoice refund", "password locked reset"]
    file = write_csv(tmp_path / "new.csv", [{"id": f"00{n}", "text": text} for n, text in enumerate(texts)])
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO("\n".join(texts).encode()))))
    ways = [[file], ["--text", *texts], []]
    from_file, *others = ([json.loads(line) for line in cli("predict", trained, *way).out.splitlines()] for way in ways)
    assert [row["label"] for row in from_file] == ["delivery", "billing", "login"]
    assert from_file[2]["input"] == {"id": "002", "text": texts[2]}
    assert from_file[0]["score"] == max(from_file[0]["scores"].values())
    assert sum(from_file[0]["scores"].values()) == pytest.approx(1)
    assert all([row["scores"] for row in rows] == nearly([row["scores"] for row in from_file]) for rows in others)
    assert cli("predict", trained, file, "--output", tmp_path / "out.csv")[:2] == (0, "")
    saved = list(csv.DictReader((tmp_path / "out.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert (saved[1]["id"], saved[1]["label"]) == ("001", "billing")


def test_a_model_remembers_its_columns(cli, encoder, tmp_path):
    rows = [{"a": row["text"], "b": "unused words here", "c": row["label"], "d": "x"} for row in tiny.rows()]
    file, model = write_csv(tmp_path / "odd.csv", rows), tmp_path / "model"
    cli(
        "train",
        file,
        "--output",
        model,
        "--model",
        encoder,
        "--text-column",
        "a",
        "--label-column",
        "c",
        "--max_steps",
        1,
    )
    assert json.loads(cli("evaluate", model, file, "--json", "--allow-seen").out)["rows"] == 24
    assert len(cli("predict", model, file).out.splitlines()) == 24


def test_evaluate_agrees_with_predict(cli, trained, tmp_path):
    rows = tiny.rows(9, seed=3)
    rows[0]["label"], rows[1]["label"] = "login", "DELIVERY"
    file = write_csv(tmp_path / "held.csv", rows)
    scores = json.loads(cli("evaluate", trained, file, "--json").out)
    answers = [json.loads(line)["label"] for line in cli("predict", trained, file).out.splitlines()]
    baselines = {"majority_class", "majority_baseline", "never_predicted"}
    assert set(scores) == baselines | {
        "rows",
        "accuracy",
        "accuracy_interval",
        "macro_f1",
        "macro_f1_interval",
        "ece",
        "per_class",
    }
    assert scores["accuracy"] == np.mean(
        [answer == row["label"].lower() for answer, row in zip(answers, rows, strict=True)]
    )
    assert "macro_f1" in cli("evaluate", trained, file).out


def trainer_scores(task, logits, targets, names):
    prediction = EvalPrediction(np.array(logits), np.array(targets))
    return TASKS[task].compute_metrics(prediction, BertConfig(**label_fields(names)))


def test_scores_by_hand():
    probabilities = [[0.95, 0.05, 1e-12], [0.95, 0.05, 1e-12], [0.25, 0.75, 1e-12], [0.25, 0.75, 1e-12]]
    scores = trainer_scores("text", np.log(probabilities), [0, 1, 1, 1], ["a", "b", "unseen"])
    assert (scores["accuracy"], scores["ece"], scores["macro_f1"]) == pytest.approx((0.75, 0.35, (2 / 3 + 0.8) / 2))
    own = scores["per_class"]["a"]
    assert (own["precision"], own["recall"], own["f1"], own["support"]) == pytest.approx((0.5, 1, 2 / 3, 1))
    assert trainer_scores("regression", [[1.0], [3.0]], [2.0, 5.0], ["value"])["mae"] == 1.5
    scores = trainer_scores("multilabel", [[2.0, 1.0], [0.5, -2.0]], [[1.0, 0.0], [1.0, 0.0]], ["a", "b"])
    assert (scores["accuracy"], scores["micro_f1"], scores["macro_f1"]) == pytest.approx((0.5, 0.8, 0.5))


def test_inspect(cli, tickets, encoder, monkeypatch):
    report = json.loads(cli("inspect", tickets, "--model", encoder, "--json").out)
    assert report["curvature"] == pytest.approx((0.144 / report["delta_rel"]) ** 2)
    assert min(report["delta_rel_std"], report["delta_rel_noise"]) > 0
    assert "noise" in cli("inspect", tickets, "--model", encoder).out
    monkeypatch.delattr("adapt_hf.runs.building.locate")
    report = json.loads(cli("inspect", tickets, "--no-geometry", "--json").out)
    assert "duplicate" in report.pop("warnings")[0]
    assert report.pop("columns") == {"text": ["text"], "label": ["label"]}
    assert len(report.pop("first_rows")) == 3
    assert report == {"task": "text", "trains_as": "text", "rows": 24, "labels": dict.fromkeys(tiny.TOPICS, 8)}


@pytest.mark.parametrize("command", ["inspect", "train"])
def test_what_spoils_small_data_is_warned_of(cli, command, encoder, tmp_path):
    rows = [*tiny.rows(), {"text": "my card", "label": "billing"}, {"text": "my card", "label": "login"}]
    flags = ["--output", tmp_path / "model", "--max_steps", 1] if command == "train" else []
    assert "my card" in cli(command, write_csv(tmp_path / "rows.csv", rows), "--model", encoder, *flags).err


@pytest.mark.parametrize(
    ("content", "flags", "named"),
    [
        (None, [], "no such file"),
        ("", [], "no rows"),
        ("text,label\nmy card,a\nmy parcel,a\n", [], "one class"),
        ("ok", ["--label-column", "kind"], "kind"),
        ("ok", ["--method", "magic"], "adapt-vib"),
        ("ok", ["--method", "vib+hvib"], "head+mixup"),
        ("ok", ["--model", "./no/such/model"], "no model ./no/such/model"),
        ("ok", ["--task", "poems"], "tagging"),
        ("ok", ["--learning_rat", "1"], "learning_rate?"),
        ("ok", ["--max_steps", "many"], "max_steps"),
        ("ok", ["--max_steps", "0"], "max_steps"),
        ("ok", ["--holdout", "2"], "between 0 and 1"),
        ("ok", ["--holdout", "0.2", "--eval", "x.csv"], "not both"),
        ("ok", ["--eval_strategy", "epoch"], "--eval"),
        ("ok", ["--max-length", "50000"], "32,768"),
        ("ok", ["--method", "vib", "--curvature", "1"], "curvature"),
        ("ok", ["--method", "finetune", "--bottleneck_size", "4"], "bottleneck_size"),
        ("ok", ["--method", "vib", "--bottleneck_size", "400"], "bottleneck_size"),
        ("ok", ["--pooling", "sum"], "pooling"),
        ("ok", ["--freeze", "some"], "embeddings"),
        ("ok", ["second.csv"], "second.csv"),
        ("ok", ["--data", "x"], "--data"),
        ("ok", ["--curvature", "0"], "vib"),
        ("ok", ["--learning_rate", "-1"], "learning_rate"),
        ("ok", ["--label_smoothing_factor", "2"], "label_smoothing_factor"),
        ("ok", ["--lr_scheduler_type", "cosine_with_min_lr"], "min_lr"),
        ("ok", ["--report_to", "wandb"], "wandb"),
        ("ok", ["--dataloader_drop_last", "--per_device_train_batch_size", "32"], "dataloader_drop_last"),
        ("ok", ["--holdout", "0.2", "--load_best_model_at_end", "--metric_for_best_model", "f1"], "macro_f1"),
    ],
)
def test_a_mistake_gets_status_2_and_its_cause(cli, content, flags, named, tickets, encoder, tmp_path):
    file = tickets if content == "ok" else tmp_path / "rows.csv"
    if content not in (None, "ok"):
        file.write_text(content)
    result = cli(
        "train", file, "--output", tmp_path / "model", *["--model", encoder] * ("--model" not in flags), *flags
    )
    assert (result.status, result.out) == (2, "")
    assert named in result.err
    assert not (tmp_path / "model" / "config.json").exists()


def test_an_unknown_label_is_refused_before_training_and_in_evaluation(cli, trained, tickets, encoder, tmp_path):
    held = write_csv(tmp_path / "held.csv", [{"text": "hello", "label": "praise"}])
    for result in (
        cli("evaluate", trained, held),
        cli("train", tickets, "--eval", held, "--model", encoder, "--output", tmp_path),
    ):
        assert result.status == 2
        assert all(word in result.err for word in ("praise", "line 2", "billing"))
        assert "Training" not in result.err


def test_a_model_is_overwritten_only_when_asked(cli, tickets, encoder, tmp_path):
    train = ["train", tickets, "--output", tmp_path, "--model", encoder, "--max_steps", 2]
    (tmp_path / "notes.txt").write_text("mine")
    cli(*train)
    first = (tmp_path / "model.safetensors").read_bytes()
    for flags in ([], ["--resume"]):
        result = cli(*train, "--seed", 1, *flags)
        assert result.status == 2
        assert "--overwrite" in result.err
        assert (tmp_path / "model.safetensors").read_bytes() == first
    assert cli(*train, "--seed", 1, "--overwrite").status == 0
    assert (tmp_path / "model.safetensors").read_bytes() != first
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("label", [lambda index: "same", lambda index: index / 7])
def test_inspect_measures_one_class_and_numbers_too(cli, encoder, label, tmp_path):
    file = write_csv(tmp_path / "rows.csv", [{**row, "label": label(index)} for index, row in enumerate(tiny.rows())])
    assert json.loads(cli("inspect", file, "--model", encoder, "--json").out)["delta_rel"] > 0


@pytest.mark.parametrize("name", ["checkpoint-3/trainer_state.json", "losses.py", "vocab.txt"])
@pytest.mark.parametrize("flags", [[], ["--resume"]])
def test_files_that_are_not_ours_are_never_replaced_unasked(cli, tickets, encoder, name, flags, tmp_path):
    (mine := tmp_path / name).parent.mkdir(exist_ok=True)
    mine.write_text("mine")
    result = cli("train", tickets, "--model", encoder, "--output", tmp_path, *flags)
    assert (result.status, mine.read_text()) == (2, "mine")
    assert name.partition("/")[0] in result.err


def test_named_label_columns_are_read_and_remembered(cli, encoder, tmp_path):
    rows = [{"text": row["text"], "a": n % 2, "b": n // 12, "urgent": n % 3 // 2} for n, row in enumerate(tiny.rows())]
    file, model = write_csv(tmp_path / "flags.csv", rows), tmp_path / "model"
    cli("train", file, "--label-column", "a,b", "--model", encoder, "--output", model, "--max_steps", 1)
    assert list(json.loads(cli("evaluate", model, file, "--json", "--allow-seen").out)["per_class"]) == ["a", "b"]


def test_one_row_a_class_can_be_scored_even_if_the_names_look_like_ids(cli, encoder, tmp_path):
    rows = [{"text": row["text"], "category": f"P{n % 6}"} for n, row in enumerate(tiny.rows())]
    train, held = write_csv(tmp_path / "train.csv", rows[6:]), write_csv(tmp_path / "held.csv", rows[:6])
    assert (
        cli("train", train, "--eval", held, "--model", encoder, "--output", tmp_path / "m", "--max_steps", 1).status
        == 0
    )
    assert cli("evaluate", tmp_path / "m", held).status == 0


def test_what_is_not_the_models_input_is_not_predicted(cli, trained, tickets, encoder, tmp_path):
    pairs, clips = write_csv(tmp_path / "pairs.csv", tiny.rows(pairs=True)), tmp_path / "clips.csv"
    cli("train", pairs, "--model", encoder, "--output", tmp_path / "pairs", "--max_steps", 1)
    assert "--pair-column" in cli("predict", tmp_path / "pairs", tickets).err
    assert "sound clips" in cli("predict", trained, write_csv(clips, [{"audio": "a.wav"}, {"audio": "b.wav"}])).err
    assert "--text" in cli("predict", trained, "my card is late").err


def test_flags_before_the_data(cli, trained, tickets, tmp_path):
    assert len(cli("predict", trained, "--encoding", "cp1252", tickets).out.splitlines()) == 24
    assert "put DATA before" in cli("train", "--max_steps", 2, tickets, "--output", tmp_path).err


@pytest.mark.parametrize(("label", "task"), [("a", "text"), ('["a", "b"]', "multilabel"), (0.5, "regression")])
def test_inspect_prints_the_task_that_train_would_take(cli, label, task, tmp_path):
    file = write_csv(tmp_path / "rows.csv", [{"text": "my card", "label": label}])
    assert cli("inspect", file, "--no-geometry").out.startswith(f"Task {task}, 1 row.")


def test_a_model_of_one_text_says_that_it_leaves_a_second_unread(cli, trained, tickets, tmp_path):
    pairs = write_csv(tmp_path / "pairs.csv", [{**row, "text_pair": "my card"} for row in tiny.rows()])
    for command in ("predict", "evaluate"):
        assert "'text_pair' of" in cli(command, trained, pairs).err
        assert "not read" not in cli(command, trained, tickets).err
