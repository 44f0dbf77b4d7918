"""`review`: labelled data in; the scores to expect, and the doubtful labels, out."""

import gc
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..console import each_notice_once, honours_disable_tqdm, notice, without_notices
from ..data.cells import counted
from ..data.examples import Examples
from ..data.sampling import units_of
from ..errors import AdaptError
from ..options import RUN_GROUPS, PoolOptions, with_keywords
from ..recipes.request import Request
from ..runs.fitting.distillation import train_as_planned
from ..runs.fitting.leakage import earlier_models
from ..runs.fitting.preflight import announced, checked_plans, drawn, with_known_labels
from ..runs.fitting.rows import gather
from ..runs.training import TrainHooks
from ..scoring.judging import ACCURACY
from ..scoring.pages import OWNERS, REPORT, refuse_others_report, write_json, write_text
from ..storage.output import locking_output
from .corrections import changed_sheet, refuse_sheet_as_data, sheet_digest, write_sheet
from .folds import Job, jobs_of, unlearned_classes
from .frozen import frozen_features, frozen_scores
from .progress import Progress, stored_progress
from .report import answers_of, findings_of, listed_suspects, page_of
from .suspects import DOUBTFUL, suspects_of

FINDINGS = "review.json"
_OWN_ROWS = "each row is scored in its turn, by a model that did not see it. To score other rows, use train --eval."
_NO_MODEL = "review keeps no model. Leave it out, and give it to train."
# Options of `train` that have no place here, by how their names start.
REFUSED = {
    **dict.fromkeys(
        ("eval", "holdout", "allow_seen", "do_eval", "load_best_model", "metric_for_best", "greater_is"), _OWN_ROWS
    ),
    **dict.fromkeys(("keep_checkpoints", "save_", "push_to_hub", "hub_", "private", "language"), _NO_MODEL),
    "add_classes": "the new classes' rows alone cannot show how the model will do. Review the rows of all classes.",
}


@with_keywords(*RUN_GROUPS, PoolOptions, without="eval holdout allow_seen")
@each_notice_once()
@locking_output
@honours_disable_tqdm
def review(data: Any, output: str | Path, *, folds: int = 4, overwrite: bool = False, **options: Any) -> dict[str, Any]:
    """Cross-validate what `fit` would train, and rank the labels by how doubtful they are.

    Each run is saved as it ends, and the same call goes on where it stopped.

    Args:
        data: Labelled data, in any form that `fit` takes.
        output: The folder for `review.json`, `report.html` and `suspects.xlsx`.
        folds: The number of parts, each of which is answered by a model trained on the others.
        overwrite: Discard the runs saved in `output`. A file of suspects that was corrected is never replaced.
        options: `fit`'s, but for those about rows to score on and about saving the model.

    Returns:
        What `review.json` holds.

    Raises:
        AdaptError: The data or the options cannot work, or `output` holds another review.
    """
    folder = Path(output).expanduser()
    if data is None:
        raise AdaptError("review needs labelled rows. adapt-hf suggest picks some to label.")
    request = _request(options, folds, overwrite)
    path = folder / OWNERS["review"]
    refuse_others_report(folder, "review")
    refuse_sheet_as_data(folder, data)
    stored = stored_progress(path, overwrite)
    corrected = changed_sheet(folder, stored.sheets if stored else {})
    if corrected and (overwrite or not stored):
        raise AdaptError(
            f"{corrected} may hold your corrections, so it is not replaced. Move it, or give another --output."
        )

    whole = with_known_labels(gather(data, request, scoring=False), [], request.run.model, request.data.rename_labels)
    if whole.evaluation:
        notice(f"{whole.evaluation.source} is left alone: review scores the training rows. evaluate scores others.")
    request = request.as_begun(stored.settings if stored and not overwrite else None)
    splits = drawn(replace(whole, evaluation=None, scored_on=None), request)
    plan = announced((choice := checked_plans(splits, request)).best(), splits)
    for model in (earlier := earlier_models(plan, request)):
        model.check("Give a plain encoder in its place, or review only the rows that are new to it.", whole.train)
    warning = " ".join(model.warning for model in earlier if model.warning)
    rows, units = plan.task.conform(splits.train, list(plan.outputs)), units_of(splits.train)
    jobs, half = jobs_of(splits, units, folds, plan, choice.best)
    progress = Progress(plan.identity.data, {**plan.identity.settings, **plan.identity.digests, "folds": len(jobs)})
    if len(choice.plans) > 1:  # so that a review which goes on still lets each fold choose
        progress.settings |= {"model": None, "layers": request.run.layers}
    if stored and not overwrite:
        stored.check_same(progress, path)
        progress = replace(stored, settings=progress.settings)
    progress.sheets = stored.sheets if stored else {}
    _run_missing([*jobs, half] if half else jobs, rows, progress, path, request.training)
    if progress.frozen is None and rows.kind == "text" and plan.task.headline == ACCURACY:
        progress.frozen = frozen_scores(
            frozen_features(plan, rows), plan.outputs, *filter(None, [rows, plan.names])
        ).tolist()
        progress.save(path)

    unlearned = unlearned_classes([splits.reader.classes_of(row) for row in rows.rows], jobs)
    suspects = suspects_of(rows, list(answers_of(jobs, progress).values()), progress.frozen, unlearned)
    if sheet := changed_sheet(folder, progress.sheets):
        notice(f"{sheet} has been changed since it was written, so it stays as it is.")
    else:
        sheet = write_sheet(folder, rows, suspects, request.data)
        progress.sheets = {sheet.name: sheet_digest(sheet)}
        progress.save(path)
    found = findings_of(plan, rows, units, jobs, half, progress)
    found |= {"sheet": sheet.name, "doubtful": sum(one.doubt >= DOUBTFUL for one in suspects)}
    found["unchecked"] = sorted(set().union(*unlearned))
    found["suspects"] = listed_suspects(rows, suspects, jobs)
    write_json(folder / FINDINGS, found)
    write_text(folder / REPORT, page_of(found, rows, suspects, warning=warning))
    return found


def _request(options: dict[str, Any], folds: int, overwrite: bool) -> Request:
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise AdaptError("review runs in one process. Start it without torchrun or accelerate launch.")
    if not isinstance(folds, int) or folds < 2:
        raise AdaptError(f"folds is {folds!r}; give a whole number, 2 or more.")
    if options.pop("resume", False) and overwrite:
        raise AdaptError("review goes on where it stopped unless --overwrite is given. Leave out one of the two.")
    for name in (name for name, value in options.items() if value is not None and value is not False):
        if reason := next((reason for start, reason in REFUSED.items() if name.startswith(start)), None):
            raise AdaptError(f"{name} is not an option of review: {reason}")
    return Request.of(options)


def _run_missing(jobs: list[Job], rows: Examples, progress: Progress, path: Path, arguments: dict[str, Any]) -> None:
    if progress.answers:
        notice(f"{path.parent} already holds {len(progress.answers)} of the {counted(len(jobs), 'run')}.")
    for job in (job for job in jobs if job.name not in progress.answers):
        try:
            with without_notices():  # they would be about a part of the rows
                run = train_as_planned(job.plan, rows.select(job.seen), TrainHooks(arguments, description=job.name))
                progress.answers[job.name] = run.answer(rows.select(job.unseen))
        except KeyboardInterrupt:
            saved = counted(len(progress.answers), "run")
            raise KeyboardInterrupt(f"Stopped with {saved} saved. Run the same command to go on.") from None
        progress.save(path)
        del run  # or two models would be in memory during the next run
        gc.collect()
