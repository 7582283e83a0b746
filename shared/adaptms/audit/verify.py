"""Check a store's chain against its rows, and recompute its results."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from adaptms.audit.findings import Findings
from adaptms.audit.replay import compare
from adaptms.domain.errors import InputError, StoreError
from adaptms.domain.events import Kind, ResultIssued
from adaptms.domain.kept import Revision
from adaptms.domain.ledger import Head, Verification
from adaptms.store.entries import GENESIS, Entry
from adaptms.store.replaying import Replayer
from adaptms.store.store import Store

_BATCH = 256


def verify(
    store: Store, result_seqs: Collection[int] | None = None, head: str | None = None
) -> Verification:
    """Everything; or only some results, with the entries that they were made from.

    `head` is one exported earlier, as `seq:hash`: the chain must still pass through it.
    """
    findings, last = Findings(), store.head
    if result_seqs is None:
        intact = check_chain(store, findings, last)
    else:
        intact = _check_sources(store, findings, result_seqs)
    if head is not None:
        _check_head(store, findings, head)
    broken = {problem.seq for problem in findings.problems}
    replayer = Replayer(store.tasks.artifact)
    for seqs in intact.values():
        for start in range(0, len(seqs), _BATCH):
            entries = list(store.history.read(seqs[start : start + _BATCH]))
            _replay(store, findings, replayer, entries, broken)
    return findings.verification(last)


def check_chain(store: Store, findings: Findings, last: Head) -> dict[str, list[int]]:
    """Walk the whole chain. Returns the results that are intact, by model."""
    intact: dict[str, list[int]] = defaultdict(list)
    at = Head(0, GENESIS)
    for entry in store.history.read(range(1, last.seq + 1)):
        if entry.seq == at.seq:
            findings.problem(entry, "it occurs twice")
            continue
        if gap := entry.seq > at.seq + 1:
            findings.gap(at.seq + 1, entry.seq - 1, store.losses)
        _check(store, findings, entry, None if gap else at.hash, intact)
        at = Head(entry.seq, entry.hash)
    if at.seq < last.seq:
        findings.missing(at.seq + 1, last.seq)
    elif at != last:
        findings.problem(entry, "the chain was rewritten: it ends otherwise than it did")
    for stray in store.history.strays():
        findings.problem(stray, "it is outside the chain")
    return intact


def sources_of(store: Store, result: ResultIssued) -> set[int]:
    """The entries that a result was made from."""
    model = store.tasks.ever()[result.task_name].models[result.model_id]
    artifacts = map(store.tasks.artifact_seq, (model.model_id, result.calibration_id))
    seqs = {result.measurement_seq, result.metadata_seq, model.seq, *artifacts}
    return {seq for seq in seqs if seq}


def _check(
    store: Store,
    findings: Findings,
    entry: Entry,
    previous: str | None,
    intact: dict[str, list[int]],
) -> bool:
    fine = findings.check(entry, previous, store.samples.erased_seqs)
    if fine and entry.kind == Kind.RESULT:
        if not isinstance(issued := entry.event(), ResultIssued):
            findings.cannot_replay(entry, "its sample was erased")
        elif issued.unscored:
            findings.cannot_replay(entry, f"it was never scored ({issued.unscored})")
        else:
            intact[issued.model_id].append(entry.seq)
    return fine


def _check_sources(store: Store, findings: Findings, seqs: Collection[int]) -> dict[str, list[int]]:
    intact: dict[str, list[int]] = defaultdict(list)

    def check(wanted: set[int]) -> list[Entry]:
        preceding = store.history.get([seq - 1 for seq in wanted])
        before = {entry.seq + 1: entry.hash for entry in preceding} | {1: GENESIS}
        entries = list(store.history.read(wanted))
        for seq in wanted - {entry.seq for entry in entries}:
            findings.missing(seq, seq)
        return [e for e in entries if _check(store, findings, e, before.get(e.seq), intact)]

    results = (entry.event() for entry in check(set(seqs)))
    check({seq for r in results if isinstance(r, ResultIssued) for seq in sources_of(store, r)})
    return intact


def _check_head(store: Store, findings: Findings, head: str) -> None:
    if not (parts := re.fullmatch(r"(\d{1,18}):([0-9a-f]{64})", head.strip())):
        raise InputError(f'"{head}" is not a ledger head: give it as exported, as SEQ:HASH')
    seq = int(parts[1])
    found = store.history.get([seq])
    if seq and not found:
        findings.missing(seq, seq)
    elif seq and found[0].hash != parts[2]:
        findings.problem(found[0], "the chain up to here is not the one that was exported")


def _replay(
    store: Store, findings: Findings, replayer: Replayer, entries: Sequence[Entry], broken: set[int]
) -> None:
    ready: list[tuple[Entry, ResultIssued, Revision]] = []
    for entry in entries:
        if not isinstance(issued := entry.event(), ResultIssued):
            continue  # erased since the chain was walked
        sample = store.samples.at(issued.measurement_seq, 0)
        keys = filter(None, (issued.model_id, issued.calibration_id))
        if sample is None or not all(map(store.tasks.artifact_seq, keys)):
            cause = "erased or removed" if findings.problems else "erased"
            findings.cannot_replay(entry, f"a sample that it was made from was {cause}")
        elif broken and (spoilt := broken & sources_of(store, issued)):
            findings.cannot_replay(entry, f"it was made from entry {min(spoilt)}, which fails")
        else:
            ready.append((entry, issued, sample.measurement))
    if not ready:
        return
    try:
        results = [store.results.whole.stored(entry, issued) for entry, issued, _ in ready]
        loaded = store.samples.measurements([revision for _, _, revision in ready])
        measurements = [loaded[revision.seq] for _, _, revision in ready]
        outcomes = replayer.outcomes(results, measurements)
    except Exception as error:  # whatever the cause, the rows must be named
        # A model does not load if one of its measurements fails, and that one is named already.
        explained = broken and isinstance(error, StoreError)
        for entry, _, _ in ready:
            name = findings.cannot_replay if explained else findings.problem
            name(entry, f"it cannot be replayed: {error!r}")
        return
    for i, (entry, issued, _) in enumerate(ready):
        compare(findings, entry, issued.remainder, results[i], measurements[i], outcomes[i])
