"""Look through the store: lists of samples, the values of their columns, a model's own scores."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from itertools import chain, islice

from adaptms.domain.events import Kind, ResultIssued
from adaptms.domain.names import category
from adaptms.domain.records import TaskRecord
from adaptms.domain.state import State
from adaptms.domain.types import Floats, Metadata, Truth
from adaptms.store.listing import Listed, Wanted
from adaptms.store.store import Store
from adaptms_services.answers.browsing import Filters, Found, SampleRow, Tally
from adaptms_services.scoring.worker import Scorer

_LOOKED_AT = 5000  # of the newest samples, for some without a label


class Browsing:
    def __init__(self, store: Store, scorer: Scorer) -> None:
        self._store, self._scorer = store, scorer

    def rows(self, sample_ids: Iterable[str]) -> list[SampleRow]:
        """What a list says of each sample, measured or not."""
        samples, releases = self._store.samples, self._store.releases
        return [
            SampleRow(
                sample_id=name,
                metadata=samples.metadata(name),
                measurement=sample.measurement if (sample := samples.get(name)) else None,
                withdrawn=sample.withdrawn if sample else name in samples.withdrawn,
                is_control=sample is not None and sample.run_type != "patient",
                results=results,
                states={task: releases.state(result.seq).state for task, result in results.items()},
            )
            for name in sample_ids
            for results in [self._results(name)]
        ]

    def _results(self, sample_id: str) -> dict[str, ResultIssued]:
        standing = self._store.releases.standing
        return {
            t.name: result for t in self._store.tasks if (result := standing(t.name, sample_id))
        }

    def latest(self, task: str, sample_id: str) -> tuple[ResultIssued, State] | None:
        """A sample's last result, also where an earlier, released one stands."""
        result = self._store.results.latest(task, sample_id)
        return (result, self._store.releases.state(result.seq).state) if result else None

    def search(self, filters: Filters, number: int, size: int) -> Found:
        """One page of the samples; for a `number` past the end, the last."""
        found = self._page(filters, (number - 1) * size, size)
        total = found.total or (number > 1 and self._page(filters, 0, 1).total)
        if number > (pages := max(-(-total // size), 1)):
            return self.search(filters, pages, size)
        return Found(
            rows=self.rows(found.sample_ids),
            matching=total,
            stored=len(self._store.samples),
            number=number,
            pages=pages,
        )

    def matching(self, filters: Filters) -> list[str]:
        """All of them, in the order asked for."""
        return self._page(filters, 0, len(self._store.samples)).sample_ids

    def _page(self, filters: Filters, start: int, size: int) -> Listed:
        store = self._store
        start = min(start, stored := len(store.samples))
        if filters == Filters():
            return Listed(list(islice(store.samples.newest(), start, start + size)), stored)
        tasks = [
            r.name for r in ([store.tasks.find(filters.task)] if filters.task else store.tasks)
        ]
        wanted = Wanted(
            words=set(filters.q.split()),
            column=filters.column,
            value=filters.value,
            tasks=tasks if filters.task or filters.status else None,
            status=filters.status,
            sort=filters.sort,
            sort_task=next(iter(tasks), ""),
        )
        return store.listing.find(wanted, start, size)

    def arriving(self, count: int) -> list[str]:
        """The samples of the latest runs, be those their first or not."""
        entries = self._store.history.search(kinds=[Kind.MEASUREMENT], limit=count)
        return list(dict.fromkeys(e.sample_id for e in entries if e.sample_id and e.body))

    def learnt_by(self, sample_ids: Collection[str]) -> list[str]:
        """The tasks whose model in use learnt from any of these samples."""
        tasks, ids = self._store.tasks, set(sample_ids)
        return [r.name for r in tasks if r.model and not ids.isdisjoint(tasks.members(r.model))]

    def newest(self, count: int, label: str = "") -> list[str]:
        """Measured samples. Those without `label` come first: they are what a task is for."""
        samples = self._store.samples
        unlabelled = (
            s for s in islice(samples.last_measured(), _LOOKED_AT) if label not in s.metadata
        )
        runs = chain(islice(unlabelled, count), islice(samples.last_measured(), count))
        return list(dict.fromkeys(run.sample_id for run in runs))[:count]

    def metadata(self) -> Mapping[str, Metadata]:
        """What is known of every sample."""
        return self._store.samples.all_metadata()

    def column_names(self) -> list[str]:
        """Of the metadata."""
        samples = self._store.samples
        return self._store.surveys.get(
            "column names", lambda: sorted(set[str]().union(*samples.all_metadata().values()))
        )

    def columns(self, most: int) -> dict[str, dict[str, Tally]]:
        """Each column's values, the commonest first; counting stops past `most` values."""
        return self._store.surveys.get(("columns", most), lambda: self._columns(most))

    def _columns(self, most: int) -> dict[str, dict[str, Tally]]:
        kept = [(s.subject, s.metadata) for s in self._store.samples if not s.withdrawn]
        found, folded = {}, cache(category)
        for column in dict.fromkeys(chain.from_iterable(about for _, about in kept)):
            subjects: defaultdict[str, list[str]] = defaultdict(list)
            spelt: dict[str, str] = {}  # spellings of one value count together
            for subject, about in kept:
                if (value := about.get(column)) is not None:
                    subjects[spelt.setdefault(folded(value), value)].append(subject)
                    if len(subjects) > most:
                        break
            ordered = sorted(subjects.items(), key=lambda pair: -len(pair[1]))
            found[column] = {value: Tally(len(own), len(set(own))) for value, own in ordered}
        return found

    def versions(self) -> dict[str, int]:
        """Of every model, by its id."""
        records = self.tasks_ever().values()
        return {name: model.version for r in records for name, model in r.models.items()}

    def tasks_ever(self) -> Mapping[str, TaskRecord]:
        """Every task by name, the removed ones too: their results stay."""
        return self._store.tasks.ever()

    def held_out(self, model_id: str) -> tuple[Truth, Floats]:
        """A reference's labels (rows), and each row's cross-validated `Outcome.answer`."""
        model = self._scorer.model(model_id)
        numbers = model.table.numbers
        return model.table.labels if numbers is None else numbers, model.held_out()
