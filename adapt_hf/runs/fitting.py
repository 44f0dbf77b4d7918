"""`fit`: labelled data in, a trained and saved model out."""

import shlex
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from accelerate import PartialState

from ..console import each_notice_once, honours_disable_tqdm, notice
from ..data.language import is_english
from ..data.splits import Splits
from ..errors import AdaptError, listed
from ..options import RUN_GROUPS, GrowthOptions, OutputOptions, PoolOptions, with_keywords
from ..recipes.plan import Plan
from ..recipes.request import Request
from ..storage.cards import language_codes, record_of, save_card, write_card
from ..storage.checkpoints import Checkpoints, Interrupted, checkpoints_in, deferring_signals, handling_signals
from ..storage.files import save_model
from ..storage.locking import locking_output
from ..storage.output import TEACHER, OutputFolder
from ..storage.pushing import attach
from ..training.hub_trainer import repository_of
from ..training.trainer import AdaptTrainer
from .gathering import gather
from .growing import adding_classes
from .machine import build_arguments
from .predictor import Predictor, load, summary
from .preflight import checked_plan, with_known_labels
from .teaching import train_as_planned
from .training import Oversight, Run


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
    languages, asked = language_codes(saving.language), request.run
    if folder := None if output is None else OutputFolder(output):
        folder.check(saving.resume, saving.overwrite)
    elif saving.resume or saving.keep_checkpoints:
        raise AdaptError("resume and keep_checkpoints need an output folder.")
    whole = gather(data, request)
    whole = with_known_labels(whole, folder.labels() if folder and saving.resume else [], asked.model)
    splits, plan = planned(whole, request.as_begun(folder.stored_settings() if folder and saving.resume else None))
    replaces = folder and saving.resume and saving.overwrite and not folder.whole_checkpoints()
    if folder and replaces and not folder.finished(plan.record.fingerprint or ""):
        splits, plan = planned(whole, request)  # the model that is to be replaced has no say
    languages = languages or ["en"] * is_english(splits.train, splits.pool)
    plan = replace(plan, record=replace(plan.record, language=languages))
    if folder is None:
        run = scored(train_as_planned(plan, splits.train, Oversight(request.training, splits.evaluation)), plan, splits)
        attach(run.model, run.processor)
        return run
    arguments = {**request.training, "output_dir": str(folder.path)}
    args = build_arguments(plan.method, arguments)
    with folder.explaining_failed_writes():
        if saving.resume and is_finished(plan, folder, saving, args.should_save):
            done = load(folder.path)
            run = scored(
                Run(done.task, done.model, done.processor, estimate=record_of(done.model).estimate), plan, splits
            )
        else:
            run = train_into(folder, plan, splits, arguments, saving)
    attach(run.model, run.processor, folder.path)
    if args.push_to_hub and args.process_index == 0:
        notice(f"Pushed {push(run, folder.path, args)}")
    return run


def planned(whole: Splits, request: Request) -> tuple[Splits, Plan]:
    splits = whole if request.first_format else whole.by_speaker(request.data)
    splits = splits.drawn(request.run.holdout, request.run.shots, request.run.seed)
    return splits, checked_plan(splits, request)


def scored(run: Run, plan: Plan, splits: Splits) -> Run:
    """The run with its scores, which also go into the model's record."""
    run.metrics = {} if splits.evaluation is None else run.score([splits.evaluation])
    if run.trainer is not None:
        record = replace(plan.record, scores=summary(run.metrics), estimate=run.estimate)
        replace(record, never_predicted=run.metrics.get("never_predicted", [])).store(run.model.config)
    return run


def is_finished(plan: Plan, folder: OutputFolder, saving: OutputOptions, writes: bool) -> bool:
    with PartialState().main_process_first():
        folder.finish_replacing()
    if finished := folder.finished(plan.record.fingerprint or ""):
        notice(f"{folder.path} already holds this run's finished model.")
        if writes:
            folder.release(saving.keep_checkpoints)
    return finished


