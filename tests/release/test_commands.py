"""The commands take the release's flags, in each spelling, and give its fields."""

import csv
import json
import re
import tempfile
from functools import partial
from pathlib import Path

import pytest

from tests.release.material import FIXTURES, KINDS, data_of, fields_of, missing, printed_by, read, rows_of, write

COMMANDS = ["train", "predict", "evaluate", "inspect", "compare", "push"]
# A method, and options that a run of it must record. Together they are all the options of the heads and mixups.
OPTIONS = {
    "adapt-vib": {
        **{"bottleneck_size": 8, "samples": 2, "pooling": "cls", "calibrate": True, "name_rows": True},
        **{"head_learning_rate": 0.02, "curvature_learning_rate": 0.03, "curvature_texts": "text.jsonl"},
        **{"beta": 0.001, "beta_annealing": False, "contrast": 2.0, "dropout": False, "class_weights": "balanced"},
    },
    "hvib": {"curvature": 0.5, "seed": 7, "freeze": "none", "max_length": 20, "learning_rate": 0.004},
    "ssmix": {"saliency_curvature": "none", "span_share": 0.3, "plain_steps": 0, "printed_form": True, "show_mixed": 1},
    "tmix": {"mix_at": "layers", "mix_layers": [1, 2], "mobius_mixing": True, "mix_alpha": 0.5},
    "ciaug": {
        **{"mix_layers": [1], "thresholds": "absolute", "diversity_threshold": 0.2, "curriculum": True},
        **{"curriculum_start": 0.5, "curriculum_step": 0.2, "min_mix_weight": 0.1, "max_mix_weight": 0.4},
        **{"diversity_distance": "euclidean", "curriculum_distance": "euclidean"},
        **{"train_mix_weights": True, "mix_learning_rate": 0.1},
    },
}
spellings = pytest.mark.parametrize("joint", ["-", "_"])


def flags(options, joint):
    for name, value in options.items():
        yield "--" + ("no_" * (value is False) + name).replace("_", joint)
        if not isinstance(value, bool):
            yield from value if isinstance(value, list) else [value]


def trained(output, *more, data="text.jsonl"):
    printed_by("train", data, "--output", output, "--model", "encoder", "--max_steps", 1, *more)
    return read(Path(output, "config.json"))["adapt_hf"]


def model_of(kind):
    return FIXTURES / "format-1" / kind


def flags_in_help(command):
    """Those that it lists, not those that a sentence mentions."""
    listed = re.findall(r"(?m)^  (-\S+(?: \S+)*)", printed_by(command, "--help"))
    return set(re.findall(r"--[\w-]+", " ".join(listed)))


def predicted(kind):
    return fields_of([json.loads(line) for line in printed_by("predict", model_of(kind), data_of(kind)).splitlines()])


def predicted_columns(kind):
    printed_by("predict", model_of(kind), data_of(kind), "--output", path := Path(f"predicted-{kind}.csv"))
    return next(csv.reader(path.read_text(encoding="utf-8-sig").splitlines()))


def reported(*argv):
    return fields_of(json.loads(printed_by(*argv, "--json")))


def recorded():
    """The settings are left out, as they follow the defaults."""
    with tempfile.TemporaryDirectory() as output:
        return fields_of(trained(output, "--eval", "text.jsonl", "--allow-seen") | {"settings": {}})


def compared():
    with tempfile.TemporaryDirectory() as output:
        own = ["--methods", "probe,adapt-vib", "--seeds", 2, "--seed", 3, "--holdout", 0.25, "--shots", 4]
        printed_by("compare", "text.jsonl", "--output", output, "--model", "encoder", "--max_steps", 2, *own)
        fields = fields_of(read(Path(output, "results.json"))) | {path.name for path in Path(output).iterdir()}
    return {field for field in fields if not field.startswith("runs[].settings.")}


