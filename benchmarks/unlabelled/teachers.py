"""Runs with the default second opinion or a simulated server, each beside its own model of the labelled rows."""

import random
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import adapt_hf
from adapt_hf.data.examples import Examples
from adapt_hf.data.sampling import sample_rows
from adapt_hf.runs.fitting import distillation
from adapt_hf.runs.teaching.prompt import without_markup

from ..labelling.rounds import pool_for
from ..runner import Run
from ..texts.running import scores
from ..texts.speed import timed
from ..texts.suites import SETS
from .server import Request, serving

TEST_ROWS = 400
# The share of rows on which each server is right. On the others it gives another class at random.
SERVERS = {"server-100": 1.0, "server-90": 0.9}


def simulated(rows: Examples, labels: list[str], accuracy: float, seed: int) -> Callable[[Request], str]:
    truth = {without_markup(row["text"]): row["label"] for row in rows.rows}

    def answer(request: Request) -> str:
        label, rng = truth[request.texts[0]], random.Random(f"{seed} {request.texts[0]}")
        return label if rng.random() < accuracy else rng.choice([one for one in labels if one != label])

    return answer


def measure_teacher(data: Path, name: str, setting: str, seed: int, preset: str, pool_rows: int) -> Run:
    """A run first trains the model that it would give without the pool, so that one is scored and timed on the way."""
    train, test = SETS[name].draw(data, seed)
    test, pool, stock = sample_rows(test, TEST_ROWS, 0), pool_for(data, name, seed), distillation.train_as_planned
    options = {"unlabelled": pool.texts, "pool_rows": pool_rows, "preset": preset, "seed": seed, "disable_tqdm": True}
    own = []

    def recorded(*given: Any) -> Any:
        own.append(timed(lambda: stock(*given)))
        return own[-1][1]

    def figures(seconds: float, run: Any) -> Run:
        return scores([one["scores"] for one in run.predict(test.rows)], test) | {"seconds": seconds}

    answer = simulated(SETS[name].read(data).train, train.labels, SERVERS.get(setting, 0), seed)
    with (
        mock.patch.object(distillation, "train_as_planned", recorded),
        serving(answer, (f"{name} {setting} {seed}",)) as server,
    ):
        seconds, run = timed(
            lambda: adapt_hf.fit(train.rows, teacher=server.url if setting in SERVERS else None, **options)
        )
    alone = {f"{key}_alone": value for key, value in figures(*own[0]).items()}
    return alone | figures(seconds, run) | {"teachers": run.record.teachers}
