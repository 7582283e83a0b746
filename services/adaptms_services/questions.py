"""The Python API for trying questions on a stored cohort."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from adaptms.domain.errors import ConflictError, InputError, NotFoundError
from adaptms_services.answers.questions import Trial
from adaptms_services.answers.tasks import Defined, TaskStanding
from adaptms_services.client import Client
from adaptms_services.connecting import connect

_Path = str | os.PathLike[str]


class StoredCohort:
    """The samples in a home folder, whether or not a hub serves it, or in the hub at `url`."""

    def __init__(
        self,
        home: _Path | None = None,
        *,
        url: str | None = None,
        token: str | None = None,
        ca_file: _Path | None = None,
    ) -> None:
        if (home is None) == (url is None):
            raise InputError('give a home, as in StoredCohort("~/.adaptms"), or else a url')
        self._home = None if home is None else Path(home).expanduser()
        if self._home and not self._home.is_dir():
            raise NotFoundError(f"{self._home}: no such home")
        self._url, self._token, self._ca_file = url, token, Path(ca_file) if ca_file else None

    def ask(
        self,
        label: str,
        classes: Sequence[str] = (),
        where: str | Sequence[str] = (),
        *,
        sample: str | None = None,
        **settings: Any,
    ) -> Trial:
        """Fit a question and measure it on held-out subjects. Nothing is recorded.

        `classes` are values of `label` or conditions on it, the control first. `settings` are a
        task's other fields, such as `match=["age"]` or `numeric=True`.
        """
        if isinstance(classes, str):
            raise InputError('give the classes as a list: ["control", "case"]')
        body = {"label": label, "classes": [*map(str, classes)], "sample": sample}
        filters = [where] if isinstance(where, str) else where
        with self._connect() as hub:
            return hub.post("/api/trial", body | {"where": filters, "settings": settings}, Trial)

    def define(self, name: str, trial: Trial, **policy: Any) -> Defined:
        """Make a question that was tried a task, which scores every sample from now on."""
        with self._connect(writes=True) as hub:
            if name in (task.name for task in hub.get("/api/tasks", list[TaskStanding])):
                raise ConflictError(f'there is a task "{name}" already: give this one another name')
            task = trial.task.model_dump(mode="json") | {"name": name}
            return hub.post("/api/tasks", {"task": task, "policy": policy}, Defined)

    def _connect(self, *, writes: bool = False) -> AbstractContextManager[Client]:
        return connect(self._home, self._url, self._token, ca_file=self._ca_file, writes=writes)
