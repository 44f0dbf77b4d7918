"""From a request to a checked plan. Options are refused before any download, or else before that of the weights."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from ...console import notice, without_notices
from ...data.cells import counted, quoted
from ...data.readers import TEXT
from ...data.renaming import old_labels
from ...data.spelling import label_key
from ...data.splits import Splits
from ...errors import AdaptError, listed
from ...models.configuration_adapt import is_tiny
from ...models.losses import REGRESSION
from ...options import TINY, is_url
from ...recipes.continued import model_renames
from ...recipes.distillation import with_pool
from ...recipes.encoders import Candidate, default_encoders, usual_encoder
from ...recipes.methods import head_fields, trained_head
from ...recipes.names import rows_of_names
from ...recipes.plan import Plan
from ...recipes.planning import make_plan
from ...recipes.request import Request
from ...recipes.tiny import WITHOUT_POOL, check_tiny, tiny_base
from ...storage.loading import locate, read_config
from ...storage.record import Record
from ...tasks import TASKS, task_of_model
from ...tasks.base import Base, Task, names_of
from ...training.arguments import AdaptArguments
from ...training.curvature_texts import read_curvature_texts
from ..building import open_base, skeleton
from ..machine import build_arguments
from ..predicting.base import notice_cuts
from ..teaching.asking import is_language_model
from ..teaching.served import host_of
from ..teaching.teachers import check_task
from .choosing import REASON, EncoderChoice
from .leakage import with_leakage_checks

# The user's training arguments that also apply to a teacher with another encoder.
SHARED_WITH_TEACHER = ("use_cpu", "bf16", "fp16", "class_weights", "gradient_checkpointing")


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
    if task.problem_type == REGRESSION:
        raise AdaptError(f"{request.run.model} predicts a number, and has no classes. Leave out --add-classes.")
    if request.data.task not in (None, *task.reader.choices):
        raise AdaptError(f"This model's task is {task.reader.name}, not {request.data.task}. Leave --task out.")
    stored = getattr(config, "adapt_hf", {}).get("task")
    name = request.data.task or (stored if stored in task.reader.choices else task.reader.name)
    return replace(request, data=replace(request.data, task=name), add_classes=True)


def with_known_labels(splits: Splits, stored: list[str], model: str | Path | None, renames: Any) -> Splits:
    """The rows as a `stored` run has their labels, or else as the trained `model` that training starts from has."""
    task, config = TASKS[splits.reader.name], read_config(locate(model)) if model else None
    config = config if config and trained_head(task, config) else None
    change = model_renames(task, config, renames)
    change.given.refuse_unmatched([*old_labels(splits.train, splits.evaluation), *change.known])
    return splits.renamed_for(change).reread_for(stored or (names_of(config) if config else []))


def plan_from_names(task: Task, splits: Splits, request: Request, base: Base) -> Plan:
    """With no labelled rows. The prototypes start at the classes' names, which leaves nothing more to learn."""
    training = request.training | ({} if request.sets_length else {"max_steps": 1})
    request = replace(request, extras={"calibrate": False, "name_rows": False}, training=training)
    if request.method.head == "auto" and splits.train.kind != "pair" and not trained_head(task, base.config):
        request = replace(request, head={"curvature": 1.0} | request.head)  # too few rows to estimate one from
    plan = make_plan(task, splits.train, request, base, typical=splits.pool)
    return replace(plan, record=replace(plan.record, rows=0, class_counts={}))


def with_listed_names(plan: Plan, splits: Splits, request: Request) -> Plan:
    """With the classes and descriptions of `--labels` as training rows."""
    if not splits.listed:
        return plan
    if splits.train.kind != "text":  # only a language model reads them
        return plan.depending_on(splits.listed)
    if request.extras.get("name_rows") is False:
        raise AdaptError("--labels trains on names and descriptions, and --no-name-rows forbids it. Leave one out.")
    spelled = {label_key(name): name for name in plan.outputs}
    described = {spelled[label_key(name)]: text for name, text in splits.listed.items()}
    rows = plan.task.conform(splits.train, list(plan.outputs))
    present = {name for row in rows.rows for name in splits.reader.classes_of(row)}
    plan = replace(plan, names=rows_of_names(rows, described), rowless=tuple(sorted(described.keys() - present)))
    return plan.depending_on(described, name_rows=plan.names is not None)


def teachers_of(plan: Plan, splits: Splits, request: Request) -> tuple[Plan | None, tuple[Plan | str, ...]]:
    """The plan of our own model, and the user's teachers, as in `Distillation`."""
    asked = request.pool
    language_models = list(filter(is_language_model, asked.teacher))
    for name in language_models:
        check_task(host_of(name) if is_url(name) else name, plan.task.reader.name)
    if not language_models and (
        asked.instructions or (splits.listed and plan.record.rows and splits.train.kind != "text")
    ):
        flag = "--instructions" if asked.instructions else "For this task, --labels"
        raise AdaptError(f"{flag} is for a language model. Give one with --teacher, or leave it out.")
    for name in filter(is_url, asked.teacher):
        exam = "It is examined on the labelled rows first. If it passes, up" if plan.record.rows else "Up"
        notice(f"{host_of(name)} is a teacher. {exam} to {counted(len(splits.pool or ()), 'unlabelled row')} go there.")
    others = tuple(
        name if name in language_models else model_or_plan(name, plan, splits, request) for name in asked.teacher
    )
    if others and splits.named:
        return None, others
    if is_tiny(plan.base.config) and not plan.continued:
        # The default model teaches a tiny one, alone or beside language models.
        named = len(others) > len(language_models)
        options = {"max_length": request.run.max_length, "calibrate": request.extras.get("calibrate")}
        return None if named else teacher_plan(splits, request, **options), others
    return plan, others


