"""A run with an output folder: checkpoints, resuming, and the saved model."""

from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from accelerate import PartialState

from ...console import notice
from ...data.splits import Splits
from ...errors import AdaptError
from ...options import OutputOptions
from ...recipes.plan import Plan
from ...storage.cards import record_of, save_card, write_card
from ...storage.checkpoints import Checkpoints, Interrupted, checkpoints_in, deferring_signals, handling_signals
from ...storage.files import save_model
from ...storage.output import TEACHER, OutputFolder
from ...storage.resuming import read_marker
from ...training.trainer import AdaptTrainer
from ..predicting.predictor import load, summary
from ..training import Run, TrainHooks
from .distillation import train_as_planned

CALIBRATING = "Stopped while calibrating, with the training saved."
LABELLING = "Stopped while labelling the pool, with the teacher saved."


def stop(message: str, signal_number: int, frame: object = None) -> None:
    raise Interrupted(f"{message} Run the same command with --resume to go on.", signal_number)


def scored(run: Run, plan: Plan, splits: Splits) -> Run:
    """A run that was trained just now, with its scores, which also go into its record."""
    run.metrics = metrics_of(run, splits)
    record = replace(record_of(run.model), scores=summary(run.metrics), estimate=run.estimate)
    replace(record, never_predicted=run.metrics.get("never_predicted", [])).store(run.model.config)
    return run


def metrics_of(run: Run, splits: Splits) -> dict[str, Any]:
    return {} if splits.evaluation is None else run.score([splits.evaluation])


@dataclass
class FolderRun:
    """Every process of a launcher calls `run`, and the first does the writing.

    Attributes:
        arguments: The user's training arguments, with those for logging and saving.
        checkpoint: The one that the run goes on from.
        signals: The handlers of Ctrl-C and SIGTERM. Each stage lays its own over that of the stage before.
        teachers: How many it has trained.
    """

    folder: OutputFolder
    plan: Plan
    splits: Splits
    arguments: dict[str, Any]
    options: OutputOptions
    description: str = "Training"
    checkpoint: Path | None = field(default=None, init=False)
    signals: ExitStack = field(default_factory=ExitStack, init=False)
    teachers: int = field(default=0, init=False)

    def run(self) -> Run:
        if self.options.resume:
            if finished := self.finished_run():
                return replace(finished, metrics=metrics_of(finished, self.splits))
            self.find_checkpoint()
        elif PartialState().is_main_process:
            self.folder.drop_teacher()
        arguments = self.arguments | {"output_dir": str(self.folder.path)}
        hooks = TrainHooks(
            arguments, self.splits.evaluation, self.train_with_checkpoints, self.description, self.train_teacher
        )
        with self.signals:
            run = train_as_planned(self.plan, self.splits.train, hooks)
        with deferring_signals():
            self.save(scored(run, self.plan, self.splits))
        return run

    def finished_run(self) -> Run | None:
        with PartialState().main_process_first():
            self.folder.finish_replacing()
        if not self.folder.finished(self.plan.identity):
            return None
        notice(f"{self.folder.path} already holds this run's finished model.")
        if PartialState().is_main_process:
            self.folder.release(self.options.keep_checkpoints)
        done = load(self.folder.path)
        return Run(done.task, done.model, done.processor, estimate=record_of(done.model).estimate)

    def find_checkpoint(self) -> None:
        """The run then follows the checkpoint's plan."""
        folder = self.folder
        self.checkpoint = checkpoint = folder.resume_point(self.plan.identity)
        if checkpoint and (marker := read_marker(checkpoint)):
            self.plan = self.plan.resumed(marker, self.splits.train)
            notice(f"Resuming from {checkpoint}.")
            if len(list(checkpoint.glob("rng_state*.pth"))) != PartialState().num_processes:
                notice("It was saved by another number of processes, so the model will differ from an unbroken run's.")
        elif folder.holds_model() and not self.options.overwrite:
            raise AdaptError(
                f"Cannot resume: {folder.path} holds a finished model from other data or settings. "
                "Give another --output, or --overwrite to replace it."
            )
        elif not (folder.path / TEACHER).exists():
            notice(f"{folder.path} has no whole checkpoint; starting from the beginning.")

    def train_teacher(self, plan: Plan) -> Run:
        """A teacher is a run of its own in a subfolder, and goes on from whatever is there."""
        PartialState().wait_for_everyone()
        if PartialState().is_main_process:
            self.folder.claim(self.checkpoint)
            self.folder.claim_teacher(self.plan.marker())
        PartialState().wait_for_everyone()
        self.teachers += 1
        path = self.folder.path / TEACHER / (str(self.teachers) if self.teachers > 1 else "")
        folder, splits = OutputFolder(path), replace(self.splits, evaluation=None)
        options = OutputOptions(resume=folder.holds_model() or bool(folder.whole_checkpoints()), overwrite=True)
        arguments = {name: value for name, value in self.arguments.items() if name.startswith("save_")}
        teacher = FolderRun(folder, plan, splits, arguments, options, "Teacher").run()
        self.signals.enter_context(handling_signals(partial(stop, LABELLING)))
        return teacher

    def train_with_checkpoints(self, trainer: AdaptTrainer) -> None:
        args, calibrates = trainer.args, self.plan.calibrates
        trainer.accelerator.wait_for_everyone()
        if args.should_save:
            self.folder.claim(self.checkpoint)
        # `Checkpoints` removes old checkpoints only once a new one is whole; Trainer would do so a moment before.
        limit, args.save_total_limit = args.save_total_limit or (None if self.options.keep_checkpoints else 1), None
        pending_signals = self.signals.enter_context(deferring_signals())
        by_clock = "save_strategy" not in self.arguments
        trainer.add_callback(
            Checkpoints(trainer.accelerator, self.plan.marker(), limit, by_clock, calibrates, pending_signals)
        )
        trainer.train(resume_from_checkpoint=self.checkpoint and str(self.checkpoint))
        if calibrates:
            self.signals.enter_context(handling_signals(partial(stop, CALIBRATING)))
            if pending_signals:
                stop(CALIBRATING, pending_signals[-1])

    def save(self, run: Run) -> None:
        """The run has no trainer if it is our own model, read back after no teacher passed."""
        folder, keep, args = self.folder, self.options.keep_checkpoints, run.trainer and run.trainer.args
        if args.should_save if args else PartialState().is_main_process:
            with folder.replacing_model() as draft:
                save_model(run.model, run.processor, draft)
                save_card(write_card(run.model, record_of(run.model)), folder.path, draft)
            if not keep and args and args.save_strategy != "no" and checkpoints_in(folder.path):
                notice("Removing the checkpoints of the finished run; --keep-checkpoints keeps them.")
            folder.release(keep)
        PartialState().wait_for_everyone()
