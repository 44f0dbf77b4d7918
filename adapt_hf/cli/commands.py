"""One function a command. Each imports its own workflow, so that none waits for the others' libraries."""

import gc
import os
import shlex
import sys
import time
from argparse import Namespace
from collections import deque
from pathlib import Path
from typing import Any

from ..console import notice
from ..data.outputs import check_output, to_json, write_predictions
from ..data.table import DataOptions
from ..errors import AdaptError
from ..options import GrowthOptions, OutputOptions, RunOptions
from ..runtime.abstaining import KEYWORDS, Abstention
from . import display
from .parser import flags_for, flags_for_sheet, options_in, parse_options


def discover(args: Namespace) -> None:
    own, options = ("groups", "model", "teacher", "teacher_model", "seed"), options_in(args)
    from ..discovering import workflow

    found = workflow.discover(args.data, args.output, **{name: getattr(args, name) for name in own}, **options)
    display.show_groups(found)
    notice(f"The full report: {Path(args.output, 'report.html')}")
    if found["groups"]:
        labels, options = Path(args.output, "labels.csv"), options | ({"model": args.model} if args.model else {})
        words = ["adapt-hf", "suggest", args.data, "--labels", str(labels), "--output", "round.xlsx"]
        notice(f"Next, rename or delete the groups in {labels}, and run: {shlex.join(words + flags_for(options))}")


def suggest(args: Namespace) -> None:
    from ..labelling import workflow

    own = ["labelled", "labels", "rows", "random", "model", "eval", "seed", "overwrite"]
    own += ["teacher", "teacher_model", "instructions"]
    rows = workflow.suggest(args.data, args.output, **{name: getattr(args, name) for name in own}, **options_in(args))
    display.show_round(rows, args)


def train(args: Namespace) -> None:
    options, start = options_in(args), time.monotonic()
    from ..recipes.methods import parse_method
    from ..runs.fitting import fit

    arguments = parse_method(options.get("method", RunOptions.method)).arguments_class
    run = fit(args.data, args.output, **options, **parse_options(args.training_flags, [arguments]))
    if run.trainer is not None:
        run.trainer.accelerator.end_training()  # or a launched process may abort as it exits
    if args.first_process:
        display.show_run(run, args.output, time.monotonic() - start)
        if not run.metrics and args.data:
            notice("No scores: every row was trained on. adapt-hf review, --eval DATA or --holdout 0.2 gives some.")


def abstaining_in(args: Namespace) -> dict[str, Any]:
    """The flags for abstaining as keywords, checked before anything slow is imported."""
    given = {name: getattr(args, name) for name in KEYWORDS}
    Abstention.asked(**given)
    return given


def predict(args: Namespace) -> None:
    abstaining = abstaining_in(args)
    from ..runs.predicting import load
    from ..runs.predicting.summary import Summary

    if args.text and args.data:
        raise AdaptError("Give DATA or --text, not both.")
    if not args.text and not args.data and sys.stdin.isatty():
        raise AdaptError("Nothing to predict. Give DATA or --text, or pipe in one text a line.")
    if args.output:
        check_output(args.output, None if args.text else args.data or "-")
    data = args.text or args.data or "-"
    if shared := int(os.environ.get("WORLD_SIZE", 1)) > 1:
        from ..runs.predicting.distributed import load_shared
    predictor = load_shared(args.model, args.bf16, data) if shared else load(args.model, args.bf16)
    if args.text and predictor.record and predictor.record.task == "pair":
        if len(data) % 2:
            raise AdaptError(f"{args.model} reads sentence pairs, so --text takes two texts for each row.")
        data = list(zip(data[::2], data[1::2], strict=True))
    # Rows hold no cycles, and collecting garbage as often as usual takes an eighth of a tiny model's time.
    gc.set_threshold(100_000)
    predictions = predictor.stream(data, DataOptions(**options_in(args)), predictor.abstention(abstaining))
    record = predictor.with_renames(getattr(args, "rename_labels", None)).record
    predictions = (summary := Summary(record.class_counts if record else {})).watch(predictions)
    if shared and not args.first_process:
        deque(predictions, maxlen=0)
    elif args.output:
        write_predictions(predictions, args.output, args.overwrite)
    else:
        for prediction in predictions:
            print(to_json(prediction))
    if not args.text:
        sys.stdout.flush()
        words = ["adapt-hf", "discover", args.data or "DATA", "--model", args.model, "--output", "new-topics"]
        options = {name: value for name, value in options_in(args).items() if name != "label_column"}
        if lines := summary.lines(shlex.join(words + flags_for(options))):
            notice("\n".join(lines))
    if shared:
        predictor.state.destroy_process_group()


