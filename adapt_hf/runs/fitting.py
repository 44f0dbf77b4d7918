"""`fit`: labelled data in, a trained and saved model out."""

import tempfile
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from transformers import EvalPrediction, PrinterCallback, ProgressCallback

from ..console import notice
from ..data.splits import read_splits
from ..errors import AdaptError
from ..recipes.arguments import Options, build_arguments, refusing_options
from ..recipes.building import encoder_config
from ..recipes.methods import parse_method
from ..recipes.plan import Plan, make_plan
from ..storage.cards import language_codes, save_card, write_card
from ..storage.checkpoints import Checkpoints, checkpoints_in
from ..storage.files import save_model
from ..storage.output import OutputFolder
from ..storage.pushing import attach
from ..training.progress import Progress
from ..training.trainer import AdaptTrainer
from .calibration import Calibration
from .predictor import Predictor, load
from .publishing import hub_options, push_run


@dataclass
class Run(Predictor):
    """A finished run.

    Attributes:
        metrics: Scores on the evaluation rows, as `adapt-hf evaluate --json` gives them; empty without such rows.
        trainer: The trainer, with its logs in `state.log_history`. `None` if `resume` found the run finished.
    """

    metrics: dict[str, Any] = field(default_factory=dict)
    trainer: AdaptTrainer | None = None


def fit(
    data: Any,
    output: str | Path | None = None,
    *,
    eval: Any = None,
    holdout: float | None = None,
    model: str | Path | None = None,
    method: str = "auto",
    shots: int | None = None,
    seed: int = 42,
    max_length: int | None = None,
    freeze: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
    keep_checkpoints: bool = False,
    language: str | list[str] | None = None,
    private: bool = False,
    **options: Any,
) -> Run:
    """Train a model on labelled data.

    Args:
        data: A file, a folder of splits or clips, a Hub dataset id, a `Dataset`, a DataFrame or a list of dicts.
        output: The folder to save into. Without one, nothing is kept on the disk.
        eval: Data to score on, in place of a validation split in `data`.
        holdout: The share of `data` to score on and not train on.
        model: An encoder, or one of our models to go on from. By default it follows from the data.
        method: `auto`, a head, a mixup, or `head+mixup`.
        shots: Keep this many rows a class, drawn by the seed.
        max_length: The tokens kept of a row.
        freeze: `none`, `embeddings` or `encoder`. By default it follows from the method.
        resume: Go on from the latest checkpoint in `output`.
        overwrite: Replace a model or an unfinished run in `output`.
        keep_checkpoints: Leave the checkpoints in `output` when the run ends.
        language: The rows' language for the model card, as ISO 639 codes. English is found without it.
        private: With `push_to_hub=True`, push to a private repository.
        options: Column options such as `text_column`, head options such as `bottleneck_size`, `calibrate`,
            `name_rows`, and any field of the method's training arguments.

    Raises:
        AdaptError: The data or the options cannot work.
    """
    chosen = parse_method(method)
    given = Options.sort(hub_options(options, private, saved=output is not None), chosen)
    languages = language_codes(language)
    if eval is not None and holdout is not None:
        raise AdaptError("Give --eval or --holdout, not both: each says which rows to score on.")
    if not 0 <= seed < 2**32:
        raise AdaptError(f"The seed is {seed}; give a whole number from 0 to {2**32 - 1}.")
    if output is None and (resume or keep_checkpoints):
        raise AdaptError("resume and keep_checkpoints need an output folder.")
    with ExitStack() as stack:
        folder = OutputFolder(stack.enter_context(tempfile.TemporaryDirectory()) if output is None else output)
        folder.check(resume, overwrite)
        splits = read_splits(data, given.data, eval, validation=holdout is None)
        splits = (splits if holdout is None else splits.held_out(holdout, seed)).with_shots(shots, seed)
        plan = make_plan(splits, chosen, given, model, seed, max_length, freeze)
        plan.record.language = languages or splits.task.language(splits.train)
        trainer = build_trainer(plan, folder, seed)
        with folder.explaining_failed_writes():
            run = finished_run(plan, trainer, folder, overwrite, keep_checkpoints) if resume else None
            run = run or train(plan, trainer, folder, resume, keep_checkpoints, save=output is not None)
        attach(run.model, run.processor, folder.path)
        if trainer.args.push_to_hub and trainer.is_world_process_zero():
            notice(f"Pushed {push_run(run, folder.path, trainer.repository())}")
        return run


