"""Users copy the examples, so the release's own still run. They are kept as text, out of a formatter's reach."""

import runpy
import shutil
from pathlib import Path
from unittest import mock

import pytest
from adapt_hf.record import Record
from adapt_hf.sharing.cards import Details, write_card

import adapt_hf
from adapt_hf import load
from tests.release.material import FIXTURES, data_of, encoder_for, missing, read, write

# Each run's script, its kind of data, its own flags, and the file of its predictions.
RUNS = {
    "mrpc": ("run_glue", "pair", ["--task_name", "mrpc", "--max_seq_length", "32"], "predict_results_mrpc.txt"),
    "stsb": ("run_glue", "regression", ["--task_name", "stsb", "--max_seq_length", "32"], "predict_results_stsb.txt"),
    "ner": ("run_ner", "tagging", ["--return_entity_level_metrics"], "predictions.txt"),
    "audio": ("run_audio_classification", "speech", ["--max_length_seconds", "1"], "predictions.jsonl"),
}


def run(name, output):
    """The names of the results, and the number of lines of predictions."""
    script, kind, own, predictions = RUNS[name]
    argv = [script, "--model_name_or_path", encoder_for(kind), "--output_dir", str(output), "--max_steps", "2", *own]
    for stage, split in (("train", "train"), ("eval", "validation"), ("predict", "test")):
        argv += [f"--do_{stage}", f"--{split}_file", data_of(kind)]
    with mock.patch("sys.argv", argv), pytest.raises(SystemExit) as stop:
        runpy.run_path(str(FIXTURES / "examples" / f"{script}.txt"), run_name="__main__")
    assert stop.value.code == 0
    lines = Path(output, predictions).read_text(encoding="utf-8").splitlines()
    return {"results": sorted(read(Path(output, "all_results.json"))), "lines": len(lines)}


@pytest.mark.parametrize("name", RUNS)
def test_a_copied_example_runs(name, tmp_path):
    found, pinned = run(name, tmp_path), read(FIXTURES / "examples.json")[name]
    assert missing(pinned["results"], found["results"]) == [] and found["lines"] == pinned["lines"]


def test_a_card_is_written_as_the_maker_of_model_cards_did():
    model = load(FIXTURES / "format-1/text").model
    record = Record.of(model.config)
    record.scored_on = "the test split"
    record.settings["shots"] = 5
    card = write_card(model, record, Details("Banking intents", dataset="Tiny tickets"))
    assert "Banking intents" in card and "Tiny tickets" in card


def save_scripts(target):
    target.mkdir()
    for script in Path(adapt_hf.__file__).parents[1].glob("examples/run_*.py"):
        shutil.copy(script, target / f"{script.stem}.txt")


MAKERS = {"examples": save_scripts, "examples.json": lambda target: write(target, {one: run(one, one) for one in RUNS})}
