"""Look through the store: lists of samples, the values of their columns, a model's own scores."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from itertools import chain, islice

from adaptms.domain.events import Kind, ResultIssued
from adaptms.domain.names import category
from adaptms.domain.records import TaskRecord
from adaptms.domain.state import State
from adaptms.domain.types import Floats, Metadata, Truth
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
        stored = len(self._store.samples)
        found = None if filters == Filters() else self.matching(filters)
        matching = stored if found is None else len(found)
        pages = max(-(-matching // size), 1)
        start = (min(number, pages) - 1) * size
        ids = islice(self._store.samples.newest() if found is None else found, start, start + size)
        return Found(
            rows=self.rows(ids),
            matching=matching,
            stored=stored,
            number=min(number, pages),
            pages=pages,
        )

    def matching(self, filters: Filters) -> list[str]:
        """In the order asked for. It passes over every sample, but parses no result."""
        store, about = self._store, self._store.samples.metadata
        found: Iterable[str] = store.samples.newest()
        records = [store.tasks.find(filters.task)] if filters.task else list(store.tasks)
        if filters.task or filters.status:
            stand = (pair for r in records for pair in store.releases.statuses(r.name).items())
            having = {sample_id for sample_id, own in stand if filters.status in ("", own)}
            found = (s for s in found if s in having)
        if filters.column:
            wanted, folded = category(filters.value), cache(category)
            found = (s for s in found if folded(about(s).get(filters.column, "")) == wanted)
        if words := set(filters.q.casefold().split()):
            texts = ((s, "\n".join([s, *about(s).values()]).casefold()) for s in found)
            found = (s for s, said in texts if all(map(said.__contains__, words)))
        if not (filters.sort and records):
            return list(found)
        ranks, sign = store.releases.ranks(records[0].name), -1 if filters.sort == "highest" else 1
        return sorted(found, key=lambda s: sign * ranks[s] if s in ranks else math.inf)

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
        latest = islice(samples.newest(), _LOOKED_AT if label else count)
        again = (measured.sample_id for measured in samples.revised[-count:])
        runs = filter(None, map(samples.get, {*latest, *again}))
        names = [run.sample_id for run in sorted(runs, key=lambda run: -run.measurement.seq)]
        return sorted(names, key=lambda name: label in samples.metadata(name))[:count]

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
