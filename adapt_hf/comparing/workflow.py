"""`compare`: labelled data in, a verdict on each method out."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from ..console import each_notice_once, honours_disable_tqdm, notice, progress_bar, without_notices
from ..data.cells import counted
from ..data.examples import input_keys
from ..data.splits import Splits, read_splits
from ..data.table import DataOptions
from ..errors import AdaptError, listed
from ..options import RUN_GROUPS, with_keywords
from ..recipes.encoders import default_encoders
from ..recipes.plan import Plan
from ..recipes.request import INCIDENTAL, Request
from ..runs.fitting.preflight import checked_plan, with_known_labels
from ..scoring.judging import Headline
from ..scoring.own_rows import without_training_rows
from ..scoring.pages import REPORT, refuse_others_report, write_text
from ..storage.identity import digest, input_digests
from ..storage.output import OutputFolder, locking_output
from ..tasks import TASKS
from ..version import __version__
from .choices import method_names, options_by_method, refuse_foreign
from .report import render_report
from .results import Results, revision_of, stored_results
from .standings import Standing, standings_of
from .trials import MonitorConfig, run_trial

METHODS = ("finetune", "probe", "auto")
HOLDOUT = 0.2
# The options that are the same for all methods.
SHARED = ("eval", "holdout", "shots", "preset", "model", "layers", "seed")

Planner = Callable[[str, int], tuple[Plan, Splits, Request]]


@dataclass(frozen=True)
class Comparison:
    """What `compare` found.

    Attributes:
        standings: One for each method, by its name, with the baseline first.
        failures: The `method`, `seed` and `error` of each run that failed. The same call tries them again.
        report: The path of `report.html`; `results.json` is beside it.
    """

    headline: Headline
    standings: dict[str, Standing]
    failures: list[dict[str, Any]]
    report: Path


@with_keywords(*RUN_GROUPS, without="method allow_seen")
@locking_output
@honours_disable_tqdm
def compare(
    data: Any,
    output: str | Path,
    *,
    methods: str | Sequence[str] = METHODS,
    seeds: int = 5,
    overwrite: bool = False,
    **options: Any,
) -> Comparison:
    """Train each method on the same splits and seeds, and say which are better or worse than the first.

    Each run is saved as it ends. The same call goes on where it stopped; with more seeds or methods it adds their runs.
    A method whose recipe has changed since its runs were saved is run again.

    Args:
        data: Labelled data, in any form that `fit` takes.
        output: The folder for `results.json` and `report.html`.
        methods: The baseline, then the methods to judge against it.
        seeds: The number of runs of each method, from `seed` on.
        overwrite: Discard the runs saved in `output`.
        options: `fit`'s, each for the methods that have it. With no rows to score on, each seed holds out a fifth.

    Raises:
        AdaptError: The data or the options cannot work, `output` holds another comparison, or every run failed.
    """
    names = method_names(methods)
    options = {name: value for name, value in options.items() if value is not None}
    refuse_foreign(options)
    shared = Request.of({name: options.pop(name, None) for name in SHARED} | vars(columns := DataOptions.take(options)))
    folder = OutputFolder(output)
    folder.check(resume=True, overwrite=overwrite)
    if not overwrite:
        refuse_others_report(folder.path, "compare")
    path = folder.path / "results.json"
    stored = None if overwrite else stored_results(path)
    shared = shared.as_begun(stored.settings if stored else None)
    asked = shared.run
    eval, holdout, shots, seed = asked.eval, asked.holdout, asked.shots, asked.seed
    if seeds < 1 or seed + seeds > 2**32:
        raise AdaptError(f"--seeds is {seeds} and --seed {seed}. Give one seed or more, all from 0 to {2**32 - 1}.")

    whole = read_splits(data, columns, eval, validation=holdout is None)
    whole = with_known_labels(whole, stored.labels() if stored else [], asked.model, columns.rename_labels)
    whole = whole.by_speaker(shared.data)
    holdout = HOLDOUT if holdout is None and whole.evaluation is None else holdout
    rows = digest([(part.rows, input_keys(part)) for part in (whole.train, whole.evaluation) if part])
    whole = without_training_rows(whole)
    draw = partial(whole.drawn, holdout, shots)
    model, layers = asked.model and str(asked.model), asked.layers
    if not model and len(encoders := default_encoders(whole.train, shared.preset)) == 1:
        model, layers = encoders[0].name, layers or encoders[0].layers
    begun: dict[str, Any] = {"model": model, "layers": layers, "preset": shared.preset}
    begun["group_column"] = stored and stored.settings.get("group_column")
    settings = {**begun, "holdout": holdout, "shots": shots, "adapt-hf": __version__}
    chosen = range(seed, seed + seeds)

    @cache
    def begun_with(seed: int) -> dict[str, Any]:
        """Where the rows choose the encoder, each seed's training rows choose it for all methods."""
        if model:
            return begun
        own = checked_plan(draw(seed), replace(shared, run=replace(asked, seed=seed))).identity.settings
        return begun | {"model": own["model"], "layers": own.get("layers")}

    def plan_of(method: str, seed: int) -> tuple[Plan, Splits, Request]:
        request = Request.of({**by_method[method], "method": method, "seed": seed}).as_begun(begun_with(seed))
        return checked_plan(splits := draw(seed), request), splits, request

    with each_notice_once():
        by_method = options_by_method(options, names, draw(seed), seed, begun_with(seed))
        given = {name: value for name, value in settings.items() if value is not None} | input_digests(model=model)
        results = Results(rows, given, {name: _stored_options(own) for name, own in by_method.items()})
        if stored:
            results.resume(stored, path)
            _drop_outdated(results, names, plan_of)
        _run_missing(results, path, plan_of, names, chosen)

    runs = sorted((run for run in results.runs if run.seed in chosen), key=lambda run: run.seed)
    trials = {name: [run for run in runs if run.method == name] for name in names}
    if not any(trials.values()):
        raise AdaptError(
            "Every run failed. The first, {method} with seed {seed}: {error}".format(**results.failures[0])
        )
    headline, report = TASKS[whole.reader.name].headline, folder.path / REPORT
    standings = standings_of(trials, headline)
    results.summary = {"headline": headline.name, "standings": [asdict(standing) for standing in standings]}
    results.save(path)
    write_text(report, render_report(whole, results, trials, standings))
    return Comparison(headline, dict(zip(names, standings, strict=True)), results.failures, report)


