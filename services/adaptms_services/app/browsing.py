"""Look through the store: lists of samples, the values of their columns, a model's own scores."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import islice

from adaptms.domain.events import ResultIssued
from adaptms.domain.names import category
from adaptms.domain.records import TaskRecord
from adaptms.domain.types import Floats, Metadata, Truth
from adaptms.store.store import Store
from adaptms_services.answers.browsing import Found, SampleRow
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

    def search(self, text: str, task: str, status: str, page: slice) -> Found:
        """Newest first. Each word of `text` must be in the id or in a value of the metadata."""
        store, stored = self._store, self._store.samples.count_known()
        found: Iterable[str] = store.samples.newest()
        words = set(text.casefold().split())
        if not (task or status or words):
            rows = self.rows(islice(found, min(page.start, stored), min(page.stop, stored)))
            return Found(rows=rows, matching=stored, stored=stored)
        if task or status:
            records = [store.tasks.find(task)] if task else store.tasks
            stand = (pair for r in records for pair in store.releases.statuses(r.name).items())
            having = {sample_id for sample_id, own in stand if status in ("", own)}
            found = (s for s in found if s in having)
        if words:
            about = store.samples.metadata
            texts = ((s, "\n".join([s, *about(s).values()]).casefold()) for s in found)
            found = (s for s, said in texts if all(map(said.__contains__, words)))
        matching = list(found)
        return Found(rows=self.rows(matching[page]), matching=len(matching), stored=stored)

    def newest(self, count: int, label: str = "") -> list[str]:
        """Measured samples. Those without `label` come first: they are what a task is for."""
        samples = self._store.samples
        latest = filter(samples.get, islice(samples.newest(), _LOOKED_AT if label else count))
        again = (measured.sample_id for measured in samples.revised[-count:])
        runs = filter(None, map(samples.get, {*latest, *again}))
        names = [run.sample_id for run in sorted(runs, key=lambda run: -run.measurement.seq)]
        return sorted(names, key=lambda name: label in samples.metadata(name))[:count]

    def metadata(self) -> Mapping[str, Metadata]:
        """What is known of every sample."""
        return self._store.samples.all_metadata()

    def columns(self, most: int) -> dict[str, dict[str, int]]:
        """Column -> value -> samples, the commonest first; counting stops past `most` values."""
        return self._store.surveys.get(("columns", most), lambda: self._columns(most))

    def _columns(self, most: int) -> dict[str, dict[str, int]]:
        cells = (
            cell for s in self._store.samples if not s.withdrawn for cell in s.metadata.items()
        )
        counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        spelt: dict[tuple[str, str], str] = {}  # spellings of one value count together
        for (column, value), n in Counter(cells).items():
            if len(counts[column]) <= most:
                counts[column][spelt.setdefault((column, category(value)), value)] += n
        return {column: dict(values.most_common()) for column, values in counts.items()}

    def tasks_ever(self) -> Mapping[str, TaskRecord]:
        """Every task by name, the removed ones too: their results stay."""
        return self._store.tasks.ever()

    def held_out(self, model_id: str) -> tuple[Truth, Floats]:
        """A reference's labels (rows), and each row's cross-validated `Outcome.answer`."""
        model = self._scorer.model(model_id)
        numbers = model.table.numbers
        return model.table.labels if numbers is None else numbers, model.held_out()
