"""The commands' flags."""

import argparse
import difflib
from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any, get_args

from ..errors import AdaptError
from ..options import RUN_GROUPS, DataOptions, GrowthOptions, Options, OutputOptions, PoolOptions
from ..version import __version__

DATA_HELP = "a file, a folder of splits, clips or documents, or a Hub dataset id; DATA@NAME takes one split or sheet"
POSITIONALS = {"data": DATA_HELP, "model": "a trained model's folder or Hub id", "repo": "such as me/my-model"}
BF16_HELP = "run the encoder in bf16: faster where the device has it, with slightly different probabilities"


class Once(argparse.Action):
    """Stores a flag's value, and refuses another. The namespace's `given` has all that were stored."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, values: Any, flag: str | None = None) -> None:
        value = self.const if self.nargs == 0 else values
        if flag and (first := vars(namespace).setdefault("given", {}).setdefault(self.dest, value)) != value:
            raise argparse.ArgumentError(self, f"given twice, as {first!r} and as {value!r}; give it once")
        setattr(namespace, self.dest, value)


class Parser(argparse.ArgumentParser):
    """argparse lets the last of a repeated flag win, and says nothing."""

    def __init__(self, *args: Any, **settings: Any) -> None:
        super().__init__(*args, **settings)
        self.register("action", None, Once)
        self.register("action", "store_true", partial(Once, nargs=0, const=True, default=False))
        self.register("action", "store_false", partial(Once, nargs=0, const=False, default=True))


def add_flag(parser: Any, name: str, **settings: Any) -> None:
    """Flags are spelt with hyphens; with underscores, like Trainer's, they work too."""
    parser.add_argument(name, **settings)
    if (underscored := "--" + name[2:].replace("-", "_")) != name:
        parser.add_argument(underscored, **{**settings, "help": argparse.SUPPRESS})


def truth(word: str) -> bool:
    if word.lower() not in ("true", "t", "yes", "y", "1", "false", "f", "no", "n", "0"):
        raise ValueError(word)
    return word.lower()[0] in "ty1"


def add_options(parser: argparse.ArgumentParser, *groups: type[Options], without: str = "") -> None:
    """A flag for each declared option. One that is not given stays out of the parsed arguments."""
    for options in groups:
        group = parser.add_argument_group(options.__doc__)
        for one in (one for one in fields(options) if one.name not in without.split()):
            flag, kinds = one.name.replace("_", "-"), get_args(one.type) or (one.type,)
            text = one.metadata["help"] + (f" (default {one.default})" if one.default else "")
            add = partial(add_flag, group, dest=one.name, default=argparse.SUPPRESS, help=text)
            if one.type is bool:
                add(f"--{flag}", action="store_true")
            elif one.metadata.get("many"):
                add(f"--{flag}", action="append", metavar=one.metadata["metavar"])
            elif bool in kinds:
                add(f"--{flag}", nargs="?", const=True, type=truth, metavar="BOOL")
                add(f"--no-{flag}", action="store_false", help="do not")
            else:
                add(f"--{flag}", type=kinds[0] if kinds[0] in (int, float) else str, metavar=one.metadata["metavar"])
                if also := one.metadata.get("also"):
                    add(f"--{also}", help=argparse.SUPPRESS)


def add_run_flags(parser: argparse.ArgumentParser, without: str = "", needs_data: bool = True) -> None:
    """What every command that trains takes."""
    parser.set_defaults(takes_training_flags=True)
    parser.add_argument("data", metavar="DATA", nargs=None if needs_data else "?", help=DATA_HELP)
    parser.add_argument("--output", "--output_dir", metavar="DIR", required=True, help="the folder to write")
    add_flag(parser, "--verbose", action="store_true", help="also show the losses and the curvature")
    add_options(parser, *RUN_GROUPS, without=without)


def add_abstaining_flags(parser: argparse.ArgumentParser) -> None:
    add_flag(parser, "--abstain", action="store_true", help="give no label to a row that is unlike the training rows")
    add_flag(parser, "--min-familiarity", metavar="F", type=float, help="abstain under this familiarity (default 0.05)")
    add_flag(parser, "--min-score", metavar="P", type=float, help="abstain under this probability")


