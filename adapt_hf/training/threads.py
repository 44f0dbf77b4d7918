"""One torch thread for each free core, since OpenMP's threads spin while they wait for a core that is busy.

docs/training.md promises that runs side by side share the machine, and neither torch nor joblib watches the load.
"""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import joblib
import psutil
import torch

USER_SETTINGS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS")
# Seconds between two readings of the load, which the system counts in hundredths of a second.
INTERVAL = 0.5
# A core that others use for less than this share of the time is free.
IDLE_SHARE = 0.3


class Cores:
    """Counts the free cores again and again, since two runs that start together load the machine only later."""

    def __init__(self) -> None:
        self.count = self.allowed = joblib.cpu_count()  # which knows affinity and a cgroup's quota
        cores, self.busy_before = self.load()
        self.read_at = time.monotonic()
        #: torch's default number of threads is one of these, depending on its build. Any other was set by the user.
        self.defaults = {psutil.cpu_count(logical=False), cores, psutil.cpu_count()}

    def load(self) -> tuple[int, float]:
        """How many cores this process may use, and the seconds that other processes have spent on them."""
        every = psutil.cpu_times(percpu=True)
        allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(len(every))
        busy = sum(one.user + one.system + getattr(one, "nice", 0) for i, one in enumerate(every) if i in allowed)
        return len(allowed), busy - time.process_time()

    def free(self) -> int:
        if (elapsed := time.monotonic() - self.read_at) >= INTERVAL:
            cores, busy = self.load()
            self.count = max(1, min(self.allowed, int(cores - (busy - self.busy_before) / elapsed + IDLE_SHARE)))
            self.read_at, self.busy_before = self.read_at + elapsed, busy
        return self.count


CORES = Cores()


@contextmanager
def on_free_cores(model: Any) -> Iterator[None]:
    """Within this, each pass through the model has a thread for each free core, unless the user has set a number."""
    most = torch.get_num_threads()

    def adjust(*_: Any) -> None:
        if (count := min(most, CORES.free())) != torch.get_num_threads():
            torch.set_num_threads(count)

    with ExitStack() as undo:
        if most > 1 and most in CORES.defaults and not any(map(os.environ.get, USER_SETTINGS)):
            undo.callback(torch.set_num_threads, most)
            for module in {model, getattr(model, "base_model", model)}:
                undo.enter_context(module.register_forward_pre_hook(adjust))
            adjust()
        yield
