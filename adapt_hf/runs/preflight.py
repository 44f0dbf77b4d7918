"""From a request to a checked plan. Options are refused before any download, or else before that of the weights."""

from dataclasses import replace
from pathlib import Path

from ..console import notice, without_notices
from ..data.cells import quoted
from ..data.examples import Examples
from ..data.matching import depends_on_model_labels
from ..data.spelling import label_key
from ..data.splits import Splits
from ..errors import AdaptError, listed
from ..models.losses import MULTI_LABEL
from ..recipes.base import Recipe
from ..recipes.encoders import default_encoder
from ..recipes.heads import head_fields, trained_head
from ..recipes.names import rows_of_names
from ..recipes.plan import Base, Plan, make_plan
from ..recipes.request import Request
from ..recipes.student import with_pool
from ..scoring.own_rows import OwnRows, trace_of
from ..storage.loading import locate, read_config, reading
from ..storage.record import Record
from ..storage.sentence_files import Usage, read_usage
from ..tasks import TASKS
from ..tasks.base import Task
from ..tasks.rowwise import names_of
from ..training.curvature_texts import read_curvature_texts
from .answering import notice_cuts
from .building import skeleton
from .machine import build_arguments

STARTING_MODEL = "the starting model"
TEACHERS_TOO = ("use_cpu", "bf16", "fp16", "class_weights", "gradient_checkpointing")


def open_base(task: Task, rows: Examples, request: Request, *others: Examples | None) -> Base:
    name = str(request.run.model or default_encoder(rows, request.preset_for(rows), *others))
    config = read_config(source := locate(name))
    if trained_head(task, config):
        config = read_config(source := locate(name, refresh=True))
    with reading(source, "tokenizer or feature extractor"):
        processor = task.load_processor(source, config)
    hub_id = getattr(Record.of(config), "base_model", None) if Path(name).expanduser().exists() else name
    usage = read_usage(name, source, config) if rows.kind in ("text", "pair") else Usage()
    return Base(name, source, hub_id, config, processor, None if request.first_format else usage)


def with_known_labels(splits: Splits, stored: list[str], model: str | Path | None) -> Splits:
    """The rows as a `stored` run has their labels, or else as the trained `model` that training starts from has."""
    if not stored and model and depends_on_model_labels(splits.train):
        config = read_config(locate(model))
        stored = names_of(config) if trained_head(TASKS[splits.reader.name], config) else []
    return splits.reread_for(stored)


def with_listed_names(plan: Plan, splits: Splits, request: Request) -> Plan:
    if not splits.listed:
        return plan
    if request.extras.get("name_rows") is False:
        raise AdaptError("--labels trains on names and descriptions, and --no-name-rows forbids it. Leave one out.")
    spelled = {label_key(name): name for name in plan.outputs}
    described = {spelled[label_key(name)]: text for name, text in splits.listed.items()}
    rows = plan.task.conform(splits.train, list(plan.outputs))
    present = {name for row in rows.rows for name in splits.reader.classes_of(row)}
    plan = replace(plan, names=rows_of_names(rows, described), rowless=tuple(sorted(described.keys() - present)))
    return plan.marked(described, name_rows=plan.names is not None)


def teacher_of(plan: Plan, splits: Splits, request: Request) -> Plan | str:
    """A trained model that has our labels, or else the plan of a run on the labelled rows alone."""
    if name := request.pool.teacher:
        config = read_config(locate(name))
        if plan.task.made(config) and getattr(Record.of(config), "task", plan.record.task) == plan.record.task:
            theirs = replace(plan, outputs=tuple(names_of(config))).labels(splits.train)
            keys = set(map(label_key, theirs))
            if lacking := [quoted(label) for label in splits.train.labels if label_key(label) not in keys]:
                raise AdaptError(
                    f"The teacher {name} has the labels {listed(theirs)}, and lacks {listed(lacking)}. "
                    "Give a model that was trained on the same labels, or a plain encoder."
                )
            return str(name)
        # What was asked of the student, such as a rate or a prompt, would not suit another encoder.
        shared = {key: value for key, value in request.training.items() if key in TEACHERS_TOO}
        own = Request.of({"model": name, "seed": plan.seed, **shared})
        with without_notices():
            plan = checked_plan(replace(splits, evaluation=None), own)
    # The order of its probabilities is all that counts, unless thresholds turn them into labels.
    return replace(plan, calibrates=plan.calibrates and plan.task.problem_type == MULTI_LABEL)


