"""`train`: one plan, one set of rows, one trainer. It saves nothing."""

import copy
import reprlib
import tempfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from datasets import concatenate_datasets
from transformers import EvalPrediction, PrinterCallback, ProgressCallback

from ..console import hiding_bars, notice
from ..data.cells import counted
from ..data.examples import Examples
from ..errors import AdaptError
from ..recipes.plan import Plan
from ..storage.loading import encoder_config
from ..training.features import some_rows
from ..training.progress import Progress
from ..training.replay import FeatureReplay, Uncentred
from ..training.threads import on_free_cores
from ..training.trainer import START_ROWS, AdaptTrainer, calling
from .building import load_model, starting_model
from .machine import build_arguments, refusing_options
from .predicting.predictor import Predictor, summary

NO_EVALUATION = {"eval_strategy": "no", "eval_on_start": False, "load_best_model_at_end": False}


@dataclass
class Run(Predictor):
    """A finished run.

    Attributes:
        metrics: Scores on the evaluation rows, as `adapt-hf evaluate --json` gives them; empty without such rows.
        estimate: A rough guess at the main score, from calibration's run on half of the rows: the score's `name`,
            `value` and `interval`, the `rows` that were scored and those `trained_on`. Empty without that run.
        trainer: The trainer, with its logs in `state.log_history`. `None` if `resume` found the run finished.
    """

    metrics: dict[str, Any] = field(default_factory=dict)
    trainer: AdaptTrainer | None = None
    estimate: dict[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        name = self.task.headline.name
        score = f", {name}={self.metrics[name]:.4g}" if self.metrics.get(name) is not None else ""
        return f"Run(task={self.task.reader.name!r}, outputs={reprlib.repr(self.outputs)}{score})"


@dataclass(frozen=True)
class TrainHooks:
    """What a caller adds around a training, none of which is part of the plan.

    Attributes:
        arguments: Further trainer arguments, such as for logging. Without an `output_dir`, nothing stays on the disk.
        evaluation: Rows to score during training, if the plan asks for that.
        start: Starts the trainer, perhaps with callbacks or from a checkpoint.
        description: For the progress bar.
        train_teacher: Trains a teacher by its plan, for a caller that keeps it on the disk.
    """

    arguments: dict[str, Any] = field(default_factory=dict)
    evaluation: Examples | None = None
    start: Callable[[AdaptTrainer], Any] = lambda trainer: trainer.train()
    description: str = "Training"
    train_teacher: Callable[[Plan], Predictor] | None = None


def train(plan: Plan, rows: Examples, hooks: TrainHooks | None = None, weights: dict[str, Any] | None = None) -> Run:
    """The plan's model, trained on these rows. It starts from `weights`, if they are given."""
    hooks = hooks or TrainHooks()
    given = hooks.arguments
    description = f"{hooks.description} on {counted(len(rows), 'row')}"
    progress = Progress("logging_steps" in given, description)
    with tempfile.TemporaryDirectory() as scratch, closing(progress), hiding_bars(given.get("disable_tqdm")):
        settings = {"output_dir": scratch, **given, **plan.training, "seed": plan.seed}
        trainer = build_trainer(plan, rows, settings, hooks.evaluation)
        if plan.kept and plan.task.replays_features:
            add_replay(plan, trainer)
        if weights:
            trainer.model.load_state_dict(weights)
        for stock in (ProgressCallback, PrinterCallback):
            trainer.remove_callback(stock)
        trainer.add_callback(progress)
        plan.record.store(trainer.model.config)
        with refusing_options(while_true=lambda: not trainer.state.global_step), on_free_cores(trainer.model):
            hooks.start(trainer)
    # Without accelerate's autocast, so that its answers are those of the model as it will be loaded.
    model = trainer.accelerator.unwrap_model(trainer.model, keep_fp32_wrapper=False).eval()
    if not all(parameter.isfinite().all() for parameter in model.parameters() if parameter.requires_grad):
        raise AdaptError("The last step left weights that are NaN or infinite. Lower the learning rate and try again.")
    return Run(plan.task, model, trainer.processing_class, trainer=trainer)


def build_trainer(plan: Plan, rows: Examples, settings: dict[str, Any], evaluation: Examples | None) -> AdaptTrainer:
    task, outputs = plan.task, list(plan.outputs)
    args: Any = build_arguments(plan.method, settings, encoder_config(plan.base.config))
    evaluates = args.eval_strategy != "no" or args.eval_on_start
    if evaluates and evaluation is None:
        asked = settings.get("save_strategy", "no")
        vars(args).update(NO_EVALUATION, save_strategy="no" if asked == "best" else asked)
    start = starting_model(plan, rows)
    model, processor = start.model, start.processor
    task.freeze(model, plan.freeze)
    model.to(args.device)
    rows = task.conform(rows, outputs)
    if plan.kept and not task.replays_features:
        earlier = load_model(task, plan.base, copy.deepcopy(plan.base.config), new_head=False).to(args.device)
        rows = task.with_pseudo_labels(rows, plan.kept, earlier, processor)
    dataset = task.encode_training(rows, processor, model, bool(plan.method.mixup_name))
    if plan.names:
        dataset = concatenate_datasets([dataset, task.encode(plan.names, processor, model.config)])
    evaluation = task.conform(evaluation, outputs) if evaluates and evaluation else None

    def compute_metrics(prediction: EvalPrediction) -> dict[str, Any]:
        scores, best = summary(task.compute_metrics(prediction, model.config)), args.metric_for_best_model or "loss"
        scores = {name: value for name, value in scores.items() if name not in ("rows", "majority_baseline")}
        if best.removeprefix("eval_") not in ("loss", *scores):
            raise AdaptError(f"metric_for_best_model is {best}; choose one of loss, {', '.join(scores)}.")
        return scores

    with refusing_options():
        return plan.method.mixup.trainer(
            model=model,
            args=args,
            data_collator=task.collator(processor),
            train_dataset=dataset,
            eval_dataset=evaluation and task.encode(evaluation, processor, model.config),
            processing_class=processor,
            compute_metrics=compute_metrics,
        )


def add_replay(plan: Plan, trainer: AdaptTrainer) -> None:
    """Attach feature replay for the `kept` classes. With a frozen encoder, only the output layer then trains.

    Call it before loading a checkpoint, so that a resumed run samples the same features.
    """
    model, rows = trainer.model, some_rows(trainer.train_dataset, START_ROWS)
    frozen, old = [plan.outputs.index(name) for name in plan.kept], plan.base.config.num_labels
    trainer.replay = replay = FeatureReplay(model, old, frozen, rows, trainer.collate, trainer.args.eval_batch_size)
    if isinstance(replay.layer, Uncentred) and old < len(plan.outputs):
        notice(
            f"The head of {plan.record.method} says little of where its classes lie, so a new class may take the rows "
            "of an old one. Check with evaluate, or train on rows of every class."
        )
    trainer.add_callback(calling(on_pre_optimizer_step=replay.zero_frozen_gradients))
    if plan.freeze == "encoder":
        model.requires_grad_(False)
        for parameter in replay.layer.parameters:
            parameter.requires_grad_(True)
