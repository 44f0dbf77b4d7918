from .table import TASKS as TASKS
from .table import task_of_model as task_of_model
