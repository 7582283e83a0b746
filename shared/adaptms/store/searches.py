"""A cohort that is searched again is one step: its model first, and then its results."""

from functools import lru_cache

from adaptms.domain.events import Proposed
from adaptms.domain.records import TaskRecord
from adaptms.store.store import Store

_FEWEST, _SHARE = 5, 0.1  # of a reference: fewer revisions are corrections


def is_searched_again(store: Store, record: TaskRecord) -> bool:
    """Whether much of the reference has been revised, and no model has been settled on since."""
    revised = store.samples.revised
    if record.model is None or len(revised) < _FEWEST:
        return False
    since = next(d.seq for d in reversed(record.decisions) if not isinstance(d, Proposed))
    return revised[-1].seq > since and _many(store, record.name, since, len(revised))


@lru_cache(maxsize=64)  # it is asked for each revised sample
def _many(store: Store, task: str, since: int, count: int) -> bool:
    model = store.tasks.ever()[task].model
    members = store.tasks.members(model) if model else {}
    revised = {m.sample_id for m in store.samples.revised[:count] if m.seq > since}
    return len(revised & members.keys()) >= max(_FEWEST, _SHARE * len(members))
