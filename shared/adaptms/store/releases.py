"""Which result stands for each sample, and the state of any result."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, Protocol

from adaptms.domain.events import (
    Erased,
    Event,
    HoldChanged,
    ResultIssued,
    Signed,
    StateChanged,
)
from adaptms.domain.names import category
from adaptms.domain.rules.release import state_of
from adaptms.domain.state import Stated
from adaptms.store.results import Ranked, Results
from adaptms.store.samples import Samples

_OTHER_SUBJECT = "it was released for another subject than the sample now has: amend it"


class Holds(Protocol):
    """A part of the store that can put results on hold."""

    def hold_on(self, sample_id: str, measurement_seq: int) -> str | None:
        """Why a result of that measurement is held."""

    def held_samples(self) -> Iterable[str]:
        """At least the samples that have a hold."""


class Release(NamedTuple):
    signed: Signed
    result: ResultIssued


class Releases:
    """Every query about one result is a few look-ups in memory."""

    def __init__(self, samples: Samples, results: Results, holds: Sequence[Holds]) -> None:
        self._samples, self._results, self._holds = samples, results, holds
        self._released: dict[str, dict[str, Release]] = {}  # by task, then sample
        self._released_at: dict[int, ResultIssued] = {}
        self._unreleased: dict[tuple[str, str], ResultIssued] = {}  # the latest, by task and sample
        self._reassigned: set[tuple[str, str]] = set()  # released, and now another subject's
        self._announced: set[int] = set()  # the results that were last said to be on hold

    def released(self, task: str, sample_id: str) -> Release | None:
        """A sample's last release or amendment."""
        return self._released.get(task, {}).get(sample_id)

    def standing(self, task: str, sample_id: str) -> ResultIssued | None:
        """The sample's result: the one released or, failing that, the latest."""
        release = self.released(task, sample_id)
        return release.result if release else self._results.latest(task, sample_id)

    def standing_seqs(self, task: str | None, sample_ids: Collection[str] | None) -> list[int]:
        """The entries of the results that stand, for some samples or all, in order of issue."""
        seqs = self._results.seqs(sample_ids, task)
        signed = [
            release.result
            for name, released in list(self._released.items())
            if task in (None, name)
            for sample_id in (list(released) if sample_ids is None else sample_ids)
            if (release := released.get(sample_id))
        ]
        if not signed:
            return seqs
        for name in {result.task_name for result in signed}:
            theirs = [result.sample_id for result in signed if result.task_name == name]
            seqs = list(set(seqs).difference(self._results.seqs(theirs, name)))
        return sorted([*seqs, *(result.seq for result in signed)])

    def ranked(self, task: str, sample_id: str) -> Ranked | None:
        """As `standing`, without reading it."""
        release = self.released(task, sample_id)
        return Ranked.of(release.result) if release else self._results.ranked(task, sample_id)

    def state(self, seq: int) -> Stated:
        """The present state of the result in an entry."""
        if (result := self._results.latest_at(seq) or self._released_at.get(seq)) is None:
            return state_of(None)
        task, sample_id = result.task_name, result.sample_id
        hold = self.hold_on(sample_id, result.measurement_seq)
        if (release := self.released(task, sample_id)) is None:
            return state_of(result, hold)
        if release.result.seq == seq and (task, sample_id) in self._reassigned:
            hold = hold or _OTHER_SUBJECT
        return state_of(result, hold, release.signed, self._results.latest(task, sample_id))

    def hold_on(self, sample_id: str, measurement_seq: int) -> str | None:
        """Why any result of that measurement is on hold."""
        for holds in self._holds:
            if reason := holds.hold_on(sample_id, measurement_seq):
                return reason
        return None

    def waiting(self) -> list[ResultIssued]:
        """The latest results that need a release, or that correct the input of a released one."""
        return sorted(self._unreleased.copy().values(), key=lambda result: result.seq)

    def unannounced(self, tasks: Sequence[str]) -> list[HoldChanged]:
        """The results that have gone on hold, or come off it, since that was last said."""
        held = {sample_id for holds in self._holds for sample_id in holds.held_samples()}
        held.update(sample_id for _, sample_id in list(self._reassigned))
        lookups = (self.standing, self._results.latest)
        found = (find(task, sample_id) for sample_id in held for task in tasks for find in lookups)
        news = []
        for seq in sorted({result.seq for result in found if result}.union(self._announced)):
            result, now = (
                self._results.latest_at(seq) or self._released_at.get(seq),
                self.state(seq),
            )
            if result is None:
                self._announced.discard(seq)  # superseded, as the result that did so has said
            elif (now.state == "on_hold") != (seq in self._announced):
                news.append(
                    HoldChanged(
                        sample_id=result.sample_id,
                        task_name=result.task_name,
                        result_id=result.result_id,
                        result_seq=seq,
                        state=now.state,
                        reason=now.state_reason or "",
                    )
                )
        return news

    def reconsider(self, sample_id: str) -> None:
        """For the store: a sample has been described."""
        for task, by_sample in self._released.items():
            if release := by_sample.get(sample_id):
                self._check_subject(task, release.result)

    def apply(self, event: Event) -> None:
        """For the store: fold in the next event, after the samples and the results have."""
        match event:
            case ResultIssued():
                self._issue(event)
            case Signed():
                self._sign(event)
            case Erased():
                self._erase(set(event.samples))
        if isinstance(event, StateChanged):
            self._announced.discard(event.result_seq)
            if event.state == "on_hold":
                self._announced.add(event.result_seq)

    def _issue(self, result: ResultIssued) -> None:
        key = (result.task_name, result.sample_id)
        if result.hold:
            self._announced.add(result.seq)
        release = self.released(*key) if result.needs_release else None
        corrects = release and (
            release.result.measurement_seq != result.measurement_seq or key in self._reassigned
        )
        if result.needs_release and (corrects or not release):
            self._unreleased[key] = result
        elif self._unreleased:
            self._unreleased.pop(key, None)

    def _sign(self, signed: Signed) -> None:
        task, sample_id = key = signed.task_name, signed.sample_id
        if (result := self._results.latest_at(signed.result_seq)) is None:
            return  # its entry was lost
        if before := self.released(*key):
            self._released_at.pop(before.result.seq, None)
        self._released_at[result.seq] = result
        self._released.setdefault(task, {})[sample_id] = Release(signed, result)
        self._unreleased.pop(key, None)
        self._check_subject(task, result)

    def _check_subject(self, task: str, result: ResultIssued) -> None:
        then = self._samples.metadata_at(result.metadata_seq).get("subject")
        now = self._samples.metadata(result.sample_id).get("subject", "")
        self._reassigned.discard((task, result.sample_id))
        if then and category(then) != category(now):
            self._reassigned.add((task, result.sample_id))

    def _erase(self, gone: set[str]) -> None:
        for by_sample in self._released.values():
            for sample_id in gone & by_sample.keys():
                del self._released_at[by_sample.pop(sample_id).result.seq]
        self._unreleased = {key: r for key, r in self._unreleased.items() if key[1] not in gone}
        self._reassigned = {key for key in self._reassigned if key[1] not in gone}
