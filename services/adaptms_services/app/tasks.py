"""Define and remove tasks, and say how each stands."""

from collections import Counter
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from itertools import repeat
from math import inf
from typing import TypeVar

from adaptms.domain.errors import InputError
from adaptms.domain.events import TaskDefined, TaskRemoved
from adaptms.domain.names import category
from adaptms.domain.records import TaskRecord
from adaptms.domain.rules.proposals import differences, keeping_control
from adaptms.domain.task import Policy, Task
from adaptms.domain.types import Json
from adaptms.method.classifiers import check_classifier
from adaptms.store.membership import membership
from adaptms.store.store import Store
from adaptms_services.answers.tasks import Defined, Foreseen, Monitored, TaskStanding
from adaptms_services.scheduler.alerts import monitor
from adaptms_services.scheduler.refresh import shortage
from adaptms_services.scheduler.triggers import trigger_of

_STRAYS = 20  # labels; a column of free text has no end of them

_Part = TypeVar("_Part", Task, Policy)


def _edited(part: _Part, fields: Json) -> _Part:
    defaults = {
        name: f.default for name, f in type(part).model_fields.items() if not f.is_required()
    }
    given = {name: defaults.get(name) if value is None else value for name, value in fields.items()}
    known = part.model_dump()
    if known.get("numeric") and isinstance(given.get("numeric"), dict):
        given["numeric"] = known["numeric"] | given["numeric"]  # a new unit leaves the bounds
    return part.model_validate(known | given)


