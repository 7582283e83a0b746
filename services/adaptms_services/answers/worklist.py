"""What waits for a person."""

from typing import Literal

from adaptms.domain.types import Value

# The most pressing first.
Work = Literal[
    "fault",
    "qc_hold",
    "mix_ups",
    "changed_calls",
    "drifted_site",
    "silent_watcher",
    "conflicts",
    "release",
    "proposal",
    "rejected_runs",
    "blocked_model",
    "unfit_model",
    "no_model",
    "rollback",
    "unqualified_site",
    "refusals",
    "undelivered",
]


class Item(Value):
    work: Work
    count: int = 1
    name: str = ""  # of its task, site, instrument or folder
    reason: str = ""
    entry: int | None = None  # of a proposal or a hold
