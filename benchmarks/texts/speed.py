"""Processor time, and SetFit's time for a whole run from a few of its steps."""

import time
from collections.abc import Callable
from typing import Any

from transformers import TrainerCallback

from adapt_hf.data.examples import Examples

from .peers import train_setfit


class StepClock(TrainerCallback):
    """Stops a whole run early, since SetFit's `max_steps` would also draw other pairs."""

    def __init__(self, warm: int, steps: int) -> None:
        self.warm, self.last = warm, warm + steps
        self.ends: list[float] = []

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.ends.append(time.process_time())
        control.should_training_stop = len(self.ends) == self.last

    def on_train_end(self, *args: Any, train_dataloader: Any, **kwargs: Any) -> None:
        train_dataloader.set_epoch(0)
        self.tokens = [sum(one[name].numel() for name in one if name.endswith("input_ids")) for one in train_dataloader]

    def whole_run(self) -> float:
        """In step with the padded tokens, which differ widely from batch to batch."""
        return (self.ends[-1] - self.ends[self.warm - 1]) * sum(self.tokens) / sum(self.tokens[self.warm : self.last])


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def setfit_seconds(encoder: str, train: Examples) -> float:
    """Unmodified SetFit's time for its steps alone. Leaving out its loading and its classifier favours it."""
    train_setfit(encoder, None, train, 0, clock=(clock := StepClock(warm=1, steps=5)))
    return clock.whole_run()