class Tasks:
    def __init__(self, store: Store) -> None:
        self._store = store

    def define(self, task: Task, policy: Policy, actor: str) -> Defined:
        """Add a task, or define one anew. Approval and release change only if they are named."""
        return self._define(task.name, lambda: (task, policy), actor)

    def edit(self, name: str, task: Json, policy: Json, actor: str) -> Defined:
        """Change these fields and no others. None gives a field its default."""
        return self._define(name, lambda: self._edit(name, task, policy), actor)

    def foresee(self, name: str, task: Json, policy: Json) -> Foreseen:
        """What `edit` would change, or why it would refuse. Nothing is recorded."""
        record, (new, new_policy) = self.record(name), self._edit(name, task, policy)
        self._check(new, new_policy)
        counts, lacks = self._reference(new)
        return Foreseen(
            task=new,
            changes=differences(record.task, new) + differences(record.policy, new_policy),
            labelled=counts.total(),
            lacks=lacks,
        )

    def remove(self, name: str, reason: str, actor: str) -> None:
        """Stop scoring a task. Its models and results stay in the ledger."""
        with self._store.transaction(actor) as transaction:
            self._store.tasks.find(name)
            for other in self._store.tasks:
                if other.task.after and other.task.after.task == name:
                    raise InputError(f'"{other.name}" runs after "{name}": remove it first')
            transaction.add(TaskRemoved(task_name=name, reason=reason))

    def record(self, name: str) -> TaskRecord:
        """A task with its models and decisions, at no cost."""
        return self._store.tasks.find(name)

    def records(self) -> list[TaskRecord]:
        """The same for every task."""
        return list(self._store.tasks)

    def standing(self, name: str) -> TaskStanding:
        """A task's definition, its reference now, what it lacks, and the model in use."""
        record = self._store.tasks.find(name)
        task, model = record.task, record.model
        counts, lacks = self._store.surveys.get(("reference", name), lambda: self._reference(task))
        return TaskStanding(
            name=name,
            task=task,
            policy=record.policy,
            reference={name: counts[i] for i, name in enumerate(task.classes or ["labelled"])},
            lacks=lacks,
            stray_labels=self.stray_labels(name),
            proposals=len(record.proposals),
            model_id=model.model_id if model else None,
            model_version=model.version if model else None,
            at_chance=model is not None and model.summary.at_chance,
            held=record.held,
            last_decision=record.decisions[-1] if record.decisions else None,
            calibrated_sites=sorted(
                {c.site for c in record.in_force if c.calibration_id and c.samples}
            ),
        )

    def stray_labels(self, name: str) -> dict[str, int]:
        """The labels that are no class of a task's, or no number, with counts, commonest first."""
        task = self._store.tasks.find(name).task
        return self._store.surveys.get(("stray labels", name), lambda: self._stray_labels(task))

    def _reference(self, task: Task) -> tuple[Counter[int | None], str | None]:
        """Its samples by class, and what it lacks."""
        members = membership(self._store, task).members
        counts = Counter(task.class_of(member.metadata) for member in members)
        return counts, shortage(self._store, task, members)

    def _stray_labels(self, task: Task) -> dict[str, int]:
        known = (s.metadata for s in self._store.samples if not s.withdrawn)
        labels = Counter(m[task.label] for m in known if task.label in m and not task.excludes(m))
        strays = [pair for pair in labels.most_common() if not task.is_label(pair[0])]
        return dict(strays[:_STRAYS])

    def standings(self) -> list[TaskStanding]:
        """The same for every task."""
        return [self.standing(record.name) for record in self._store.tasks]

    def monitor(self, name: str) -> Monitored:
        """Live accuracy, drift by site and instrument, and what confounds the label."""
        return monitor(self._store, self._store.tasks.find(name))

    def studied(self, name: str, subjects: Iterable[str]) -> list[str]:
        """Those of these subjects whose labels chose the task's panel."""
        pseudonym, studied = self._store.samples.pseudonym, set(self.record(name).task.studied)
        return [subject for subject in subjects if pseudonym(category(subject)) in studied]

    def _edit(self, name: str, task: Json, policy: Json) -> tuple[Task, Policy]:
        if task.get("name", name) != name:
            raise InputError("a task keeps its name: add another")
        # A study vouches for its own panel alone, and cron would overrule an interval.
        task = {"study": None} | task if "panel" in task else task
        policy = {"cron": None} | policy if "every_seconds" in policy else policy
        record = self._store.tasks.find(name)
        return _edited(record.task, task), _edited(record.policy, policy)

    def _check(self, task: Task, policy: Policy) -> None:
        check_classifier(task.classifier)
        trigger_of(policy)
        self.check_columns(task)
        self._check_parent(task)

    def _define(self, name: str, asked: Callable[[], tuple[Task, Policy]], actor: str) -> Defined:
        """The model in use and its results stay until another is promoted."""
        with self._store.transaction(actor) as transaction:
            task, policy = asked()
            _check_numbers(task.model_dump() | policy.model_dump())
            self._check(task, policy)
            task, known = self._under_pseudonyms(task), self._store.tasks.ever().get(name)
            changes = []
            if known:  # a removed one too, or removing a task would be a way around its control
                policy = keeping_control(known.policy, policy)
                changes = differences(known.task, task) + differences(known.policy, policy)
            if known is None or known.removed or changes:
                transaction.add(TaskDefined(task_name=name, task=task, policy=policy))
        return Defined(**vars(self.standing(name)), existed=known is not None, changes=changes)

    def _under_pseudonyms(self, task: Task) -> Task:
        """The task travels inside its models, where nobody is named."""
        if not task.study or "subjects" not in task.study:
            return task
        study = dict(task.study)
        subjects = map(category, study.pop("subjects"))
        study["subject_pseudonyms"] = sorted(map(self._store.samples.pseudonym, subjects))
        return task.model_copy(update={"study": study})

    def check_columns(self, task: Task) -> None:
        """A task may come before its data. Once sheets are in, an unknown column is a typo."""
        found = set[str]().union(*self._store.samples.all_metadata().values())
        needed = [*task.inputs, *task.where, *([task.horizon.column] if task.horizon else [])]
        if found and task.label not in found and get_close_matches(task.label, found, cutoff=0.7):
            needed.insert(0, task.label)  # unless it is like no other: its labels may yet come
        if task.label in found or task.label in needed:
            for column in (column for column in needed if column not in found):
                names = ", ".join(f'"{name}"' for name in sorted(found)[:30])
                raise InputError(
                    f'no sample has a column "{column}"; found {names}. '
                    "Correct the name, or add the column with `adaptms label` first."
                )

    def _check_parent(self, task: Task) -> None:
        if task.after is None:
            return
        parent = self.record(task.after.task).task
        if parent.numeric:
            raise InputError(f'"{parent.name}" gives estimates, not calls for a task to run after')
        if category(task.after.call) not in map(category, parent.classes):
            raise InputError(
                f'"{parent.name}" never calls "{task.after.call}"; '
                f"its classes are {', '.join(parent.classes)}"
            )
        while parent.after is not None:
            if parent.after.task == task.name:
                raise InputError(f'"{task.name}" and "{parent.name}" would each wait for the other')
            parent = self.record(parent.after.task).task


def _check_numbers(value: object, name: str = "") -> None:
    """JSON cannot hold them all, and a definition that does not read back locks its store."""
    if isinstance(value, dict | list | tuple):
        for key, part in value.items() if isinstance(value, dict) else zip(repeat(name), value):
            _check_numbers(part, key)
    elif isinstance(value, int | float) and not abs(value) < (2**53 if type(value) is int else inf):
        raise InputError(f"{name} is too large, or not a number")
