"""Keeps a run from being scored or calibrated on rows that its starting model or a teacher was trained on."""

from dataclasses import replace

from ...console import notice
from ...data.splits import Splits
from ...errors import AdaptError
from ...options import is_url
from ...recipes.plan import Plan
from ...recipes.request import Request
from ...scoring.own_rows import OwnRows, trace_of
from ...storage.loading import locate, read_config
from ...storage.record import Record

STARTING_MODEL = "the starting model"


def earlier_models(plan: Plan, request: Request) -> list[OwnRows]:
    """The starting model and the teachers, where they have been trained on labelled rows before."""
    configs = [(STARTING_MODEL, plan.base.config)]
    configs += [("the teacher", read_config(locate(name))) for name in request.pool.teacher if not is_url(name)]
    return [
        OwnRows(name, getattr(Record.of(config), "traces", []), request.run.allow_seen)
        for name, config in configs
        if Record.of(config) or (plan.continued if name == STARTING_MODEL else plan.task.supports_config(config))
    ]


def with_leakage_checks(plan: Plan, splits: Splits, request: Request) -> Plan:
    """Refuses to score or calibrate on rows that an earlier model has seen.

    The record inherits the earlier models' fingerprints of their training sets (`traces`), and adds this run's.
    """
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
