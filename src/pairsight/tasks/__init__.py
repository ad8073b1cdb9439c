"""The task registry. A new task is one folder and one line here."""

from functools import cache
from typing import TYPE_CHECKING

from pairsight.core.settings import TaskSpec
from pairsight.plugins import Registry, resolved

if TYPE_CHECKING:
    from pairsight.core.task import AnyTask

TASKS = {
    "reid": "pairsight.tasks.reid.spec:SPEC",
    "classify": "pairsight.tasks.classify.settings:SPEC",
    "attributes": "pairsight.tasks.attributes.settings:SPEC",
    "text": "pairsight.tasks.text.settings:SPEC",
}
_specs = Registry[TaskSpec]("task", TASKS)
get_spec = _specs.resolve


def register_task(spec: TaskSpec) -> None:
    _specs.register(spec.name, spec)


@cache
def get_task(name: str) -> "AnyTask":
    task: type[AnyTask] = resolved(get_spec(name).task)
    return task(get_spec(name))