def evaluate(args: Namespace) -> None:
    abstaining = abstaining_in(args)
    from ..runs.predicting import load

    predictor = load(args.model, args.bf16)
    options = abstaining | options_in(args) | {"overwrite": args.overwrite, "allow_seen": args.allow_seen}
    options["without"] = tuple(args.without or ())
    scores = predictor.evaluate(args.data, args.perturb, args.perturb_share, output=args.output, **options)
    print(to_json(scores)) if args.json else display.show_scores(scores)
    if args.output:
        notice(f"The full report: {Path(args.output, 'report.html')}")


def review(args: Namespace) -> None:
    options = options_in(args)
    from ..recipes.methods import parse_method
    from ..reviewing import workflow

    arguments = parse_method(options.get("method", RunOptions.method)).arguments_class
    options |= parse_options(args.training_flags, [arguments], RunOptions, GrowthOptions, OutputOptions)
    found = workflow.review(args.data, args.output, folds=args.folds, **options)
    print(to_json(found)) if args.json else display.show_review(found)
    sheet = Path(args.output, found["sheet"])
    notice(f"The full report: {sheet.with_name('report.html')}")
    words = ["adapt-hf", "train", str(sheet), "--output", "model", *flags_for_sheet(options_in(args))]
    notice(f"Next, correct any wrong labels at the top of {sheet}, and run: {shlex.join(words + args.training_flags)}")


def compare(args: Namespace) -> None:
    from ..comparing import workflow
    from ..comparing.choices import method_names
    from ..comparing.standings import baseline_notes
    from ..recipes.methods import parse_method

    methods = method_names(workflow.METHODS if args.methods is None else args.methods)
    classes = list(dict.fromkeys(parse_method(name).arguments_class for name in methods))
    options = options_in(args) | parse_options(args.training_flags, classes)
    comparison = workflow.compare(args.data, args.output, methods=methods, seeds=args.seeds, **options)
    standings = list(comparison.standings.values())
    print(*(standing.sentence for standing in standings), *baseline_notes(standings), sep="\n")
    for failure in comparison.failures:
        print("{method} failed with seed {seed}; the same command tries it again.".format(**failure))
    brackets = "Brackets hold 95% intervals over seeds and rows. " * (args.seeds > 1)
    print(f"\n{brackets}The full report: {comparison.report}")


def export(args: Namespace) -> None:
    options = options_in(args)
    from .. import exporting

    display.show_export(exporting.export(args.model, args.output, args.int8, args.check, args.overwrite, **options))


def push(args: Namespace) -> None:
    from ..runs.predicting import load
    from ..storage.pushing import push_export, push_with

    loaded, folder = load(args.model), Path(args.model).expanduser()
    if hasattr(loaded, "folder"):
        commit = push_export(loaded.folder, args.repo, args.private or None)
    else:
        commit = push_with(loaded.model, loaded.processor, folder, args.repo, private=args.private or None)
    print(f"Pushed {commit.commit_url}")


def inspect(args: Namespace) -> None:
    from ..inspecting.rows import inspect_data

    report = inspect_data(args.data, DataOptions(**options_in(args)), args.model, geometry=not args.no_geometry)
    for warning in report["warnings"]:
        notice(warning)
    print(to_json(report)) if args.json else display.show_inspection(report)
