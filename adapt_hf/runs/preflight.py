"""From a request to a checked plan. Options are refused before any download, or else before that of the weights."""

from dataclasses import replace
from pathlib import Path

from ..console import notice
from ..data.examples import Examples
from ..data.matching import has_other_reading
from ..data.splits import Splits
from ..errors import AdaptError
from ..recipes.base import Recipe
from ..recipes.encoders import default_encoder
from ..recipes.heads import head_fields, trained_head
from ..recipes.plan import Base, Plan, make_plan
from ..recipes.request import Request
from ..scoring.own_rows import trace_of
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


def open_base(task: Task, rows: Examples, request: Request) -> Base:
    name = str(request.run.model or default_encoder(rows, request.preset_for(rows)))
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
    if not stored and model and has_other_reading(splits.train):
        config = read_config(locate(model))
        stored = names_of(config) if trained_head(TASKS[splits.reader.name], config) else []
    return splits.reread_for(stored)


def checked_plan(splits: Splits, request: Request) -> Plan:
    task, rows, method = TASKS[splits.reader.name], splits.train, request.method
    task.check_trainable(rows)
    args = build_arguments(method, request.training)
    if splits.evaluation is None and (args.eval_strategy != "no" or args.eval_on_start or args.do_eval):
        raise AdaptError("Evaluation needs rows to score. Give --eval or --holdout.")
    if method.head != "auto":
        head_fields(Recipe(method.head, {}), request.head)
    if args.curvature_texts is not None:
        read_curvature_texts(args.curvature_texts)

    base = open_base(task, rows, request)
    plan = make_plan(task, rows, request, base)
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
    traces = [*getattr(Record.of(base.config), "traces", ()), trace_of(rows)]
    return replace(plan, record=replace(plan.record, scored_on=splits.scored_on, traces=traces))
