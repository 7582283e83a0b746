"""The changed calls that a person must act on, and what each promotion changed."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import partial

from adaptms.domain.change import CHANGES, Change
from adaptms.domain.errors import NotFoundError
from adaptms.domain.events import Activation, ChangeAcknowledged
from adaptms.domain.records import TaskRecord
from adaptms.domain.rules.changes import change_between, needs_action
from adaptms.domain.standing import caution
from adaptms.store.reviews import Changed
from adaptms.store.store import Store
from adaptms_services.answers.control import Call, Promotion, Review
from adaptms_services.answers.control import Reviews as ReviewPage
from adaptms_services.answers.paging import page_of

_SEQS = 2**48  # more than a ledger will ever hold


class Reviews:
    def __init__(self, store: Store) -> None:
        self._store = store

    def page(
        self,
        cursor: int | None = None,
        limit: int = 100,
        *,
        acknowledged: bool = False,
        task: str | None = None,
        sample_ids: Collection[str] | None = None,
        change: Change | None = None,
    ) -> ReviewPage:
        """What waits for review, or has had it: reversals first, and then the newest.

        Asking for one `change` gives all of that kind, also those that need no action.
        """
        store = self._store
        if task:
            store.tasks.find(task)

        every = store.reviews.acknowledged() if acknowledged else store.reviews.undiagnosed()
        found = [
            c
            for c in every
            if (task or c.task) == c.task and (sample_ids is None or c.sample_id in sample_ids)
            if change is None or change == _kind(c)
        ]
        pressing = [c for c in found if acknowledged or change or self._needs_action(c)]
        found, aside = pressing, len(found) - len(pressing)
        later = sorted((c for c in found if cursor is None or _place(c) < cursor), key=_place)
        page = page_of(later[: -limit - 2 : -1], limit, _place)
        entries = store.history.get_often([c.seq for c in page.items])
        items = [
            Review(
                **vars(entries[c.seq].shown()),
                change=_kind(c),
                before=Call(**c.before._asdict()),
                now=_with_cautions(store, c, Call(**c.after._asdict())),
                released=store.releases.released(c.task, c.sample_id) is not None,
            )
            for c in page.items
        ]
        counts = Counter(map(_kind, found))
        return ReviewPage(items=items, next=page.next, total=len(found), counts=counts, aside=aside)

    def count(self) -> int:
        """Of those that wait for review."""
        return self._store.surveys.get("to review", lambda: self.page(limit=1).total)

    def are_open(self, seqs: Collection[int]) -> bool:
        """Whether each of these entries still stands for a change that nobody has acknowledged."""
        return {changed.seq for changed in self._store.reviews.open()}.issuperset(seqs)

    def acknowledge(self, seqs: Sequence[int], note: str, actor: str) -> None:
        """Record that a person has seen the changed calls in these ledger entries."""
        with self._store.transaction(actor) as transaction:
            seen_results = set()
            for seq in dict.fromkeys(seqs):
                if (seen := self._store.reviews.change(seq)) is None:
                    raise NotFoundError(f"ledger entry {seq} is not a changed call")
                transaction.add(
                    ChangeAcknowledged(
                        sample_id=seen.sample_id, task_name=seen.task, change_seq=seq, note=note
                    )
                )
                # The result that changed the call, and the one that the reviewer was shown.
                latest = self._store.results.latest(seen.task, seen.sample_id)
                seen_results |= {seq - 1, latest.seq if latest else 0}
            transaction.keep_whole(seen_results)

    def promotions(self, task: str | None = None, limit: int = 10) -> list[Promotion]:
        """The latest changes of the model in use, newest first."""
        spans = []
        for record in [self._store.tasks.find(task)] if task else self._store.tasks:
            made = [d for d in record.decisions if isinstance(d, Activation)]
            ends = [*(later.seq for later in made), self._store.head.seq][1:]
            spans += [(record, one, end) for one, end in zip(made, ends, strict=True)]
        spans.sort(key=lambda span: -span[1].seq)
        survey = self._store.surveys.get
        return [
            survey(("promotion", s[1].seq), partial(self._promotion, *s)) for s in spans[:limit]
        ]

    def _promotion(self, record: TaskRecord, made: Activation, end: int) -> Promotion:
        store, model = self._store, record.models.get(made.model_id or "")
        seqs = store.results.rescored(record.name, made.model_id or "", made.seq, end)
        # A changed call is recorded right after its result.
        changes = filter(None, (store.reviews.change(seq + 1) for seq in seqs))
        return Promotion(
            **vars(made),
            task=record.name,
            model_version=model.version if model else None,
            rescored=len(seqs),
            changes=Counter(map(_kind, changes)),
        )

    def _needs_action(self, changed: Changed) -> bool:
        released = self._store.releases.released(changed.task, changed.sample_id) is not None
        return needs_action(_kind(changed), changed.why, released=released)


def _kind(changed: Changed) -> Change:
    return change_between(changed.before, changed.after)


def _place(changed: Changed) -> int:
    """Falls along the list."""
    return (len(CHANGES) - CHANGES.index(_kind(changed))) * _SEQS + changed.seq


def _with_cautions(store: Store, changed: Changed, call: Call) -> Call:
    if not (latest := store.results.latest(changed.task, changed.sample_id)):
        return call
    standing = latest.standing if caution(latest.standing) else None
    cautions = {"contaminated": latest.quality.contaminated, "standing": standing}
    return call.model_copy(update=cautions)
