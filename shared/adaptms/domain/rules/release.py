"""A result's state, and who may release it."""

from collections.abc import Sequence

from adaptms.domain.events import Amended, ResultIssued, Signed
from adaptms.domain.names import fold
from adaptms.domain.qc import Control
from adaptms.domain.records import Snapshot
from adaptms.domain.rules.acquisition import instrument_of, position_of, precedes
from adaptms.domain.rules.holds import Charts
from adaptms.domain.state import Stated
from adaptms.domain.task import Policy

FINAL, _PRELIMINARY, _SUPERSEDED = Stated(), Stated(state="preliminary"), Stated(state="superseded")


def state_of(
    result: ResultIssued | None,
    hold: str | None = None,
    signed: Signed | None = None,
    latest: ResultIssued | None = None,
) -> Stated:
    """`result` is None if it is neither its sample's `latest` nor the one last `signed` for."""
    if result is None:
        return _SUPERSEDED
    if signed is None or signed.result_id != result.result_id:
        if hold:
            return Stated(state="on_hold", state_reason=hold)
        return _PRELIMINARY if result.needs_release else FINAL
    amended = isinstance(signed, Amended)
    return Stated(
        state="on_hold" if hold else "amended" if amended else "released",
        state_reason=hold or (signed.reason if amended else None),
        released_by=signed.actor,
        released_at=signed.at,
        newer_result=latest.result_id if latest and latest.seq > result.seq else None,
    )


def last_good_pools(charts: Charts) -> list[Control]:
    """Of each chart that has one."""
    found = (next((c for c in reversed(chart) if c.good), None) for chart in charts.values())
    return list(filter(None, found))


def awaits_pool(sample: Snapshot, pools: Sequence[Control]) -> bool:
    """Whether the next QC pool could still put a run on hold. `pools` are the last good ones."""
    instrument, run = (
        instrument_of(sample.metadata),
        position_of(sample.measurement, sample.metadata),
    )
    own = [pool for pool in pools if pool.series.instrument.may_be(instrument)]
    return bool(own) and not any(precedes(run, pool.position) for pool in own)


def objection(policy: Policy, result: ResultIssued, sender: str, signer: str) -> str | None:
    """Why the task's policy does not let this person release a result."""
    if policy.release == "automatic" and not result.needs_release:
        return "it is final: its task requires no release"
    if policy.release == "second_person" and fold(sender) == fold(signer):
        return f'"{sender}" sent the run, so someone else must release it'
    return None
