"""Threads follow the free cores, and launched processes share the rows of one prediction."""

import json
import socket
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

import adapt_hf
from adapt_hf.runs.predicting import distributed
from adapt_hf.training import threads
from tests import tiny
from tests.runs.conftest import write_csv


@pytest.fixture
def machine(monkeypatch):
    """Eight cores, of which `cores` may be used. `wait` lets a second pass, with the first cores busy."""
    state = SimpleNamespace(clock=0.0, busy=[0.0] * 8, own=0.0, threads=8, cores=set(range(8)), quota=8)

    def wait(others, own=0):
        state.clock, state.own = state.clock + 1, state.own + own
        state.busy = [busy + min(1, max(0, others + own - core)) for core, busy in enumerate(state.busy)]

    def start():
        monkeypatch.setattr(threads, "CORES", threads.Cores())

    for name in threads.USER_SETTINGS:
        monkeypatch.delenv(name, raising=False)
    for name, fake in {
        "time": SimpleNamespace(monotonic=lambda: state.clock, process_time=lambda: state.own),
        "joblib": SimpleNamespace(cpu_count=lambda: min(state.quota, len(state.cores))),
        "psutil": SimpleNamespace(
            cpu_count=lambda logical=True: 8,
            cpu_times=lambda percpu: [SimpleNamespace(user=busy, system=0) for busy in state.busy],
        ),
        "torch": SimpleNamespace(
            get_num_threads=lambda: state.threads, set_num_threads=lambda count: setattr(state, "threads", count)
        ),
    }.items():
        monkeypatch.setattr(threads, name, fake)
    monkeypatch.setattr(threads.os, "sched_getaffinity", lambda process: state.cores, raising=False)
    state.wait, state.start = wait, start
    start()
    return state


def threads_under(machine, loads):
    """The threads of each pass through a model, after a second of that load by others and by this process."""
    model, seen = torch.nn.Identity(), []
    with threads.on_free_cores(model):
        for load in loads:
            machine.wait(*load)
            model(0)
            seen.append(machine.threads)
    return seen


def test_threads_follow_the_load_of_others_and_are_then_put_back(machine):
    assert threads_under(machine, [(0, 8), (4, 4), (0.1, 4), (8, 0), (2.5, 1)]) == [8, 4, 8, 1, 5]
    assert machine.threads == 8


def test_a_quota_and_an_affinity_limit_them(machine):
    machine.quota = 2
    machine.start()
    assert threads_under(machine, [(0,), (7,)]) == [2, 1]
    machine.quota, machine.cores = 8, {5, 6, 7}
    machine.start()
    assert threads_under(machine, [(5,), (6,)]) == [3, 2]  # the first five cores are not ours


@pytest.mark.parametrize("name", [*threads.USER_SETTINGS, None])
def test_the_users_own_number_wins(name, machine, monkeypatch):
    if name:
        monkeypatch.setenv(name, "8")
    else:
        machine.threads = 3
    assert threads_under(machine, [(8,)]) == [8 if name else 3]


def test_training_and_prediction_use_the_free_cores(machine, encoder):
    machine.wait(6)
    seen = set()
    with torch.nn.modules.module.register_module_forward_hook(lambda *_: seen.add(machine.threads)):
        adapt_hf.fit(tiny.rows(), model=encoder, method="finetune", max_steps=1).predict(["my card"])
    assert (seen, machine.threads) == ({2}, 8)


@pytest.mark.parametrize("count", [2, 7])
def test_each_process_answers_its_own_share_and_the_answers_come_in_order(count, trained, monkeypatch):
    own, texts, shares = adapt_hf.load(trained), [row["text"] for row in tiny.rows(count)], []

    def gather(share):
        shares.append(share)
        return [pair for some in shares for pair in some]

    monkeypatch.setattr(distributed, "gather_object", gather)
    for index in (2, 1, 0):
        state = SimpleNamespace(process_index=index, num_processes=3, is_main_process=not index)
        with pytest.raises(KeyError) if index else nullcontext():  # a real process would wait for the others
            answers = distributed.SharedPredictor(own, state).predict(texts)
    assert sum(map(len, shares)) == count
    assert [row["score"] for row in answers] == pytest.approx([row["score"] for row in own.predict(texts)], abs=1e-5)


@pytest.mark.slow
def test_launched_processes_write_one_output_in_order(trained, tmp_path, monkeypatch):
    rows = [{"id": index, "text": row["text"]} for index, row in enumerate(tiny.rows(2001))]  # the last part has one
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    launcher = f"torch.distributed.run --nnodes 1 --nproc_per_node 2 --master_addr 127.0.0.1 --master_port {port}"
    data = write_csv(tmp_path / "rows.csv", rows)
    command = [sys.executable, "-m", *launcher.split(), "-m", "adapt_hf", "predict", trained, data]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    shared, alone = list(map(json.loads, done.stdout.splitlines())), adapt_hf.load(trained).predict(data)
    assert [row["input"] for row in shared] == [row["input"] for row in alone]
    assert [row["score"] for row in shared] == pytest.approx([row["score"] for row in alone], abs=1e-4)


def test_launched_processes_refuse_a_pipe(cli, trained, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    result = cli("predict", trained, "-")
    assert (result.status, "cannot all read one pipe" in result.err) == (2, True)
