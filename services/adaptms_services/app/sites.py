"""How each site stands for a task, and calibrating one by hand."""

import math
from collections import defaultdict
from collections.abc import Sequence

from adaptms.domain.errors import InputError
from adaptms.domain.events import ChangeProposed, SiteCalibrated
from adaptms.domain.names import category
from adaptms.domain.records import Snapshot, TaskRecord
from adaptms.domain.rules.membership import usable
from adaptms.domain.rules.proposals import or_proposal
from adaptms.domain.rules.qualification import UNPROTECTED
from adaptms.domain.standing import Basis, Origin
from adaptms.method.settings import settings_of
from adaptms.method.sites import fit_site_offsets
from adaptms.store.membership import membership
from adaptms.store.references import load_offsets, load_reference
from adaptms.store.store import Store
from adaptms_services.answers.sites import Calibrated, SiteState
from adaptms_services.scheduler.census import Counted
from adaptms_services.scheduler.qualifier import Qualifier
from adaptms_services.scheduler.site_evidence import Evidence, Runs, load_runs
from adaptms_services.scheduler.site_steps import Step, learn
from adaptms_services.scoring.worker import Scorer


class Sites:
    def __init__(self, store: Store, scorer: Scorer, qualifier: Qualifier) -> None:
        self._store, self._scorer, self._qualifier = store, scorer, qualifier

    def states(self, name: str | None = None) -> list[SiteState]:
        """Of each site and instrument with runs, for one task or for all that have a model."""
        records = [self._store.tasks.find(name)] if name else list(self._store.tasks)
        return [
            self._state(record, record.model.model_id, origin, counted)
            for record in records
            if record.model
            for origin, counted in sorted(self._qualifier.census.sites(record.model.task).items())
            if any(origin) or "runs" in counted.sizes
        ]

    def calibrate(
        self,
        name: str,
        site: str,
        basis: Basis,
        actor: str,
        *,
        instrument: str | None = None,
        samples: Sequence[str] = (),
        comparators: Sequence[str] = (),
    ) -> Calibrated:
        """Calibrate each of a site's instruments from the named runs, or from all that suit.

        Bridging and QC runs are paired with `comparators`: by default, the runs elsewhere of the
        same subject, or of the same pool.
        """
        with self._qualifier.deciding:
            record = self._store.tasks.find(name)
            evidence = self._qualifier.evidence(record, (record.model or record).task)
            named, given = self._named(samples), self._named(comparators)
            by_origin: dict[Origin, list[Snapshot]] = defaultdict(list)
            for run in named or filter(evidence.is_sound, usable(self._store.samples)):
                origin = Origin(category(site), category(instrument or run.origin.instrument))
                loss = record.calibrations.latest(origin)
                if named or (
                    run.origin == origin and run.measurement.seq >= (loss.since if loss else 0)
                ):
                    by_origin[origin].append(run)
            suited = {o: self._suited(evidence, o, basis, by_origin[o], given) for o in by_origin}
            if not (found := [(origin, runs) for origin, runs in suited.items() if runs.here]):
                paired = "runs of a subject or pool measured elsewhere"
                raise InputError(
                    f'site "{site}" has no {"labelled runs" if basis == "labelled" else paired}: '
                    'check the "site" and "instrument" columns, or name runs'
                )
            found.sort(key=lambda pair: -len(pair[1].here))
            return self._record([self._learn(evidence, site, *pair) for pair in found], actor)

    def lift(self, name: str, site: str, actor: str, instrument: str | None = None) -> Calibrated:
        """Score a site by what the model knows of it, whatever has been learnt or has drifted."""
        with self._qualifier.deciding:
            origins = {
                made.origin
                for made in self._store.tasks.find(name).in_force
                if made.calibration_id and made.origin.site == category(site)
                if instrument is None or made.origin.instrument == category(instrument)
            }
            if not origins:
                raise InputError(f'site "{site}" is not calibrated for "{name}"')
            lift = SiteCalibrated(
                task_name=name, site=site, calibration_id=None, basis="none", samples=(),
                by_hand=True,
            )  # fmt: skip
            each = (lift.model_copy(update={"instrument": o.instrument}) for o in sorted(origins))
            return self._record(list(map(Step, each)), actor)

    def _state(self, record: TaskRecord, model: str, origin: Origin, counted: Counted) -> SiteState:
        standing = self._qualifier.standing(record, origin)
        made = record.calibrations.for_run(origin, model, math.inf)
        waiting = (p for p in record.proposals.values() if isinstance(p, ChangeProposed))
        proposal = next((p.seq for p in waiting if p.change.origin == origin), None)
        lifted = made is not None and made.is_lift
        reason = standing.words if standing else UNPROTECTED
        if standing and not (any(origin) or made or standing.lacking):
            reason = "runs that state no site are taken for the reference's, unless unlike them"
        reason += f"; proposal {proposal} waits for approval" if proposal else ""
        reason += "; its calibration was lifted: `adaptms calibrate` resumes it" if lifted else ""
        return SiteState(
            task=record.name,
            site=counted.site,
            instrument=counted.instrument,
            standing=standing,
            reason=reason,
            runs=counted.sizes.get("runs", 0),
            labelled=counted.sizes.get("labelled", 0),
            pools=counted.sizes.get("qc", 0),
            calibration_id=made.calibration_id if made else None,
            proposal=proposal,
            lifted=lifted,
        )

    def _suited(
        self,
        evidence: Evidence,
        origin: Origin,
        basis: Basis,
        here: list[Snapshot],
        there: list[Snapshot],
    ) -> Runs:
        if basis == "labelled":
            return Runs(basis, membership(self._store, evidence.task, here).members)
        if there:
            pools = [run for run in here if basis == "qc" and run.run_type == "qc"]
            subjects = {run.subject for run in there}
            return Runs(basis, pools or [r for r in here if r.subject in subjects] or here, there)
        if basis == "qc" and (found := evidence.pools(origin)).here:
            ours = {run.sample_id for run in here}
            return Runs(basis, [run for run in found.here if run.sample_id in ours], found.there)
        subjects, ours = {run.subject for run in here}, {run.sample_id for run in here}
        there = [
            run
            for run in usable(self._store.samples)
            if run.origin != origin and run.subject in subjects and run.sample_id not in ours
        ]
        paired = {run.subject for run in there}
        return Runs(basis, [run for run in here if run.subject in paired], there)

    def _learn(self, evidence: Evidence, site: str, origin: Origin, runs: Runs) -> Step:
        """For the model in use or else, and for a method that learns no sites, by protein alone."""
        store, record, task = self._store, evidence.record, evidence.task
        offered = {own.basis: own.count for own in evidence.on(origin)}
        about = {"site": site, "instrument": origin.instrument, "offered": offered, "by_hand": True}
        if record.model and record.model.summary.knows_sites and settings_of(task).learns_sites:
            return learn(evidence, self._scorer.model(record.model.model_id), origin, runs, **about)
        if task.numeric:
            raise InputError(f'"{record.name}" has no model yet to calibrate a site for')
        if not (elsewhere := [m for m in membership(store, task).members if m.origin != origin]):
            raise InputError(
                f'the reference of "{record.name}" has no site but "{site}" to calibrate to'
            )
        offsets = fit_site_offsets(
            task, load_reference(store, elsewhere), load_runs(store, runs.here), basis=runs.basis,
            comparators=load_runs(store, runs.there),
            offsets=load_offsets(store, elsewhere, record.calibration_ids),
        )  # fmt: skip
        return Step.of(offsets, task_name=record.name, basis=runs.basis, samples=runs.ids, **about)

    def _record(self, steps: list[Step], actor: str) -> Calibrated:
        store, first, proposal = self._store, steps[0].made, None
        with store.transaction(actor) as transaction:
            for step in steps:
                if not step.keep(store, transaction):
                    raise InputError("one of the runs was withdrawn meanwhile: calibrate again")
                event = or_proposal(store.tasks.find(first.task_name), step.made, step.made.words)
                proposal = proposal or (None if event is step.made else transaction.next_seq)
                transaction.add(event)
        return Calibrated(
            task=first.task_name,
            site=first.site,
            calibration_id=first.calibration_id,
            basis=first.basis,
            samples=tuple(sorted({name for step in steps for name in step.made.samples})),
            standings=[step.made.standing for step in steps if step.made.standing],
            proposal=proposal,
        )

    def _named(self, names: Sequence[str]) -> list[Snapshot]:
        samples = self._store.samples
        found = {sample_id: samples.get(sample_id) for sample_id in map(samples.find, names)}
        kept = usable(filter(None, found.values()))
        if unusable := found.keys() - {sample.sample_id for sample in kept}:
            raise InputError(f'"{min(unusable)}" has no measurement, or has been withdrawn')
        return kept
