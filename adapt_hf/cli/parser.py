"""The commands' flags."""

import argparse
import difflib
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from transformers import HfArgumentParser

from ..data.table import DataOptions
from ..errors import AdaptError
from ..version import __version__

DATA_HELP = "a file, a folder of splits or of clips, or a Hub dataset id"
BF16_HELP = "run the encoder in bf16: faster where the device has it, with slightly different probabilities"
MODEL_HELP = "a trained model's folder or Hub id"


def add_flag(parser: Any, name: str, **settings: Any) -> None:
    """Flags are spelt with hyphens; with underscores, like Trainer's, they work too."""
    parser.add_argument(name, **settings)
    if (underscored := "--" + name[2:].replace("-", "_")) != name:
        parser.add_argument(underscored, **{**settings, "help": argparse.SUPPRESS})


def add_data_flags(parser: argparse.ArgumentParser, groups: bool = False) -> None:
    group = parser.add_argument_group("what the data leaves open")
    add_flag(group, "--task", help="text, pair, multilabel, regression, tagging or speech")
    add_flag(group, "--text-column", metavar="NAME", help="the column of texts, tokens or clips")
    add_flag(group, "--pair-column", metavar="NAME", help="the column of second sentences")
    add_flag(group, "--label-column", metavar="NAME", help="the column of labels or tags")
    if groups:
        add_flag(group, "--group-column", metavar="NAME", help="speakers, authors or documents to hold out whole")
    add_flag(group, "--encoding", help="of a text file that is not UTF-8, such as cp1252")
    add_flag(group, "--no-header", action="store_true", help="the first row is data; columns are numbered from 0")


def add_run_flags(parser: argparse.ArgumentParser) -> None:
    """What every command that trains takes."""
    parser.set_defaults(takes_training_flags=True)
    parser.add_argument("data", metavar="DATA", help=DATA_HELP)
    parser.add_argument("--output", "--output_dir", metavar="DIR", required=True, help="the folder to write")
    add_flag(parser, "--eval", metavar="DATA", help="rows to score on (default: a validation split in DATA)")
    add_flag(
        parser, "--model", metavar="NAME", help="an encoder, or a trained model to go on from (default: by the data)"
    )
    add_flag(parser, "--shots", metavar="K", type=int, help="keep K rows a class, drawn by the seed")
    add_flag(
        parser, "--max-length", metavar="N", type=int, help="the tokens kept of a row (default: the encoder's limit)"
    )
    add_flag(
        parser,
        "--freeze",
        metavar="PART",
        help="none, embeddings, encoder or, for sound, a number of layers (default: by the method)",
    )
    add_data_flags(parser, groups=True)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="adapt-hf", description="Fine-tune a model on a few hundred labelled examples."
    )
    parser.add_argument("--version", action="version", version=f"adapt-hf {__version__}")
    parser.set_defaults(takes_training_flags=False)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, **settings: Any) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, allow_abbrev=False, **settings)

    train = command(
        "train",
        "Train a model on labelled data.",
        epilog="Also takes every TrainingArguments flag (--max_steps, --learning_rate, --bf16, --push_to_hub, ...), "
        "--class-weights balanced, --no-calibrate, --no-name-rows, and the options of the method's head and mixup: "
        "see docs/reference.md.",
    )
    add_run_flags(train)
    add_flag(train, "--holdout", metavar="SHARE", type=float, help="score on this share of DATA, such as 0.2")
    add_flag(train, "--method", default="auto", help="auto (default), a head, a mixup, or head+mixup")
    add_flag(train, "--seed", metavar="N", type=int, default=42, help="for sampling and training (default 42)")
    add_flag(train, "--resume", action="store_true", help="go on from the latest checkpoint in --output")
    add_flag(train, "--overwrite", action="store_true", help="replace a model or an unfinished run in --output")
    add_flag(train, "--keep-checkpoints", action="store_true", help="leave the checkpoints when the run ends")
    add_flag(train, "--language", metavar="CODE", help="the data's language for the model card, such as de or tr,en")
    add_flag(train, "--private", action="store_true", help="with --push_to_hub, push to a private repository")

    predict = command("predict", "Print one JSON prediction a row.")
    predict.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    predict.add_argument("data", metavar="DATA", nargs="?", help=f"{DATA_HELP} (default: lines on standard input)")
    add_flag(predict, "--text", nargs="+", action="extend", help="texts in place of DATA; for a pair model, two a row")
    add_flag(predict, "--output", metavar="FILE", help="write a .jsonl, .csv or .tsv file")
    add_flag(predict, "--bf16", action="store_true", help=BF16_HELP)
    add_data_flags(predict)

    evaluate = command("evaluate", "Score a model on labelled data.")
    evaluate.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    evaluate.add_argument("data", metavar="DATA", help=DATA_HELP)
    add_flag(evaluate, "--json", action="store_true", help="print one JSON object")
    add_flag(evaluate, "--perturb", choices=["synonyms"], help="first swap some words for WordNet synonyms")
    add_flag(evaluate, "--perturb-share", metavar="SHARE", type=float, help="the share of words swapped (default 0.1)")
    add_flag(evaluate, "--bf16", action="store_true", help=BF16_HELP)
    add_data_flags(evaluate)

    inspect = command("inspect", "Report what the data holds and what may spoil it.")
    inspect.add_argument("data", metavar="DATA", help=DATA_HELP)
    add_flag(inspect, "--model", metavar="NAME", help="the encoder to measure with (default: by the data)")
    add_flag(inspect, "--no-geometry", action="store_true", help="load no model")
    add_flag(inspect, "--json", action="store_true", help="print one JSON object")
    add_data_flags(inspect, groups=True)

    compare = command(
        "compare",
        "Say which methods really help on your data.",
        epilog="Also takes train's other options, each for the methods that have it. The same command goes on where it "
        "stopped; with more seeds or methods it adds their runs.",
    )
    add_run_flags(compare)
    add_flag(
        compare, "--methods", metavar="A,B,...", help="the baseline first (default finetune,probe,auto,auto+ciaug)"
    )
    add_flag(compare, "--seeds", metavar="N", type=int, default=5, help="runs of each method (default 5)")
    add_flag(compare, "--seed", metavar="N", type=int, default=42, help="the first of them (default 42)")
    add_flag(compare, "--holdout", metavar="SHARE", type=float, help="each seed scores on a new share (default 0.2)")
    add_flag(compare, "--overwrite", action="store_true", help="discard the runs saved in --output")

    push = command("push", "Upload a trained model and its card to the Hub.")
    push.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    push.add_argument("repo", metavar="REPO", help="the repository, such as me/my-model; it is created if need be")
    add_flag(push, "--private", action="store_true", help="only you and your organisation can see it")
    return parser