def earlier_models(plan: Plan, request: Request) -> list[OwnRows]:
    """The starting model and the teacher, where they have been trained on labelled rows before."""
    configs = {STARTING_MODEL: plan.base.config}
    if request.pool.teacher:
        configs["the teacher"] = read_config(locate(request.pool.teacher))
    return [
        OwnRows(name, getattr(Record.of(config), "traces", []), request.run.allow_seen)
        for name, config in configs.items()
        if Record.of(config) or (plan.continued if name == STARTING_MODEL else plan.task.made(config))
    ]


def with_unseen_rows(plan: Plan, splits: Splits, request: Request) -> Plan:
    """Refuses to score or calibrate on rows that an earlier model has seen. The record takes over its traces."""
    record, calibrates = replace(plan.record, scored_on=splits.scored_on), plan.calibrates
    for model in (earlier := earlier_models(plan, request)):
        model.check_splits(splits)
        if model.warning:
            record.scored_on = f"{record.scored_on}, which {model.name} may have been trained on"
        # Calibration's run starts from the same model, and has no teacher.
        if calibrates and model.name == STARTING_MODEL and (found := model.found_in(splits.train, splits.drawn_from)):
            if request.extras.get("calibrate"):
                raise AdaptError(f"{found}, which cannot calibrate it. Leave out --calibrate, or give only new rows.")
            notice(f"{found}, so this run is not calibrated.")
            calibrates, record.settings = False, record.settings | {"calibrate": False}
    traces = [*(trace for model in earlier for trace in model.traces), trace_of(splits.train)]
    record.traces = list({trace["digest"]: trace for trace in traces}.values())
    return replace(plan, calibrates=calibrates, record=record)


def checked_plan(splits: Splits, request: Request) -> Plan:
    task, rows, method = TASKS[splits.reader.name], splits.train, request.method
    if not request.add_classes or rows.kind == "tagging":  # the rows of one new class will do
        task.check_trainable(rows)
    args = build_arguments(method, request.training)
    if splits.evaluation is None and (args.eval_strategy != "no" or args.eval_on_start or args.do_eval):
        raise AdaptError("Evaluation needs rows to score. Give --eval or --holdout.")
    if method.head != "auto":
        head_fields(Recipe(method.head, {}), request.head)
    if args.curvature_texts is not None:
        read_curvature_texts(args.curvature_texts)

    typical = splits.pool if splits.named and splits.pool else rows
    base = open_base(task, typical, request, rows if splits.named else splits.pool)
    if splits.named:
        # The prototypes start at the names, which leaves nothing to learn from them.
        once = {} if {"max_steps", "num_train_epochs"} & set(request.training) else {"max_steps": 1}
        own = replace(request, extras={"calibrate": False, "name_rows": False}, training=request.training | once)
        if method.head == "auto" and not trained_head(task, base.config):
            own = replace(own, head={"curvature": 1.0} | own.head)  # they are too few to estimate one from
        plan = make_plan(task, rows, own, base, typical)
        plan = replace(plan, record=replace(plan.record, rows=0))
    else:
        plan = with_listed_names(make_plan(task, rows, request, base), splits, request)
    plan = with_unseen_rows(plan, splits, request)
    if splits.pool and request.pool.unlabelled is not None:
        plan = with_pool(plan, rows, splits.pool, request, teacher_of(plan, splits, request))
    task.freeze(model := skeleton(plan), plan.freeze)
    method.mixup.trainer.check_options(model, args)
    if plan.calibrates and (args.fsdp or args.deepspeed):
        raise AdaptError("Calibration trains a second model, which sharding rules out. Give --no-calibrate.")
    if splits.evaluation is not None:
        task.conform(splits.evaluation, list(plan.outputs))
    for warning in splits.warnings(base.processor):
        notice(warning)
    notice_cuts(rows.source, task.cut_rows(rows, plan.base.processor), len(rows), plan.base.processor)
    if args.load_best_model_at_end:
        notice("The evaluation rows choose the checkpoint, so their scores will flatter it a little.")
    return plan
