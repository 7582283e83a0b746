"""Read the QC charts, clear a hold, and begin a baseline afresh."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from statistics import fmean, stdev

from adaptms.domain.errors import InputError, NotFoundError
from adaptms.domain.events import ControlJudged, QcHoldCleared, QcRestarted
from adaptms.domain.names import category
from adaptms.domain.qc import Control, Metric, Series
from adaptms.domain.task import Task
from adaptms.monitoring.pools import baseline_of
from adaptms.store.membership import membership
from adaptms.store.store import Store
from adaptms_services.answers.qc import Chart, ChartedRun, LeftOut, OpenHold, Precision, QcReport
from adaptms_services.scoring.controls import Controls


class Qc:
    def __init__(self, store: Store, controls: Controls) -> None:
        self._store, self._controls = store, controls

    def report(self, last: int) -> QcReport:
        """With the `last` runs of each chart."""
        store = self._store
        self._controls.catch_up()
        return QcReport(
            holds=self.holds(),
            rejected=sorted(store.qc.rejected()),
            charts=[self._chart(*each, last) for each in store.qc.charts().items()],
            left_out=[
                LeftOut(task=record.name, sample_id=name, reason=why)
                for record in store.tasks
                for name, why in store.surveys.get(
                    ("left out", record.name), partial(_left_out, store, record.task)
                ).items()
            ],
        )

    def holds(self) -> list[OpenHold]:
        """Those that nobody has cleared."""
        qc = self._store.qc
        return [OpenHold(**vars(hold), samples=qc.held_by(hold)) for hold in qc.holds()]

    def clear(
        self, hold_id: int, reason: str, actor: str, reject: Sequence[str] = ()
    ) -> QcHoldCleared:
        """Let a hold's results go. Those to `reject` stay held until they are measured again."""
        store = self._store
        with store.transaction(actor) as transaction:
            hold = next((hold for hold in self.holds() if hold_id in hold.entries), None)
            if hold is None:
                raise NotFoundError(f"no open hold {hold_id}: it may have been cleared already")
            if not hold.clearable:
                raise InputError(
                    f"no good pool has followed on {hold.series.instrument}: run "
                    f'"{hold.series.material}" again or, if the instrument has changed for good, '
                    "restart its baseline first"
                )
            rejected = set(map(store.samples.find, reject))
            if strangers := rejected.difference(hold.samples):
                raise InputError(f'"{min(strangers)}" is not among the runs of hold {hold_id}')
            cleared = QcHoldCleared(
                entries=hold.entries,
                instrument=hold.series.instrument,
                reason=reason,
                samples=tuple(name for name in hold.samples if name not in rejected),
                rejected=tuple(sorted(rejected)),
            )
            transaction.add(cleared)
            seq = transaction.next_seq - 1
        return cleared.model_copy(update={"seq": seq, "at": store.now(), "actor": actor})

    def restart(
        self, instrument: str | None, site: str | None, reason: str, actor: str
    ) -> QcRestarted:
        """Judge an instrument's pools from now on by a new baseline, as after a service."""
        store = self._store
        known = list({s.instrument: None for s in store.qc.charts() if s.material != "blank"})
        found = [
            own
            for own in known
            if instrument is None or category(instrument) == own.name
            if site is None or category(site) == own.site
        ]
        if len(found) != 1:
            choices = ", ".join(map(str, found or known)) or "none has any yet"
            raise InputError(f"name one instrument or site that has pools: {choices}")
        restarted = QcRestarted(instrument=found[0], reason=reason)
        with store.transaction(actor) as transaction:
            seq = transaction.next_seq
            transaction.add(restarted)
        return restarted.model_copy(update={"seq": seq, "at": store.now(), "actor": actor})

    def _chart(self, series: Series, chart: Sequence[ControlJudged], last: int) -> Chart:
        members, baseline = baseline_of(chart), self._controls.baseline(series, chart)
        # The first pools had no limits when they came: they are shown against the present ones.
        own = (
            dict(zip((c.position for c in members), baseline.own, strict=True)) if baseline else {}
        )
        runs = []
        for control in chart[-last:]:
            fields = {name: getattr(control, name) for name in Control.model_fields}
            if baseline and not control.readings and control.position in own:
                fields["readings"] = baseline.readings(own[control.position])
            runs.append(ChartedRun(**fields, sample_id=control.sample_id))
        return Chart(
            series=series,
            total=len(chart),
            baseline=len(members),
            protein_cv=baseline.cv if baseline else None,
            precision=_precision(runs),
            runs=runs,
        )


def _left_out(store: Store, task: Task) -> dict[str, str]:
    return membership(store, task).left_out


def _precision(runs: Sequence[Control]) -> list[Precision]:
    found: defaultdict[tuple[Metric, str], list[float]] = defaultdict(list)
    for run in runs:
        for reading in run.readings if run.verdict != "failed" else ():
            found[reading.metric, reading.task].append(reading.value)
    return [
        Precision(
            metric=metric,
            task=task,
            pools=len(values),
            mean=(mean := fmean(values)),
            sd=(sd := stdev(values)),
            cv=sd / mean if metric in ("depth", "distance") and mean else None,
        )
        for (metric, task), values in found.items()
        if len(values) > 1
    ]
