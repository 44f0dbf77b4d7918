"""Training and prediction time beside SetFit's and the stock pipeline's, in one process, as processor time."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from transformers import AutoModelForSequenceClassification, AutoTokenizer, TrainerCallback, pipeline

import adapt_hf
from adapt_hf.data.examples import Examples

from .peers import setfit_steps, train_setfit
from .suites import Set

TIMED_STEPS, WARM_STEPS, PREDICTED_ROWS = 20, 2, 256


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


def setfit_seconds(name: str, length: int | None, train: Examples, warm: int, steps: int) -> tuple[float, Any]:
    """The time of all its steps, extrapolated from a few of SetFit as it comes, and the model after those."""
    model = train_setfit(name, length, train, 0, clock=(clock := StepClock(warm, steps)))
    return clock.whole_run(), model


def measure_speed(one: Set, train: Examples, test: Examples) -> dict[str, Any]:
    """Our time is the whole of `fit`, loading included. SetFit's is that of its steps alone, which favours it."""
    fit = partial(adapt_hf.fit, train.rows, seed=0, **one.same_encoder)
    ours, run = timed(fit)
    in_fp32 = timed(partial(fit, bf16=False))[0] if run.trainer.args.bf16 else ours
    theirs, setfit = setfit_seconds(one.encoder, one.max_length, train, WARM_STEPS, TIMED_STEPS)

    texts = test.column("text")[:PREDICTED_ROWS]
    stock = pipeline(
        "text-classification",
        AutoModelForSequenceClassification.from_pretrained(one.encoder, num_labels=len(train.labels)),
        tokenizer=AutoTokenizer.from_pretrained(one.encoder, model_max_length=one.max_length),
    )
    predictors = {
        "auto": lambda: run.predict(texts),
        "setfit": lambda: setfit.predict_proba(texts),
        "pipeline": lambda: stock(texts, batch_size=32, truncation=True),
    }
    rounds = [{who: timed(predict)[0] for who, predict in predictors.items()} for _ in range(2)]
    return {
        "auto_seconds": ours,
        "auto_fp32_seconds": in_fp32,
        "setfit_seconds": theirs,
        "setfit_steps_in_our_time": max(1, round(ours / theirs * setfit_steps(train))),
        **{f"{who}_rows_a_second": len(texts) / min(times[who] for times in rounds) for who in predictors},
    }
