"""Results as people and programs are given them: as recorded, but in their present state."""

from collections.abc import Collection, Iterator

import orjson

from adaptms.domain.events import Signed, StateChanged
from adaptms.domain.result import Recorded
from adaptms.domain.rules.release import FINAL, state_of
from adaptms.domain.state import Stated
from adaptms.store.store import Store

# A result's JSON begins with its state, and goes on with its id.
_FINAL = FINAL.model_dump_json().encode()[:-1]
_STATE, _REST = b'{"state":', b',"result_id":'


def stated(
    store: Store, seqs: Collection[int], as_of: str | None = None, *, details: bool = True
) -> Iterator[Recorded]:
    """Whole results in order of issue, each in the state that it has, or had `as_of`."""
    then = _states_as_of(store, seqs, as_of) if as_of else {}
    for found in store.results.recorded(seqs, details=details):
        if not found.json.startswith(_STATE):
            found = _from_format_1(store, found)
        state = then.get(found.seq) if as_of else store.releases.state(found.seq)
        if state is None or (state is FINAL and found.json.startswith(_FINAL)):
            yield found
        else:
            rest = found.json[found.json.index(_REST) :]
            yield Recorded(found.seq, state.model_dump_json().encode()[:-1] + rest)


def standing_as_of(store: Store, latest: list[int], as_of: str) -> list[int]:
    """The entries of the results that stood at some time, given those that were the latest."""
    signed = {(e.task_name, e.sample_id): e.result_seq for e in _until(store, Signed, as_of)}
    if not signed:
        return latest
    entries = store.history.get(latest)
    return sorted(signed.get((e.task or "", e.sample_id or ""), e.seq) for e in entries)


def _from_format_1(store: Store, found: Recorded) -> Recorded:
    """It has no state, and its `call_changed` compared the likeliest classes alone."""
    fields = orjson.loads(found.json)
    fields["call_changed"] = store.reviews.changed_a_call(fields["result_id"])
    first = {"result_id": fields["result_id"]}
    return Recorded(found.seq, orjson.dumps(vars(FINAL) | first | fields))


def _states_as_of(store: Store, seqs: Collection[int], as_of: str) -> dict[int, Stated]:
    """Of the results whose state had changed since their issue."""
    states: dict[int, Stated] = {}
    for event in _until(store, StateChanged, as_of):
        known = vars(states.get(event.result_seq, FINAL))
        if isinstance(event, Signed):
            known = known | {"released_by": event.actor, "released_at": event.at}
        reason = None if event.state == "released" else event.reason or None
        states[event.result_seq] = Stated.model_validate(
            known | {"state": event.state, "state_reason": reason}
        )
    sample_ids = {entry.sample_id or "" for entry in store.history.get(seqs)}
    latest = store.results.seqs(sample_ids, as_of=as_of)
    superseded = set(seqs).difference(latest, standing_as_of(store, latest, as_of))
    return states | dict.fromkeys(superseded, state_of(None))


def _until(store: Store, cls: type[StateChanged], as_of: str) -> list[StateChanged]:
    last = store.history.seq_as_of(as_of)
    return [event for event in store.history.events(cls) if event.seq <= last]
