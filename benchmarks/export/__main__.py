"""What exports change in the answers, and how fast they are beside SetFit. Run it with OMP_NUM_THREADS=1."""

import sys
from functools import partial
from pathlib import Path
from statistics import fmean

from ..runner import Job, Run, markdown, parser_for, run_missing, saved_runs
from .cases import CASES, Case
from .quality import measure_quality
from .quantisers import measure_quantisers
from .speed import RACES, measure_speed, measure_start

RACERS = {"setfit": "SetFit", "setfit-onnx": "SetFit's ONNX", "torch": "Ours, torch", "float": "float", "int8": "int8"}
# The quantisers touch only the encoder, so they are compared on a frozen one.
QUANTISED = {"quantisers": Case("trec-16", "fast", 200, {"method": "probe"})}


def quality_table(runs: list[Run]) -> str:
    rows = [
        [
            run["name"],
            run["encoder"].partition("/")[2],
            run["rows"],
            f"{run['float_change']:.0e}" if "float_change" in run else "",
            "{:.1f} / {:.1f}".format(*(100 * one for one in run["score"])),
            "{:.3f} / {:.3f}".format(*run["ece"]),
            f"{run['agreement']:.1%}",
            f"{run['megabytes'][1]:.0f} MB, {run['megabytes'][1] / run['megabytes'][0]:.0%}",
        ]
        for run in runs
    ]
    score, ece = (fmean(run[key][1] - run[key][0] for run in runs) for key in ("score", "ece"))
    rows.append(["Mean change", "", "", "", f"{100 * score:+.2f}", f"{ece:+.4f}", "", ""])
    headings = [
        "Model",
        "Encoder",
        "Rows",
        "Float: largest change",
        "Score, torch / int8",
        "ECE",
        "Same answer",
        "Size",
    ]
    return markdown(headings, rows)


def speed_table(runs: list[Run], key: str) -> str:
    def cell(times: dict[str, float], who: str) -> str:
        return f"{times[who]:.1f} ({times[who] / times['setfit']:.2f}x)" if who in times else ""

    rows = [[run["name"], *(cell(run[key], who) for who in RACERS)] for run in runs if key in run]
    return markdown([key.replace("_", " "), *RACERS.values()], rows)


def quantisers_table(runs: list[Run]) -> str:
    formats = {"agreement": ".1%", "mean_change": ".3f", "batch_change": ".0e", "speed": ".2f"}
    rows = [
        [run["encoder"].partition("/")[2], way, *(format(found[key], formats[key]) for key in formats)]
        for run in runs
        for way, found in run.get("ways", {}).items()
        if way != "float"
    ]
    return markdown(["Encoder", "Quantiser", "Same answer", "Mean change", "Alone or in a batch", "Speed"], rows)


def main() -> int:
    parser = parser_for("export", __doc__)
    parser.add_argument("--work", type=Path, default=Path("outputs/export"), help="keeps the models and their exports")
    parser.add_argument(
        "--only", nargs="+", choices=[*CASES, *RACES, *QUANTISED, "start"], metavar="NAME", help="what to run"
    )
    args, failed = parser.parse_args(), 0
    if args.data:
        works = {name: partial(measure_quality, case) for name, case in CASES.items()}
        works |= {race: partial(measure_speed, race) for race in RACES} | {"start": partial(measure_start)}
        works |= {name: partial(measure_quantisers, case) for name, case in QUANTISED.items()}
        jobs = [Job({"name": name}, partial(works[name], args.data, args.work)) for name in args.only or works]
        failed = run_missing(jobs, args.results, args.workers)
    runs = saved_runs(args.results)
    if scored := [run for name in CASES for run in runs if run["name"] == name]:
        print(quality_table(scored))
    print("", speed_table(runs, "rows_a_second"), speed_table(runs, "one_row_ms"), quantisers_table(runs), sep="\n\n")
    for run in runs:
        for key in run.keys() & {"shares", "seconds", "setfit_onnx_fault"}:
            print(f"\n{run['name']}, {key}: {run[key]}")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