def model_or_plan(name: str, plan: Plan, splits: Splits, request: Request) -> Plan | str:
    """A trained model that has our labels, or else the plan to train the encoder on the labelled rows."""
    config = read_config(locate(name, refresh=bool(trained_head(plan.task, read_config(locate(name))))))
    if plan.task.supports_config(config) and getattr(Record.of(config), "task", plan.record.task) == plan.record.task:
        theirs = model_renames(plan.task, config, plan.record.renamed).classes
        keys = set(map(label_key, theirs))
        if lacking := [quoted(label) for label in splits.train.labels if label_key(label) not in keys]:
            raise AdaptError(
                f"The teacher {name} has the labels {listed(theirs)}, and lacks {listed(lacking)}. "
                "Give a model that was trained on the same labels, or a plain encoder."
            )
        return name
    if splits.named and (splits.train.kind != "text" or splits.reader is not TEXT):
        raise AdaptError(f"{name} cannot learn this task from names. Give a language model, or some labelled rows.")
    return teacher_plan(splits, request, model=name)


def teacher_plan(splits: Splits, request: Request, **options: Any) -> Plan:
    """What was asked of the student, such as a rate or a prompt, would not suit another encoder."""
    shared = {key: value for key, value in request.training.items() if key in SHARED_WITH_TEACHER}
    with without_notices():
        return checked_plan(replace(splits, evaluation=None), Request.of({"seed": request.run.seed} | shared | options))


def check_request(task: Task, splits: Splits, request: Request) -> AdaptArguments:
    """All that can be refused before any download. Returns the user's own training arguments."""
    if request.preset == TINY:
        check_tiny(task, splits, request)
    if not (request.add_classes and task.replays_features):  # there, the rows of one new class will do
        task.check_trainable(splits.train)
    args = build_arguments(request.method, request.training)
    if splits.evaluation is None and (args.eval_strategy != "no" or args.eval_on_start or args.do_eval):
        raise AdaptError("Evaluation needs rows to score. Give --eval or --holdout.")
    if request.method.head != "auto":
        head_fields(request.method.head, {}, request.head)
    if args.curvature_texts is not None:
        read_curvature_texts(args.curvature_texts)
    return args


def check_plan(plan: Plan, splits: Splits, args: AdaptArguments) -> None:
    """All that can be refused before the weights are downloaded."""
    plan.task.freeze(model := skeleton(plan.task, plan.config(), plan.continued), plan.freeze)
    plan.method.mixup.trainer.check_options(model, args)
    if plan.calibrates and (args.fsdp or args.deepspeed):
        raise AdaptError("Calibration trains a second model, which sharding rules out. Give --no-calibrate.")
    if splits.evaluation is not None:
        plan.task.conform(splits.evaluation, list(plan.outputs))
    if args.load_best_model_at_end:
        notice("The evaluation rows choose the checkpoint, so their scores will flatter it a little.")


def plan_with(encoder: Candidate, splits: Splits, request: Request, args: AdaptArguments) -> Plan:
    task, rows = TASKS[splits.reader.name], splits.train
    run = replace(request.run, model=encoder.name, layers=request.run.layers or encoder.layers)
    request, base = replace(request, run=run), open_base(task, encoder.name, rows, run.layers)
    if request.preset == TINY or is_tiny(base.config):
        base = tiny_base(task, splits, request, base)
    if splits.named:
        plan = plan_from_names(task, splits, request, base)
    else:
        plan = with_listed_names(make_plan(task, rows, request, base), splits, request)
    plan = with_leakage_checks(plan, splits, request)
    if splits.pool and request.pool.unlabelled is not None:
        plan = with_pool(plan, splits, request, *teachers_of(plan, splits, request))
    elif request.preset == TINY:
        notice(WITHOUT_POOL)
    check_plan(plan, splits, args)
    return plan


def checked_plans(splits: Splits, request: Request) -> EncoderChoice:
    """A plan for each encoder that the run may take."""
    args = check_request(TASKS[splits.reader.name], splits, request)
    if request.run.model:
        encoders = [Candidate(str(request.run.model))]
    elif splits.named:
        # Names are not like the rows that the model will be asked about, so a pool chooses the encoder in their place.
        encoders = [Candidate(usual_encoder(splits.pool or splits.train, request.preset, splits.train))]
    else:
        encoders = default_encoders(splits.train, request.preset, splits.pool)
    return EncoderChoice(splits.train, encoders, lambda encoder: plan_with(encoder, splits, request, args))


def announced(plan: Plan, splits: Splits) -> Plan:
    """After the notices that depend on the plan's encoder."""
    rows, processor = splits.train, plan.base.processor
    if reason := plan.record.settings.get(REASON):
        notice(f"The encoder is {reason}")
    for warning in splits.warnings(processor):
        notice(warning)
    notice_cuts(rows.source, plan.task.cut_rows(rows, processor), len(rows), processor)
    return plan


def checked_plan(splits: Splits, request: Request) -> Plan:
    return announced(checked_plans(splits, request).best(), splits)


def drawn(whole: Splits, request: Request) -> Splits:
    """The rows after `holdout` and `shots`."""
    return whole.by_speaker(request.data).drawn(request.run.holdout, request.run.shots, request.run.seed)


def planned(whole: Splits, request: Request) -> tuple[Splits, Plan]:
    return (splits := drawn(whole, request)), checked_plan(splits, request)