def parse_command(argv: Sequence[str]) -> argparse.Namespace:
    """Flags that the command does not name itself are left in `training_flags`."""
    parser = build_parser()
    args, more = parser.parse_known_args(argv)
    if args.command == "predict" and args.data is None and more and not more[0].startswith("--"):
        args.data = more.pop(0)  # argparse passes over an optional positional that follows a flag
    if more and not args.takes_training_flags:
        parser.error(f"{args.command} does not take {' '.join(more)}")
    if more and argv[argv.index(args.data) - 1] in more and not all(word.startswith("--") for word in more):
        parser.error("put DATA before the training flags")
    args.training_flags = more
    return args


def data_options(args: argparse.Namespace) -> dict[str, Any]:
    return {option.name: getattr(args, option.name) for option in fields(DataOptions) if hasattr(args, option.name)}


def parse_options(flags: Sequence[str], dataclasses: Sequence[type]) -> dict[str, Any]:
    """Those fields of the dataclasses that the flags set, and no defaults: a recipe fills in the rest."""
    parser = HfArgumentParser(
        list(dataclasses), add_help=False, allow_abbrev=False, exit_on_error=False, conflict_handler="resolve"
    )
    for action in parser._actions:
        action.default, action.required = argparse.SUPPRESS, False
    try:
        known, unknown = parser.parse_known_args(flags)
    except argparse.ArgumentError as error:
        raise AdaptError(f"{error}.") from error
    if unknown:
        flag = unknown[0].partition("=")[0]
        close = difflib.get_close_matches(flag, parser._option_string_actions, n=1, cutoff=0.8)
        hint = f"Did you mean {close[0]}?" if close else "See --help; a mixup's flags need that mixup as the method."
        raise AdaptError(f"{flag} is not a flag here. {hint}")
    return vars(known)