def resume_point(plan: Plan, folder: OutputFolder, overwrite: bool) -> Path | None:
    checkpoint = folder.resume_point(dict(plan.identity), mixes=plan.method.mixup_name is not None)
    if checkpoint is None:
        if folder.holds_model() and not overwrite:
            raise AdaptError(
                f"Cannot resume: {folder.path} holds a finished model from other data or settings. "
                "Give another --output, or --overwrite to replace it."
            )
        if not (folder.path / TEACHER).exists():
            notice(f"{folder.path} has no whole checkpoint; starting from the beginning.")
        return None
    notice(f"Resuming from {checkpoint}.")
    if len(list(checkpoint.glob("rng_state*.pth"))) != PartialState().num_processes:
        notice("It was saved by another number of processes, so the model will differ from an unbroken run's.")
    return checkpoint


def stop_calibrating(number: int, frame: object = None) -> None:
    message = "Stopped while calibrating, with the training saved. Run the same command with --resume to go on."
    raise Interrupted(message, number)


def stop_labelling(number: int, frame: object = None) -> None:
    message = "Stopped while labelling the pool, with the teacher saved. Run the same command with --resume to go on."
    raise Interrupted(message, number)


def kept_teacher(folder: OutputFolder, plan: Plan, splits: Splits, arguments: dict[str, Any]) -> Predictor:
    """The teacher is a run of its own within the folder, and goes on from whatever is there."""
    own = OutputFolder(folder.path / TEACHER)
    saving = OutputOptions(resume=own.holds_model() or bool(own.whole_checkpoints()), overwrite=True)
    if saving.resume and is_finished(plan, own, saving, PartialState().is_main_process):
        return load(own.path)
    shared = {name: value for name, value in arguments.items() if name.startswith(("save_", "disable_tqdm"))}
    return train_into(own, plan, replace(splits, evaluation=None), {**shared, "output_dir": str(own.path)}, saving)


def train_into(
    folder: OutputFolder, plan: Plan, splits: Splits, arguments: dict[str, Any], saving: OutputOptions
) -> Run:
    """Train with checkpoints in the folder, and leave the model there."""
    keep, identity, by_clock = saving.keep_checkpoints, dict(plan.identity), "save_strategy" not in arguments
    checkpoint = resume_point(plan, folder, saving.overwrite) if saving.resume else None
    handlers = ExitStack()

    if not saving.resume and PartialState().is_main_process:
        folder.drop_teacher()

    def teach(own: Plan) -> Predictor:
        PartialState().wait_for_everyone()
        if PartialState().is_main_process:
            folder.claim(checkpoint)
            folder.claim_teacher(identity)
        PartialState().wait_for_everyone()
        teacher = kept_teacher(folder, own, splits, arguments)
        handlers.enter_context(handling_signals(stop_labelling))
        return teacher

    def start(trainer: AdaptTrainer) -> None:
        args = trainer.args
        trainer.accelerator.wait_for_everyone()
        if args.should_save:
            folder.claim(checkpoint)
        # `Checkpoints` removes old checkpoints only once a new one is whole; Trainer would do so a moment before.
        limit, args.save_total_limit = args.save_total_limit or (None if keep else 1), None
        signals = handlers.enter_context(deferring_signals())
        trainer.add_callback(Checkpoints(trainer.accelerator, identity, limit, by_clock, plan.calibrates, signals))
        trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
        if plan.calibrates:
            handlers.enter_context(handling_signals(stop_calibrating))
            if signals:
                stop_calibrating(signals[-1])

    with handlers:
        stage = "Teacher" if folder.path.name == TEACHER else "Training"
        run = train_as_planned(plan, splits.train, Oversight(arguments, splits.evaluation, start, stage), teach)
    assert run.trainer is not None
    with deferring_signals():
        scored(run, plan, splits)
        if run.trainer.args.should_save:
            with folder.replacing_model() as draft:
                save_model(run.model, run.processor, draft)
                save_card(write_card(run.model, record_of(run.model)), folder.path, draft)
            if not keep and run.trainer.args.save_strategy != "no" and checkpoints_in(folder.path):
                notice("Removing the checkpoints of the finished run; --keep-checkpoints keeps them.")
            folder.release(keep)
        run.trainer.accelerator.wait_for_everyone()
    return run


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