def build_trainer(plan: Plan, folder: OutputFolder, seed: int) -> AdaptTrainer:
    task, evaluation, config = plan.splits.task, plan.splits.evaluation, plan.model.config
    args = build_arguments(plan.method, plan.training, str(folder.path), seed, encoder_config(config).hidden_size)
    evaluates = args.eval_strategy != "no" or args.eval_on_start
    if (evaluates or args.do_eval) and evaluation is None:
        raise AdaptError("Evaluation needs rows to score. Give --eval or --holdout.")
    if args.load_best_model_at_end:
        notice("The evaluation rows choose the checkpoint, so their scores will flatter it a little.")

    def compute_metrics(prediction: EvalPrediction) -> dict[str, Any]:
        scores, best = summary(task.compute_metrics(prediction, config)), args.metric_for_best_model or "loss"
        if best.removeprefix("eval_") not in ("loss", *scores):
            raise AdaptError(f"metric_for_best_model is {best}; choose one of loss, {', '.join(scores)}.")
        return scores

    plan.model.to(args.device)
    rows = plan.encode_training(plan.splits.train)
    scored = task.encode(evaluation, plan.processor, config) if evaluates and evaluation else None
    with refusing_options():
        return plan.method.mixup.trainer(
            model=plan.model,
            args=args,
            data_collator=task.collator(plan.processor),
            train_dataset=rows,
            eval_dataset=scored,
            processing_class=plan.processor,
            compute_metrics=compute_metrics,
        )


def summary(scores: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in scores.items() if isinstance(value, int | float)}


def finished_run(
    plan: Plan, trainer: AdaptTrainer, folder: OutputFolder, overwrite: bool, keep_checkpoints: bool
) -> Run | None:
    """The run, if there is nothing left to resume."""
    with trainer.accelerator.main_process_first():
        folder.finish_replacing()
    if not folder.finished(plan.record.fingerprint or ""):
        if folder.holds_model() and not (overwrite or folder.whole_checkpoints()):
            raise AdaptError(
                f"Cannot resume: {folder.path} holds a finished model from other data or settings. "
                "Give another --output, or --overwrite to replace it."
            )
        return None
    notice(f"{folder.path} already holds this run's finished model.")
    if trainer.args.should_save:
        folder.release(keep_checkpoints)
    done = load(folder.path)
    metrics = {} if plan.splits.evaluation is None else done.score([plan.splits.evaluation])
    return Run(done.task, done.model, done.processor, metrics)


def train(plan: Plan, trainer: AdaptTrainer, folder: OutputFolder, resume: bool, keep: bool, save: bool) -> Run:
    args, calibration = trainer.args, Calibration(plan, trainer) if plan.calibrates else None
    start = folder.resume_point(plan.identity) if resume else None
    if resume:
        notice(
            f"Resuming from {start}."
            if start
            else f"{folder.path} has no whole checkpoint; starting from the beginning."
        )
    trainer.accelerator.wait_for_everyone()
    if args.should_save:
        folder.claim(resume)

    # `Checkpoints` removes old checkpoints only once a new one is whole; Trainer would do so a moment before.
    limit, args.save_total_limit = args.save_total_limit or (None if keep else 1), None
    checkpoints = Checkpoints(
        trainer.accelerator, plan.identity, limit, by_clock=save and "save_strategy" not in plan.training
    )
    progress = Progress(bar=not plan.training.get("disable_tqdm"), every_log="logging_steps" in plan.training)
    for stock in (ProgressCallback, PrinterCallback):
        trainer.remove_callback(stock)
    trainer.add_callback(progress)
    trainer.add_callback(checkpoints)

    run = Run(plan.splits.task, plan.model, plan.processor, trainer=trainer)
    plan.record.store(plan.model.config)
    signals = checkpoints.catching_signals if save else nullcontext
    with signals():
        try:
            with refusing_options(while_true=lambda: not trainer.state.global_step):
                trainer.train(resume_from_checkpoint=start and str(start))
        finally:
            progress.close()
        if not all(parameter.isfinite().all() for parameter in plan.model.parameters() if parameter.requires_grad):
            raise AdaptError(
                "The last step left weights that are NaN or infinite. Lower the learning rate and train again."
            )
        # Without accelerate's autocast, so that the scores are those of the model as it will be loaded.
        trainer.accelerator.unwrap_model(plan.model, keep_fp32_wrapper=False).eval()
    if calibration:
        calibration.apply()
    with signals():
        if plan.splits.evaluation is not None:
            run.metrics = run.score([plan.splits.evaluation])
        record = replace(plan.record, scores=summary(run.metrics))
        record.store(plan.model.config)
        if save and args.should_save:
            with folder.replacing_model() as draft:
                save_model(plan.model, plan.processor, draft)
                save_card(write_card(plan.model, record), folder.path, draft)
            if not keep and args.save_strategy != "no" and checkpoints_in(folder.path):
                notice("Removing the checkpoints of the finished run; --keep-checkpoints keeps them.")
            folder.release(keep)
        trainer.accelerator.wait_for_everyone()
    return run
