"""`fit`: labelled data in, a trained and saved model out."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...console import each_notice_once, honours_disable_tqdm, notice
from ...data.language import is_english
from ...data.splits import Splits
from ...errors import AdaptError, listed
from ...options import RUN_GROUPS, GrowthOptions, OutputOptions, PoolOptions, with_keywords
from ...recipes.plan import Plan
from ...recipes.request import Request
from ...storage.cards import language_codes
from ...storage.output import OutputFolder, locking_output
from ...storage.pushing import attach
from ...training.hub_trainer import repository_of
from ..machine import build_arguments
from ..training import Run, TrainHooks
from .distillation import train_as_planned
from .preflight import adding_classes, planned, with_known_labels
from .rows import gather
from .saving import FolderRun, scored


@with_keywords(*RUN_GROUPS, PoolOptions, GrowthOptions, OutputOptions)
@each_notice_once()
@locking_output
@honours_disable_tqdm
def fit(data: Any = None, output: str | Path | None = None, **options: Any) -> Run:
    """Train a model on labelled data.

    Args:
        data: A file, a folder of splits or clips, a Hub dataset id, a `Dataset`, a DataFrame or a list of dicts.
            It may be left out if `labels` lists the classes.
        output: The folder to save into. Without one, nothing is kept on the disk.
        options: Those below, and any field of the method's training arguments.

    Raises:
        AdaptError: The data or the options cannot work.
    """
    saving, growth = OutputOptions.take(options), GrowthOptions.take(options)
    request = Request.of(hub_options(options, saving.private, saved=output is not None))
    request = adding_classes(request) if growth.add_classes else request
    languages = language_codes(saving.language)
    if folder := None if output is None else OutputFolder(output):
        folder.check(saving.resume, saving.overwrite)
    elif saving.resume or saving.keep_checkpoints:
        raise AdaptError("resume and keep_checkpoints need an output folder.")
    # Reading the data may open --model, so bad arguments are refused first.
    args = build_arguments(request.method, request.training | ({"output_dir": str(folder.path)} if folder else {}))
    whole = gather(data, request)
    stored = folder.labels() if folder and saving.resume else []
    whole = with_known_labels(whole, stored, request.run.model, request.data.rename_labels)
    if folder and saving.resume:
        splits, plan = planned_as_begun(whole, request, folder, saving.overwrite)
    else:
        splits, plan = planned(whole, request)
    languages = languages or ["en"] * is_english(splits.train, splits.pool)
    plan = replace(plan, record=replace(plan.record, language=languages))
    if folder is None:
        run = scored(
            train_as_planned(plan, splits.train, TrainHooks(request.training, splits.evaluation)), plan, splits
        )
        attach(run.model, run.processor)
        return run
    with folder.explaining_failed_writes():
        run = FolderRun(folder, plan, splits, request.training, saving).run()
    attach(run.model, run.processor, folder.path)
    if args.push_to_hub and args.process_index == 0:
        notice(f"Pushed {push(run, folder.path, args)}")
    return run


def planned_as_begun(whole: Splits, request: Request, folder: OutputFolder, overwrite: bool) -> tuple[Splits, Plan]:
    """With the encoder and preset of the run in `folder`, unless that is another run's model and is to be replaced."""
    splits, plan = planned(whole, request.as_begun(folder.stored_settings()))
    if overwrite and not folder.whole_checkpoints() and not folder.finished(plan.identity):
        return planned(whole, request)
    return splits, plan


def hub_options(options: dict[str, Any], private: bool, saved: bool) -> dict[str, Any]:
    """`options` with the trainer set to leave the one push to `fit`. Refuses those that would have no effect."""
    given = [name for name, value in options.items() if name.startswith("hub_") and value not in (None, False)]
    if not options.get("push_to_hub"):
        if unused := ["private"] * private + given:
            raise AdaptError(f"Nothing is pushed without --push_to_hub. Add it, or leave out {listed(unused)}.")
        return options
    if not saved:
        raise AdaptError("push_to_hub needs an output folder, where the model is safe if the push fails.")
    if "hub_always_push" in given or options.get("hub_strategy") not in (None, "end"):
        raise AdaptError("The model is pushed once, when it is finished. Leave out hub_strategy and hub_always_push.")
    if private and options.get("hub_private_repo") is False:
        raise AdaptError("private and hub_private_repo contradict each other. Give one of them.")
    return {**options, "hub_strategy": "end", **({"hub_private_repo": True} if private else {})}


def push(run: Run, folder: Path, args: Any) -> str:
    """Push a run that has just been saved in `folder`. Returns the commit's address."""
    repository = repository_of(args)
    settings = {"private": repository.private, "token": repository.token, "revision": repository.revision}
    try:
        return run.model.push_to_hub(repository.id, **settings).commit_url
    except AdaptError as error:
        command = shlex.join(
            ["adapt-hf", "push", str(folder), repository.id, *["--private"] * bool(repository.private)]
        )
        again = "the same command with --resume" if repository.revision else command
        raise AdaptError(f"{error} The model is safe in {folder}. To push it, run {again}") from error
