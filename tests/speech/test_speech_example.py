import json
import re
import shlex
from pathlib import Path

import pytest

from examples.run_audio_classification import Script, work

DOCS = Path(__file__).parents[2] / "docs" / "speech.md"


def run(*flags):
    return Script.run(work, list(map(str, flags)))


def results(folder):
    return json.loads((folder / "all_results.json").read_text())


def test_files_of_paths_train_evaluate_and_predict(speech_encoder, clips, tmp_path):
    for split in ("train", "test"):
        rows = [f"{path},{path.parent.name},x" for path in sorted(clips.glob(f"{split}/*/*.wav"))]
        (tmp_path / f"{split}.csv").write_text("\n".join(["recording,pitch,note", *rows]))
    columns = ["--audio_column_name", "recording", "--label_column_name", "pitch", "--do_eval"]
    columns += ["--eval_file", tmp_path / "test.csv"]
    trained, again = tmp_path / "trained", tmp_path / "again"
    training = ["--train_file", tmp_path / "train.csv", "--do_train", "--max_steps", 2, "--max_train_samples", 8]
    assert run("--model_name_or_path", speech_encoder("whisper"), "--output_dir", trained, *training, *columns) == 0
    assert [results(trained)[name] for name in ("train_samples", "eval_samples", "eval_accuracy")] == [8, 6, 1]
    predicting = ["--do_predict", "--test_file", tmp_path / "test.csv"]
    assert run("--model_name_or_path", trained, "--output_dir", again, *predicting, *columns) == 0
    assert results(again)["eval_ece"] == pytest.approx(results(trained)["eval_ece"], abs=1e-5)
    predictions = [json.loads(line) for line in (again / "predictions.jsonl").read_text().splitlines()]
    assert [row["label"] for row in predictions] == ["high"] * 2 + ["low"] * 2 + ["middle"] * 2


def test_the_documented_paper_recipe_runs(speech_encoder, clips, tmp_path):
    command = re.search(r"run_audio_classification.py([^`]*adapt-vib-paper[^`]*)", DOCS.read_text(encoding="utf-8"))
    flags = shlex.split(command[1].replace("\\\n", " "))
    own = ["--model_name_or_path", speech_encoder("xls-r"), "--dataset_name", clips, "--output_dir", tmp_path]
    assert run(*flags, *own, "--max_steps", 2) == 0
    config = json.loads((tmp_path / "config.json").read_text())
    assert [config[name] for name in ("pooled_layers", "bottleneck_size", "classifier_hidden_size")] == [
        [4, 4],
        512,
        512,
    ]
    assert results(tmp_path)["eval_samples"] == 6


def test_an_unknown_split_is_refused(clips, tmp_path, capsys):
    assert run("--dataset_name", clips, "--eval_split_name", "night", "--do_train", "--output_dir", tmp_path) == 2
    assert "no split night" in capsys.readouterr().err
