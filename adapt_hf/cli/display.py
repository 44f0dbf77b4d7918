"""Results as a person reads them in a terminal."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Column, Table

from ..console import is_verbose
from ..data.cells import counted
from ..data.columns import column_list, quoted
from ..errors import listed

SHOWN = 5


def cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4f}"
    return "-" if value is None else "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(value))


def show_table(rows: Iterable[Iterable[Any]], headings: list[str]) -> None:
    first, *others = headings
    columns = [Column(first, overflow="fold"), *(Column(name, justify="right", overflow="fold") for name in others)]
    table = Table(*columns, box=None, pad_edge=False, show_header=any(headings))
    for row in rows:
        table.add_row(*map(cell, row))
    Console(markup=False, emoji=False, highlight=False).print(table)


def bracketed(bounds: list[float] | None) -> str:
    return "[{:.4f}, {:.4f}]".format(*bounds) if bounds else ""


def show_baselines(scores: dict[str, Any]) -> None:
    """What keeps an accuracy from misleading."""
    if scores.get("majority_class") is not None:
        answer = scores["majority_class"]
        answer = (listed(map(quoted, answer)) or "no label") if isinstance(answer, list) else quoted(answer)
        print(f"Always giving the commonest answer ({answer}) has an accuracy of {scores['majority_baseline']:.1%}.")
    if never := scores.get("never_predicted"):
        print(f"Never predicted: {', '.join(map(quoted, never))}.")


def show_scores(scores: dict[str, Any]) -> None:
    plain = [name for name in scores if not name.endswith(("_interval", "_class", "never_predicted"))]
    rows = ((name, scores[name], bracketed(scores.get(f"{name}_interval"))) for name in plain)
    show_table(rows, ["", "", "95% interval"])
    show_baselines(scores)
    if classes := scores.get("per_class"):
        print()
        columns = ["precision", "recall", "f1", "support"]
        table = ([name, *map(own.get, columns), bracketed(own["f1_interval"])] for name, own in classes.items())
        show_table(table, ["label", *columns, "f1's interval"])


def show_groups(found: dict[str, Any]) -> None:
    if not (groups := found["groups"]):
        print("No new topic was found.")
        return
    lacked = " that the model seems not to know" * found["new_only"]
    print(f"{counted(len(groups), 'group')}{lacked}{', in a sample' * bool(found['sample'])}:")
    for one in groups:
        print(f"{one['size']:>7,}  {cell(one['name'])}: {cell(quoted(one['examples'][0], 70))}")


def show_round(rows: list[dict[str, Any]], args: Any) -> None:
    output, done = Path(args.output), sum(row["label"] is not None for row in rows)
    new = next((index for index, row in enumerate(rows) if row["label"] is not None), len(rows))
    earlier = f", then the {done:,} labelled so far" * bool(done)
    earlier += f" and {len(rows) - new - done:,} that you left unfinished" * (len(rows) > new + done)
    print(f"Saved {output}: {counted(new, 'row')} to label{earlier}.")
    how, saved = "Fill in the column label and save the file.", str(output)
    if output.suffix.lower() == ".json":
        how, saved = f"Import it into Label Studio, with {output.with_suffix('.xml')} as the interface.", "EXPORT"
    if args.random:
        print(f"{how} Then give --eval {saved} to train and to later rounds.")
    else:
        print(f"{how} Then train on {saved}, or pick more rows with --labelled {saved}.")


def show_review(found: dict[str, Any]) -> None:
    print(f"Scores to expect on new rows like these, from {found['folds']} folds:")
    show_scores(found["scores"])
    total = max((one["answered"] for one in found["thresholds"]), default=0)
    if thresholds := [one for one in found["thresholds"] if 0 < one["answered"] < total]:
        print()
        rows = (
            [str(one["threshold"]), one["coverage"], one["accuracy"], one["majority_baseline"]] for one in thresholds
        )
        show_table(rows, ["score of at least", "share answered", "accuracy on those", "commonest answer's"])
    if confusions := found["confusions"][:SHOWN]:
        print()
        examples = (one["examples"][0] for one in confusions)
        starts = (quoted(own["words"] or "".join(own["texts"][:1]) or own["place"], 40) for own in examples)
        rows = (
            [one["truth"], one["predicted"], one["count"], own] for one, own in zip(confusions, starts, strict=True)
        )
        show_table(rows, ["labelled", "taken for", "times", "example"])
    print(f"\n{found['more_labels']['sentence']}")
    if found["needs_rows"]:
        print(f"More rows are needed for {listed((cell(one['label']) for one in found['needs_rows']), SHOWN)}.")
    print(f"Doubtful labels: {found['doubtful']:,} of {len(found['suspects']):,}.")
    if found["unchecked"]:
        print(f"Not checked, as all their rows lie in one fold: {listed(map(quoted, found['unchecked']), SHOWN)}.")
    print("Rows chosen by suggest are harder than typical ones, so scores on them are too low.")


def show_run(run: Any, output: str, seconds: float) -> None:
    record, (minutes, rest) = run.record, divmod(round(seconds), 60)
    encoder = f" of {record.base_model}" if record.base_model else ""
    took = "" if run.trainer is None else f" It took {f'{minutes} min ' if minutes else ''}{rest} s."
    rows = counted(record.rows, "row") if record.rows else "the labels' names"
    if pool := record.settings.get("unlabelled_rows"):
        rows += f" and {counted(pool, 'unlabelled row')}"
    print(f"Saved {output}: {record.method} training{encoder} on {rows}.{took}")
    if agreed := record.agreement:
        print(
            f"It agrees with its teacher on {agreed['share']:.0%} of {agreed['rows']:,} unlabelled rows that it did "
            f"not learn from.\nIt answers {agreed['rows_a_second']:,.0f} rows a second, and the teacher "
            f"{agreed['teacher_rows_a_second']:,.1f}."
        )
    if is_verbose() and (curvature := getattr(run.model, "curvature", 0)):
        print(f"Curvature: {curvature:.3f}")
    if run.metrics:
        print(f"\nScores on {record.scored_on}:")
        show_scores(run.metrics)
    elif estimate := run.estimate:
        (low, high), title = estimate["interval"], run.task.headline.title
        print(
            f"\nRough estimate: {title} {estimate['value']:.0%} (95% interval {low:.0%} to {high:.0%})."
            f"\nThat is a trial model's, trained on {estimate['trained_on']:,} of the rows and scored on "
            f"{estimate['rows']:,} others. Yours had more to learn from, and is usually better."
        )
        show_baselines(estimate if title == "accuracy" else {"never_predicted": estimate.get("never_predicted")})


def show_export(made: Any) -> None:
    check = made.check
    print(
        f"Saved {made.folder}: {made.graph}, {made.size / 1e6:.1f} MB ({made.size / made.source_size:.0%} of torch's)."
    )
    print(f"\nBeside the model in torch, on {made.checked_on} ({counted(check.rows, 'row')}):")
    changed = "value, over the largest" if check.agreement is None else "probability"
    rows = [] if check.agreement is None else [("same answer", f"{check.agreement:.1%}")]
    rows.append((f"largest change in a {changed}", f"{check.largest_change:.2g}"))
    if check.score:
        rows.append((check.score, f"{check.source_score:.4f} -> {check.export_score:.4f}"))
    show_table([*rows, ("speed-up", f"{check.speed_up:.1f}x")], ["", ""])


def show_inspection(report: dict[str, Any]) -> None:
    task = report["task"] if report["trains_as"] in ("text", None) else report["trains_as"]
    print(f"Task {task}, {counted(report['rows'], 'row' if report['trains_as'] else 'unlabelled row')}.")
    print("Columns: " + "; ".join(f"{field} from {column_list(own)}" for field, own in report["columns"].items()) + ".")
    print("\nThe first rows, as the model sees them:")
    for row in report["first_rows"]:
        print("  " + "  ".join(f"{field}: {cell!r}" for field, cell in row.items()))
    if report["labels"]:
        print()
        show_table(report["labels"].items(), ["label", "count"])
    if "delta_rel" in report:
        print(f"\nThrough {report['model']}:")
        print(f"delta_rel {report['delta_rel']:.3f} +/- {report['delta_rel_std']:.3f} (0 for a tree)")
        print(f"delta_rel {report['delta_rel_noise']:.3f} for Gaussian noise of the same covariance")
        print(f"curvature {report['curvature']:.3f}")
