"""All that differs between texts, tagged sentences and speech: one module a task, behind `Task`."""

from transformers import PreTrainedConfig

from ..data.table import DataOptions, Table
from ..errors import AdaptError
from .base import Task
from .multilabel import MultiLabelTask
from .regression import RegressionTask
from .speech import SpeechTask
from .tagging import TaggingTask
from .text import TextTask

# Data goes to the first task that recognises it, so the most particular come first.
TASKS: list[Task] = [SpeechTask(), TaggingTask(), MultiLabelTask(), RegressionTask(), TextTask()]


def task_of_data(table: Table, options: DataOptions) -> Task:
    if options.task is None:
        return next(task for task in TASKS if task.recognises(table, options))
    by_choice = {choice: task for task in TASKS for choice in task.choices}
    if options.task not in by_choice:
        raise AdaptError(f"There is no task {options.task!r}. Choose one of: {', '.join(sorted(by_choice))}.")
    return by_choice[options.task]


def task_of_model(config: PreTrainedConfig) -> Task | None:
    """The task that a model does, or `None` for a bare encoder."""
    return next((task for task in TASKS if task.made(config)), None)