def _stored_options(options: dict[str, Any]) -> dict[str, Any]:
    """A method's options as `results.json` keeps them, without those that leave its runs as they are."""
    kept = {name: value for name, value in options.items() if not name.startswith(INCIDENTAL)}
    return json.loads(json.dumps(kept, default=str))


def _drop_outdated(results: Results, methods: list[str], plan_of: Planner) -> None:
    """All of a method's runs go at once, so that no verdict mixes two recipes."""
    for method in methods:
        with without_notices():
            runs = (run for run in results.runs if run.method == method)
            changes = next(filter(None, (results.outdated(run, *plan_of(method, run.seed)[:2]) for run in runs)), None)
        if changes:
            notice(f"{method} has changed since its runs were saved, so it is run again: {listed(changes, 3)}.")
            results.runs = [run for run in results.runs if run.method != method]


def _run_missing(results: Results, path: Path, plan_of: Planner, methods: list[str], seeds: range) -> None:
    """Seed by seed, so that the time left is known early and a stop leaves the methods level."""
    done = {(run.method, run.seed) for run in results.runs}
    missing = [(method, seed) for seed in seeds for method in methods if (method, seed) not in done]
    total = len(seeds) * len(methods)
    if len(missing) < total:
        notice(f"{path} already holds {total - len(missing)} of the {counted(total, 'run')}.")
    with progress_bar("Comparing", len(missing), smoothing=0, disable=not missing) as progress:

        def advance(share: float) -> None:
            progress.update(min(share, len(missing) - progress.n))

        for number, (method, seed) in enumerate(missing, 1):
            progress.set_description_str(f"Run {number} of {len(missing)}, {method} with seed {seed}")
            config = MonitorConfig(geometry=not any(run.method == method for run in results.runs), progress=advance)
            try:
                plan, splits, request = plan_of(method, seed)
                results.runs.append(run_trial(plan, splits, method, config, request.training)[0])
                results.revisions[method] = revision_of(plan)
            except KeyboardInterrupt:
                saved = counted(len(results.runs), "run")
                raise KeyboardInterrupt(f"Stopped with {saved} saved. Run the same command to go on.") from None
            except Exception as error:  # whatever it is, such as a lack of memory, the other runs may not share it
                cause = str(error) if isinstance(error, AdaptError) else f"{type(error).__name__}: {error}"
                results.failures.append({"method": method, "seed": seed, "error": cause})
                notice(f"{method} failed with seed {seed}, and the comparison goes on. {cause}")
            results.save(path)
            progress.update(number - progress.n)
