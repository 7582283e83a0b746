"""Look for the twins of new runs. Whatever scores or learns does this first."""

from adaptms.store.store import EXAMINED, Store

ACTOR = "identity"
_UNSAVED = 4096  # entries: at worst, these are examined again after a crash


def record_twins(store: Store) -> None:
    """Until no run is left that has not been examined."""
    twins = store.twins
    if store.read_only or not twins.behind:
        return
    saved = twins.examined_seq // _UNSAVED
    while twins.behind:
        with store.transaction(ACTOR) as transaction:
            seq, (names, news) = store.head.seq, twins.examine()
            for found in news:
                transaction.add(found)
        twins.examined(names, seq)
    if twins.examined_seq // _UNSAVED > saved:
        store.set(EXAMINED, str(twins.examined_seq))
