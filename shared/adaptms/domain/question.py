"""When two definitions of a task ask the same thing, however they are spelt."""

from adaptms.domain.conditions import Condition
from adaptms.domain.names import category
from adaptms.domain.task import Task


def same_question(one: Task, other: Task) -> bool:
    """Whether the results of one can be judged by the labels of the other."""
    return _question(one) == _question(other)


def _question(task: Task) -> object:
    # Results name their classes, so a class under another name is another class.
    named = zip(task.classes, task.conditions, strict=True)
    classes = [(category(name), condition.meaning) for name, condition in named]
    filters = {column: Condition.of(wanted).meaning for column, wanted in task.where.items()}
    if task.numeric:
        return task.label, category(task.numeric.unit), filters
    # Order matters only to a prognosis, whose second class is the event.
    return task.label, classes if task.horizon else set(classes), filters, task.horizon