def build_parser() -> tuple[Parser, dict[str, Parser]]:
    """The parser of the whole line, and that of each command."""
    parser = Parser(prog="adapt-hf", description="Train a good model from few labels.")
    parser.add_argument("--version", action="version", version=f"adapt-hf {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *positionals: str, epilog: str | None = None) -> argparse.ArgumentParser:
        own = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False, epilog=epilog)
        own.set_defaults(command=name, takes_training_flags=False, verbose=False)
        for positional in positionals:
            own.add_argument(positional, metavar=positional.upper(), help=POSITIONALS[positional])
        return own

    discover = command("discover", "Find which classes a pile of texts has, or which a trained model lacks.")
    discover.add_argument("data", metavar="POOL", help=f"unlabelled rows: {DATA_HELP}")
    flag = partial(add_flag, discover)
    flag("--output", metavar="DIR", required=True, help="the folder for groups.json, labels.csv and report.html")
    flag("--groups", metavar="N", type=int, help="how many groups to make (default: by the rows)")
    flag(
        "--model", metavar="NAME", help="a trained model, to show only what it lacks; or the encoder that compares rows"
    )
    flag("--teacher", metavar="MODEL", help="a language model or a server's URL, to name the groups")
    flag("--teacher-model", metavar="NAME", help="the model to ask at that URL (default: its only one)")
    flag("--seed", metavar="N", type=int, default=42, help="for sampling; the same as for suggest (default 42)")
    add_options(discover, DataOptions, without="label_column group_column blank_labels")

    suggest = command("suggest", "Pick the unlabelled rows most worth labelling.")
    suggest.add_argument("data", metavar="POOL", help=f"unlabelled rows: {DATA_HELP}")
    flag = partial(add_flag, suggest)
    flag("--output", metavar="FILE", required=True, help="an .xlsx, .csv, .tsv or .jsonl file; .json for Label Studio")
    flag("--rows", metavar="N", type=int, default=50, help="how many to pick (default 50)")
    flag("--labels", metavar="A,B,...", help="the classes to offer, or a file of them with a description for each")
    several = partial(suggest.add_argument, metavar="DATA", action="append")
    several("--labelled", "--labeled", help="the rows labelled so far: the last round; repeat it to merge files")
    flag("--random", action="store_true", help="draw a fair sample to score on")
    several("--eval", help="rows kept for scoring, which are never offered; may be repeated")
    flag("--model", metavar="NAME", help="the encoder that compares rows; a trained model also makes the guesses")
    several("--teacher", metavar="MODEL", help="a language model, a server's URL or a trained model, for the guesses")
    flag("--teacher-model", metavar="NAME", help="the model to ask at that URL (default: its only one)")
    flag("--instructions", metavar="TEXT", help="what a language model should know to label the rows")
    flag("--seed", metavar="N", type=int, default=42, help="for sampling; keep it from round to round (default 42)")
    flag("--overwrite", action="store_true", help="replace the output file")
    add_options(suggest, DataOptions, without="group_column")

    train = command(
        "train",
        "Train a model on labelled data.",
        epilog="Also takes every TrainingArguments flag (--max_steps, --learning_rate, --bf16, --push_to_hub, ...), "
        "--class-weights balanced, and the options of the method's mixup: see docs/reference.md.",
    )
    add_run_flags(train, needs_data=False)
    add_options(train, PoolOptions, GrowthOptions, OutputOptions)

    predict = command("predict", "Print one JSON prediction a row.", "model")
    predict.add_argument("data", metavar="DATA", nargs="?", help=f"{DATA_HELP} (default: lines on standard input)")
    add_flag(predict, "--text", nargs="+", action="extend", help="texts in place of DATA; for a pair model, two a row")
    add_flag(predict, "--output", metavar="FILE", help="write a .jsonl, .csv, .tsv, .xlsx or .parquet file")
    add_flag(predict, "--overwrite", action="store_true", help="replace the output file, whatever it holds")
    add_flag(predict, "--bf16", action="store_true", help=BF16_HELP)
    add_abstaining_flags(predict)
    add_options(predict, DataOptions, without="group_column blank_labels")

    evaluate = command("evaluate", "Score a model on labelled data.", "model", "data")
    add_flag(evaluate, "--json", action="store_true", help="print one JSON object")
    add_flag(evaluate, "--output", metavar="DIR", help="also write report.html and evaluation.json into this folder")
    add_flag(evaluate, "--overwrite", action="store_true", help="replace those two files, whatever they hold")
    add_flag(evaluate, "--without", metavar="DATA", action="append", help="rows to leave out: the training data")
    add_flag(evaluate, "--allow-seen", action="store_true", help="also score rows that the model was trained on")
    add_flag(evaluate, "--perturb", choices=["synonyms"], help="first swap some words for WordNet synonyms")
    add_flag(evaluate, "--perturb-share", metavar="SHARE", type=float, help="the share of words swapped (default 0.1)")
    add_flag(evaluate, "--bf16", action="store_true", help=BF16_HELP)
    add_abstaining_flags(evaluate)
    add_options(evaluate, DataOptions, without="group_column")

    inspect = command("inspect", "Report what the data holds and what may spoil it.", "data")
    add_flag(inspect, "--model", metavar="NAME", help="the encoder to measure with (default: by the data)")
    add_flag(inspect, "--no-geometry", action="store_true", help="load no model")
    add_flag(inspect, "--json", action="store_true", help="print one JSON object")
    add_options(inspect, DataOptions)

    review = command(
        "review",
        "Say how good the model will be, and which labels look wrong, by cross-validation.",
        epilog="Also takes train's training flags. The same command goes on where it stopped.",
    )
    add_run_flags(review, without="eval holdout allow_seen")
    add_options(review, PoolOptions)
    add_flag(review, "--folds", metavar="N", type=int, default=4, help="parts, each held out once (default 4)")
    add_flag(review, "--json", action="store_true", help="print review.json")
    add_flag(review, "--overwrite", action="store_true", help="discard the runs saved in --output")

    compare = command(
        "compare",
        "Say which methods really help on your data.",
        epilog="Also takes train's other options, each for the methods that have it. The same command goes on where it "
        "stopped; with more seeds or methods it adds their runs.",
    )
    add_run_flags(compare, without="method allow_seen")
    add_flag(compare, "--methods", metavar="A,B,...", help="baseline first (default finetune,probe,auto)")
    add_flag(compare, "--seeds", metavar="N", type=int, default=5, help="runs of each, from --seed on (default 5)")
    add_flag(compare, "--overwrite", action="store_true", help="discard the runs saved in --output")

    export = command("export", "Write a model as ONNX, to run without torch.", "model")
    add_flag(export, "--output", metavar="DIR", required=True, help="the folder to write")
    add_flag(export, "--int8", action="store_true", help="quantise: a quarter of the size, and faster")
    add_flag(export, "--check", metavar="DATA", help="rows to compare it with the model on (default: made-up inputs)")
    add_flag(export, "--overwrite", action="store_true", help="replace an export in --output")
    add_options(export, DataOptions, without="group_column")

    push = command("push", "Upload a trained model or an export, with its card, to the Hub.", "model", "repo")
    add_flag(push, "--private", action="store_true", help="only you and your organisation can see it")
    return parser, commands.choices


