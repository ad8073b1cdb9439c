"""The task registry. A new task is one folder and one line here."""

from functools import cache
from pkgutil import resolve_name

from pairsight.errors import UserError, suggest
from pairsight.training.task import Task

TASKS = {
    "reid": "pairsight.tasks.reid.task:Reid",
    "classify": "pairsight.tasks.classify.task:Classify",
    "attributes": "pairsight.tasks.attributes.task:Attributes",
    "text": "pairsight.tasks.text.task:Text",
}


@cache
def get_task(name: str) -> Task:
    if name not in TASKS:
        raise UserError(f"There is no task '{name}'. {suggest(name, TASKS)}")
    task: Task = resolve_name(TASKS[name])()
    return task
