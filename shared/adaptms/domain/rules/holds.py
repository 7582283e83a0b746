"""Which runs a failed pool puts on hold, and when the hold may be cleared."""

from collections.abc import Iterable, Mapping, Sequence

from adaptms.domain.events import QcHoldPlaced
from adaptms.domain.qc import Control, Hold, Instrument, Position, Series
from adaptms.domain.rules.acquisition import precedes

Charts = Mapping[Series, Sequence[Control]]  # each in order of acquisition


def holds_of(failures: Iterable[QcHoldPlaced], charts: Charts) -> list[Hold]:
    """The failures that nobody has cleared, joined where no good pool lies between them."""
    joined: dict[tuple[Series, int, int], Hold] = {}
    for failure in failures:
        hold = hold_for(failure, charts)
        key = hold.series, hold.since.seq, hold.until.seq if hold.until else 0
        if first := joined.get(key):
            entries, clearable = first.entries + hold.entries, first.clearable and hold.clearable
            hold = first.model_copy(update={"entries": entries, "clearable": clearable})
        joined[key] = hold
    return list(joined.values())


def hold_for(failure: QcHoldPlaced, charts: Charts) -> Hold:
    """From the last good pool before a failure to the first after it, as things stand."""
    seq = failure.position.seq
    # A sheet may since have said more of the pool: where it belongs, or that it is none.
    now = next((c for chart in charts.values() for c in chart if c.position.seq == seq), None)
    failed = now if now and now.verdict == "failed" else None
    series, position = (failed or failure).series, (failed or failure).position
    chart = charts.get(series, ())
    before = [c.position for c in chart if c.good and precedes(c.position, position)]
    after = (
        control.position
        for other, controls in charts.items()
        if other == series or _succeeds(other, series)
        for control in controls
        if control.good and precedes(position, control.position)
    )
    until = next(after, None)
    return Hold(
        hold_id=failure.seq,
        entries=(failure.seq,),
        series=series,
        reason=failure.reason,
        placed_at=failure.at,
        # What was measured before a lab had any pool is not put in doubt.
        since=before[-1] if before else chart[0].position if chart else position,
        until=until,
        clearable=until is not None or failed is None,
    )


def covers(hold: Hold, instrument: Instrument, run: Position) -> bool:
    """Unless the run is known to be of another instrument, or on the far side of a good pool."""
    outside = precedes(run, hold.since) or (hold.until and precedes(hold.until, run))
    return not outside and hold.series.instrument.may_be(instrument)


def _succeeds(later: Series, series: Series) -> bool:
    return later.restart_seq > series.restart_seq and later.instrument.may_be(series.instrument)
