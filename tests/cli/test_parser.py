import pytest

from adapt_hf import AdaptArguments, AdaptError
from adapt_hf.cli.parser import parse_command, parse_options


@pytest.mark.parametrize(
    "line",
    [
        "train a.csv --output one --output_dir two",
        "train a.csv --output m --eval b.csv --eval c.csv",
        "train a.csv --output m --unlabelled b.csv --unlabeled c.csv",
        "train a.csv --output m --text-column a --text_column=b",
        "train a.csv --output m --calibrate --no-calibrate",
        "train a.csv --output m --seed 42 --seed 1",
        "compare a.csv --output m --methods probe --methods auto",
        "suggest a.csv --output r.xlsx --rows 50 --labels a,b --rows 3",
        "predict model a.csv --min-score 0.5 --min_score 0.6",
        "export model --output e --check a.csv --check b.csv",
    ],
)
def test_a_flag_with_two_values_is_refused(line, capsys):
    with pytest.raises(SystemExit, match="2"):
        parse_command(line.split())
    assert "given twice" in capsys.readouterr().err


@pytest.mark.parametrize(
    "flags",
    ["--max_steps 1 --max-steps 2", "--dropout --no_dropout", "--bf16 --bf16 false", "--report_to a --report_to b"],
)
def test_so_is_a_training_flag(flags):
    with pytest.raises(AdaptError, match="given twice"):
        parse_options(flags.split(), [AdaptArguments])


def test_a_value_may_be_said_again_and_some_flags_gather_theirs():
    flags = ["--learning_rate", "1e-3", "--learning-rate=0.001", "--no_dropout"]
    assert parse_options(flags, [AdaptArguments]) == {"learning_rate": 0.001, "dropout": False}
    assert parse_command(["predict", "m", "--text", "a", "b", "--bf16", "--bf16", "--text", "c"]).text == list("abc")
    args = parse_command(
        ["suggest", "p", "--output", "r", "--labelled", "a", "--labeled", "b", "--eval", "c", "--eval", "d"]
    )
    assert (args.labelled, args.eval) == (["a", "b"], ["c", "d"])


@pytest.mark.parametrize(
    ("line", "data", "flags"),
    [
        ("predict model --bf16 a.csv", "a.csv", ""),
        ("train --bf16 a.csv --output m", "a.csv", "--bf16"),
        ("train --labels a,b --max_steps 4 --output m --beta 1", None, "--max_steps 4 --beta 1"),
    ],
)
def test_data_is_told_from_a_flags_value(line, data, flags):
    args = parse_command(line.split())
    assert (args.data, args.training_flags) == (data, flags.split())
