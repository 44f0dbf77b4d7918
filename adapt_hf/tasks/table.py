"""Every task, and the one that a model does."""

from transformers import PreTrainedConfig

from .base import Task
from .speech import SpeechTask
from .tagging import TaggingTask
from .text import MultiLabelTask, RegressionTask, TextTask

TASKS = {
    task.reader.name: task for task in (SpeechTask(), TaggingTask(), MultiLabelTask(), RegressionTask(), TextTask())
}


def task_of_model(config: PreTrainedConfig) -> Task | None:
    """The task that a model does, or `None` for a bare encoder."""
    return next((task for task in TASKS.values() if task.supports_config(config)), None)
