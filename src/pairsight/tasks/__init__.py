"""The task registry. A new task is one folder and one line here."""

from functools import cache
from typing import TYPE_CHECKING

from pairsight.core.settings import Outline
from pairsight.plugins import Registry, resolved

if TYPE_CHECKING:
    from pairsight.core.task import AnyTask

TASKS = {
    "reid": "pairsight.tasks.reid.settings:OUTLINE",
    "classify": "pairsight.tasks.classify.settings:OUTLINE",
    "attributes": "pairsight.tasks.attributes.settings:OUTLINE",
    "text": "pairsight.tasks.text.settings:OUTLINE",
}
_outlines = Registry[Outline]("task", TASKS)
get_outline = _outlines.resolve


def register_task(outline: Outline) -> None:
    _outlines.register(outline.name, outline)


@cache
def get_task(name: str) -> "AnyTask":
    task: type[AnyTask] = resolved(get_outline(name).task)
    return task(get_outline(name))
