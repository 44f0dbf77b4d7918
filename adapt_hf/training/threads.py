"""As many of torch's threads as there are free cores.

On two busy cores, torch's own two threads took about six times as long. `OMP_WAIT_POLICY=PASSIVE` cures most of that,
but only if it is set before torch is imported, and for the user's whole process.
"""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import joblib
import psutil
import torch

USER_SETTINGS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS")
# Seconds between two looks at the load. The system counts it in hundredths.
INTERVAL = 0.5
# A core that others use for less than this share of the time is free.
IDLE_SHARE = 0.3


class Reading(NamedTuple):
    """`others` are the seconds that other processes have spent on the `cores` that this one may use."""

    at: float
    cores: int
    others: float

    @classmethod
    def now(cls) -> "Reading":
        every = psutil.cpu_times(percpu=True)
        allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(len(every))
        own = [times for core, times in enumerate(every) if core in allowed]
        busy = sum(times.user + times.system + getattr(times, "nice", 0) for times in own)
        return cls(time.monotonic(), len(allowed), busy - time.process_time())


class Cores:
    """Two runs that start together see each other only later, so the load is watched throughout."""

    def __init__(self) -> None:
        self.last, self.allowed = Reading.now(), joblib.cpu_count()  # which knows affinity and a cgroup's quota
        self.count = self.allowed
        physical = psutil.cpu_count(logical=False) or self.last.cores
        #: What torch starts with, depending on its build. Any other number was set by the user.
        self.defaults = {physical, self.last.cores, psutil.cpu_count()}

    def free(self) -> int:
        if time.monotonic() - self.last.at >= INTERVAL:
            last, now = self.last, Reading.now()
            used = (now.others - last.others) / (now.at - last.at)
            self.last, self.count = now, max(1, min(self.allowed, int(now.cores - used + IDLE_SHARE)))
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
