"""The results in benchmarks/papers/README.md, worked out from the saved runs."""

from collections import Counter
from collections.abc import Iterator
from statistics import fmean
from typing import Any

from adapt_hf.comparing.bootstrap import Interval, interval, wilcoxon

from ..runner import markdown
from .jobs import INSPECT, Job, claims_on, job_of
from .measures import MEASURES, Measure, Run
from .presets import DELTAS, TABLES, Table
from .sets import PAPER, SETS

MARKER = "<!-- Written by `python -m benchmarks.papers --page`, from here to the end. -->"
NOT_RUN, NOISE = "not run", "within noise"
VERDICTS = {1: "reproduced", -1: "not reproduced", 0: NOISE}
DELTA_TITLE = "ADAPT tables 2 to 5: δ by data set"

Runs = dict[str, dict[int, Run]]
Row = list[Any]


def verdict_on(gap: Interval, measure: Measure, printed: float | None) -> str:
    side = measure.wanted * gap.side_of(measure.threshold)
    if printed is not None and side >= 0 and measure.wanted * gap.side_of(printed / 100) < 0:
        return "smaller than the paper's" if side else "excludes the paper's gap"
    return VERDICTS[side]


def claim_rows(table: Table, name: str, runs: Runs) -> Iterator[Row]:
    """The claims on one set that have two seeds or more, each ending in its verdict."""
    measure, claims = MEASURES[table.measure], claims_on(table, name)
    for claim in claims:
        sides = [runs.get(job_of(table, name, label).arm, {}) for label in claim if label]
        seeds = [seed for seed in sides[0] if seed in sides[-1]]
        if len(seeds) < 2:
            continue
        others = [sides[-1][seed] for seed in seeds]
        tallies = [[measure.read(side[seed], others, table.targets.get(name)) for seed in seeds] for side in sides]
        gap = interval(*tallies, comparisons=len(claims))
        p = wilcoxon(*tallies) if len(sides) == 2 else None
        printed = None if name in PAPER else table.printed_gap(claim, SETS[name].like)
        yield [
            SETS[name].title + ("" if name in PAPER else " (reduced)"),
            " against ".join(filter(None, claim)),
            " against ".join(f"{100 * fmean(one.score for one in side):z.1f}" for side in tallies),
            "{:+z.1f} ({:+z.1f} to {:+z.1f})".format(*(100 * bound for bound in gap)),
            "-" if printed is None else f"{printed:+.1f}",
            len(seeds),
            "-" if p is None else f"{p:.2f}",
            verdict_on(gap, measure, printed),
        ]


def section(table: Table, runs: Runs) -> tuple[str, list[str], list[str]]:
    """Its text, and the verdicts at the paper's scale and at the reduced one."""
    rows = {name: list(claim_rows(table, name, runs)) for name in [*table.sets, *table.reduced]}
    printed = (
        [
            SETS[name].title,
            *("-" if figure is None else f"{figure:.{3 if figure < 10 else 2}f}" for figure in figures),
            "below" if rows[name] else NOT_RUN,
        ]
        for name, figures in table.sets.items()
    )
    parts = [f"### {table.title}", f"{table.says} {table.differs}".strip()]
    parts.append(markdown(["In the paper", *table.columns, "At its scale"], printed))
    if ours := [row for own in rows.values() for row in own]:
        unit = MEASURES[table.measure].unit
        headings = [
            "Our runs",
            "Claim",
            unit[0].upper() + unit[1:],
            "Gap",
            "The paper's",
            "Seeds",
            "Wilcoxon p",
            "Verdict",
        ]
        parts.append(markdown(headings, ours))
    paper, reduced = ([row[-1] for name in names for row in rows[name]] for names in (table.sets, table.reduced))
    return "\n\n".join(parts), paper, reduced


def delta_section(runs: Runs) -> tuple[str, list[str], list[str]]:
    rows, paper, reduced = [], [], []
    for name, (printed, small) in DELTAS.items():
        start = [SETS[name].title.partition(",")[0], f"{printed:.2f}"]
        found = {one: runs[arm][0] for one in (name, small) if one and (arm := Job(one, INSPECT, {}).arm) in runs}
        for one, run in found.items():
            delta, spread, noise = run["delta_rel"], run["delta_rel_std"], run["delta_rel_noise"]
            verdict = VERDICTS[(delta < noise - 2 * spread) - (delta > noise + 2 * spread)]
            (paper if one in PAPER else reduced).append(verdict)
            rows.append([*start, run["encoder"], f"{delta:.2f} ± {spread:.2f}", f"{noise:.2f}", verdict])
        if not found:
            rows.append([*start, "-", "-", "-", NOT_RUN])
    text = (
        "The data is tree-like. We count that as reproduced where δ_rel lies more than twice its spread below that of "
        "Gaussian noise with the same covariance. δ_rel cannot exceed 1, so MRPC's figure is a fault of the paper or "
        "of our copy, which also lacks RTE's."
    )
    table = markdown(["Set", "In the paper", "Our encoder", "δ_rel", "Noise", "Verdict"], rows)
    return f"### {DELTA_TITLE}\n\n{text}\n\n{table}", paper, reduced


def setups(runs: Runs) -> str:
    """How the saved runs were really made, whatever the presets say today."""
    rows = {}
    for arm, seeds in runs.items():
        name, method, _ = arm.split(" ", 2)
        if method != INSPECT:
            run = seeds[min(seeds)]
            settings = run["settings"]
            length = settings.get("max_steps") or f"{settings['num_train_epochs']:g} epochs"
            shared = [SETS[name].title, run["encoder"], run["training_rows"], len(run["tallies"]["earned"]), length]
            rows[(name, run["encoder"], length, run["device"])] = [*shared, run["device"], run["workers"]]
    headings = ["Set", "Encoder", "Training rows", "Scored rows", "Steps", "Device", "Runs at once"]
    return markdown(headings, rows.values()) if rows else "No runs are saved."


def counted(verdicts: list[str]) -> str:
    return ", ".join(f"{count} {verdict}" for verdict, count in Counter(verdicts).most_common()) or NOT_RUN


def results_text(runs: Runs) -> str:
    sections = {table.title: section(table, runs) for table in TABLES.values()} | {DELTA_TITLE: delta_section(runs)}
    ordered = sorted(
        sections.items(), key=lambda item: (item[0].split()[0], "table" not in item[0].split()[1], item[0])
    )
    overview = ([title, counted(paper), counted(reduced)] for title, (_, paper, reduced) in ordered)
    parts = [
        "## Verdicts",
        markdown(["Result", "Claims at the paper's scale", "Claims at the reduced scale"], overview),
        "## The saved runs",
        setups(runs),
        "## Each result",
        *(text for _, (text, *_) in ordered),
    ]
    return "\n\n".join(parts) + "\n"
