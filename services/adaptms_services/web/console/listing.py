"""The filters that every list of samples or results takes."""

from typing import Annotated, Any, Literal

from fastapi import Depends

from adaptms.domain.outcome import Status
from adaptms_services.answers.browsing import Filters
from adaptms_services.hub import Hub


async def _filters(
    q: str = "",
    column: str = "",
    value: str = "",
    task: str = "",
    status: Literal["", Status] = "",
    sort: Literal["", "highest", "lowest"] = "",
) -> Filters:
    if not column:  # a value without its column is looked for in all
        q, value = f"{q} {value}", ""
    return Filters(q=q.strip(), column=column, value=value, task=task, status=status, sort=sort)


Listed = Annotated[Filters, Depends(_filters)]


def filter_form(hub: Hub, filters: Filters) -> dict[str, Any]:
    """What `forms.filter_fields` needs."""
    tasks = [record.name for record in hub.tasks.records()]
    return {"query": dict(filters), "tasks": tasks, "columns": hub.browsing.column_names()}