def parse_command(argv: Sequence[str]) -> argparse.Namespace:
    """Flags that the command does not name itself are left in `training_flags`."""
    whole, commands = build_parser()
    if not argv or argv[0] not in commands:
        whole.parse_args(argv)  # exits with the help, the version or an error
    parser = commands[argv[0]]
    args, more = parser.parse_known_intermixed_args(argv[1:])
    if more and not args.takes_training_flags:
        parser.error(f"{args.command} does not take {' '.join(more)}")
    # Knowing which training flags take a value would mean importing torch, so DATA may be such a value.
    if more and args.data and (flag := argv[argv.index(args.data) - 1]) in more:
        if getattr(args, "labels", None) and not Path(args.data.partition("@")[0]).exists():
            more.insert(more.index(flag) + 1, args.data)  # there is no DATA, and this was the flag's value
            args.data = None
        elif not all(word.startswith("--") for word in more):
            parser.error("put DATA before the training flags")
    args.training_flags = more
    return args


def options_in(args: argparse.Namespace) -> dict[str, Any]:
    """The declared options that were given, checked before anything slow is imported."""
    rest = dict(vars(args))
    for group in (
        (*RUN_GROUPS, PoolOptions, GrowthOptions, OutputOptions) if args.takes_training_flags else (DataOptions,)
    ):
        group.take(rest)
    return {name: value for name, value in vars(args).items() if name not in rest}


def flags_for_sheet(options: dict[str, Any]) -> list[str]:
    """The same options as flags, without those that said how to read the file which a sheet was made from."""
    spent = ["encoding", "no_header", "blank_labels", "rename_labels", "shots", "overwrite"]
    spent += ["text_column", "pair_column", "label_column"] * options.get("no_header", False)
    return flags_for({name: value for name, value in options.items() if name not in spent})


def flags_for(options: dict[str, Any]) -> list[str]:
    flags = {f"--{name.replace('_', '-')}": value for name, value in options.items()}
    pairs = [(flag, one) for flag, value in flags.items() for one in (value if isinstance(value, list) else [value])]
    return [word for flag, value in pairs for word in ([flag] if value is True else [flag, str(value)])]


def parse_options(flags: Sequence[str], dataclasses: Sequence[type], *groups: type[Options]) -> dict[str, Any]:
    """Those fields of trainers' arguments that the flags set, and no defaults: a recipe fills in the rest."""
    from transformers import HfArgumentParser

    class TrainingParser(HfArgumentParser, Parser):
        pass

    parser = TrainingParser(
        list(dataclasses), add_help=False, allow_abbrev=False, exit_on_error=False, conflict_handler="resolve"
    )
    add_options(parser, *groups)
    try:
        known, unknown = parser.parse_known_args(flags)
    except argparse.ArgumentError as error:
        raise AdaptError(f"{error}.") from error
    if unknown:
        flag = unknown[0].partition("=")[0]
        close = difflib.get_close_matches(flag, parser._option_string_actions, n=1, cutoff=0.8)
        hint = f"Did you mean {close[0]}?" if close else "See --help; a mixup's flags need that mixup as the method."
        raise AdaptError(f"{flag} is not a flag here. {hint}")
    return getattr(known, "given", {})
