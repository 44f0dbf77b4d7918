"""What a run does so that a trained model keeps the labels in its plan's `kept`."""

from dataclasses import replace

from ..console import notice
from ..data.entities.rows import breaks_of
from ..data.examples import Examples
from ..errors import AdaptError
from ..recipes.heads import trained_head
from ..recipes.plan import Plan
from ..recipes.request import Request
from ..runtime.schemes import OUTSIDE, entities_of
from ..storage.loading import locate, read_config
from ..tasks import task_of_model
from ..tasks.tagging import tagged
from ..training.features import some_rows
from ..training.keeping import Keeping, Uncentred
from ..training.trainer import START_ROWS, AdaptTrainer, calling
from .predictor import load


def adding_classes(request: Request) -> Request:
    """The request with `add_classes`. The model says what the task is, as rows of one new label cannot."""
    if request.run.model is None:
        raise AdaptError("--add-classes needs the trained model to add them to. Give it with --model.")
    task = task_of_model(config := read_config(locate(request.run.model)))
    if task is None or not trained_head(task, config):
        raise AdaptError(
            f"{request.run.model} is not a model that adapt-hf trained, so it has no classes to add to. "
            "Give such a model with --model, or leave out --add-classes."
        )
    if task.reader.name == "regression":
        raise AdaptError(f"{request.run.model} predicts a number, and has no classes. Leave out --add-classes.")
    if request.data.task not in (None, *task.reader.choices):
        raise AdaptError(f"This model's task is {task.reader.name}, not {request.data.task}. Leave --task out.")
    stored = getattr(config, "adapt_hf", {}).get("task")
    name = request.data.task or (stored if stored in task.reader.choices else task.reader.name)
    return replace(request, data=replace(request.data, task=name), add_classes=True)


def with_kept_entities(plan: Plan, rows: Examples) -> Examples:
    """The rows, with the kept types' entities that the model finds among their untagged words."""
    if rows.kind != "tagging" or not plan.kept:
        return rows
    model, filled = load(plan.base.source).model, []
    found = tagged(model, plan.base.processor, rows.column("tokens"), breaks_of(rows))
    for row, (guesses, _) in zip(rows.rows, found, strict=True):
        tags = list(row["tags"])
        for entity in entities_of(guesses):
            words = slice(entity.start, entity.end)
            if entity.label in plan.kept and set(tags[words]) == {OUTSIDE}:
                tags[words] = guesses[words]
        filled.append(row | {"tags": tags})
    return replace(rows, rows=filled)


def keep_classes(plan: Plan, trainer: AdaptTrainer) -> None:
    """Before any checkpoint is loaded, so that a resumed run has the same stand-ins."""
    if plan.record.task == "tagging" or not plan.kept:
        return
    model, rows = trainer.model, some_rows(trainer.train_dataset, START_ROWS)
    held, old = [plan.outputs.index(name) for name in plan.kept], plan.base.config.num_labels
    trainer.keeping = keeping = Keeping(model, old, held, rows, trainer.collate, trainer.args.eval_batch_size)
    if isinstance(keeping.layer, Uncentred) and old < len(plan.outputs):
        notice(
            f"The head of {plan.record.method} says little of where its classes lie, so a new class may take the rows "
            "of an old one. Check with evaluate, or train on rows of every class."
        )
    trainer.add_callback(calling(on_pre_optimizer_step=keeping.hold))
    if plan.freeze == "encoder":
        model.requires_grad_(False)
        for parameter in keeping.layer.parameters:
            parameter.requires_grad_(True)