OUTPUTS = {
    **{f"{command} --help": partial(flags_in_help, command) for command in COMMANDS},
    **{f"predict {kind}": partial(predicted, kind) for kind in KINDS},
    **{f"predict {kind} to csv": partial(predicted_columns, kind) for kind in KINDS},
    **{f"evaluate {kind}": partial(reported, "evaluate", model_of(kind), data_of(kind)) for kind in KINDS},
    **{f"inspect {kind}": partial(reported, "inspect", data_of(kind), "--no-geometry") for kind in KINDS},
    "inspect with geometry": partial(reported, "inspect", "text.jsonl", "--model", "encoder"),
    "train's record": recorded,
    "compare's results": compared,
}


@pytest.mark.parametrize("name", OUTPUTS)
def test_an_output_has_all_that_it_had(name):
    pinned = read(FIXTURES / "commands.json")[name]
    assert pinned and missing(pinned, OUTPUTS[name]()) == []


def test_the_version_is_printed():
    assert re.fullmatch(r"adapt-hf \d\S+\n", printed_by("--version"))


@spellings
@pytest.mark.parametrize("method", OPTIONS)
def test_the_options_of_heads_and_mixups_are_flags(method, joint, tmp_path):
    settings = trained(tmp_path, "--method", method, *flags(OPTIONS[method], joint))["settings"]
    expected = {name: value for name, value in OPTIONS[method].items() if name != "curvature_texts"}  # a path
    assert {name: settings.get(name) for name in expected} == expected


@pytest.mark.parametrize(
    "off",
    ["--no-calibrate --no-name-rows", "--no_calibrate --no_name_rows", "--calibrate false --name_rows=False"],
)
def test_what_auto_adds_can_be_turned_off(off, tmp_path):
    settings = trained(tmp_path, *off.split())["settings"]
    assert not settings.get("calibrate") and not settings.get("name_rows")


@spellings
def test_the_commands_take_their_own_flags(joint, tmp_path):
    data, model = tmp_path / "rows.csv", tmp_path / "model"
    lines = [
        f"{row['label']},{index // 3},{row['text_pair']},{row['text']} é" for index, row in enumerate(rows_of("pair"))
    ]
    data.write_text("\n".join(lines), encoding="cp1252")
    columns = {"task": "pair", "text_column": 3, "pair_column": 2, "label_column": 0}
    columns |= {"encoding": "cp1252", "no_header": True}
    grouped = {**columns, "group_column": 1}
    run = {**grouped, "model": "encoder", "holdout": 0.25, "shots": 3, "max_length": 30, "overwrite": True}

    own = {"output": model, "method": "probe", "language": "de", "keep_checkpoints": True, "save_steps": 1}
    printed_by("train", data, *flags(run | own, joint))
    record = read(model / "config.json")["adapt_hf"]
    assert [record[name] for name in ("task", "rows", "language")] == ["pair", 9, ["de"]]
    assert record["columns"]["text"] == "3" and list(model.glob("checkpoint-*"))

    assert len(printed_by("predict", model, data, "--bf16", *flags(columns, joint)).splitlines()) == 24
    assert len(printed_by("predict", model, "--text", "my card", "is late").splitlines()) == 1
    assert (
        json.loads(printed_by("evaluate", model, data, "--json", "--bf16", "--allow-seen", *flags(columns, joint)))[
            "rows"
        ]
        == 24
    )
    report = json.loads(printed_by("inspect", data, "--json", *flags(grouped | {"no_geometry": True}, joint)))
    assert [report[name] for name in ("task", "trains_as", "rows")] == ["pair", "text", 24]
    own = {"methods": "probe", "seeds": 1, "freeze": "encoder", "pooling": "cls"}
    printed_by("compare", data, "--output_dir", tmp_path / "comparison", *flags(run | own, joint))
    assert [one["training_rows"] for one in read(tmp_path / "comparison/results.json")["runs"]] == [9]


MAKERS = {"commands.json": lambda target: write(target, {name: sorted(find()) for name, find in OUTPUTS.items()})}
