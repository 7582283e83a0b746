"""Learn a site's offsets for a task, and keep them as a version."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

import orjson

from adaptms.domain.errors import InputError
from adaptms.domain.events import SiteCalibrated
from adaptms.domain.names import category
from adaptms.domain.records import Snapshot
from adaptms.domain.rules.membership import usable
from adaptms.domain.rules.proposals import or_proposal
from adaptms.domain.sample import Sample
from adaptms.method.sites import Basis, fit_site_offsets
from adaptms.store.membership import membership
from adaptms.store.references import load_offsets, load_reference, load_samples
from adaptms.store.store import Store, Transaction
from adaptms_services.answers.tasks import Calibrated


class Sites:
    def __init__(self, store: Store) -> None:
        self._store = store

    def calibrate(
        self,
        name: str,
        site: str,
        basis: Basis,
        actor: str,
        *,
        samples: Sequence[str] = (),
        comparators: Sequence[str] = (),
    ) -> Calibrated:
        """Calibrate from the named runs, or from all of the site's that suit the basis.

        Bridging and QC runs are paired with `comparators`: by default, the runs of the same
        subject, or of the same pool given as the subject, at other sites.
        """
        store, key, record = self._store, category(site), self._store.tasks.find(name)
        task, stored = record.task, usable(store.samples)
        here = self._named(samples) or [s for s in stored if s.site == key]
        there: list[Snapshot] = []
        if basis == "labelled":
            here = [sample for sample in here if task.class_of(sample.metadata) is not None]
        elif not (there := self._named(comparators)):
            subjects = {sample.subject for sample in here}
            there = [s for s in stored if s.site != key and s.subject in subjects]
            paired = {sample.subject for sample in there}
            here = [sample for sample in here if sample.subject in paired]
        if not here:
            runs = (
                "labelled runs" if basis == "labelled" else "runs of a subject measured elsewhere"
            )
            raise InputError(f'site "{site}" has no {runs}: check the "site" column, or name runs')
        if not (elsewhere := [m for m in membership(store, task, stored).members if m.site != key]):
            raise InputError(f'the reference of "{name}" has no site but "{site}" to calibrate to')
        offsets = fit_site_offsets(
            task, load_reference(store, elsewhere), self._load(here), basis=basis,
            comparators=self._load(there),
            offsets=load_offsets(store, elsewhere, record.calibration_ids),
        )  # fmt: skip
        content = orjson.dumps(offsets.to_json())
        calibration_id = hashlib.sha256(content).hexdigest()[:32]
        used = tuple(sorted(sample.sample_id for sample in (*here, *there)))
        made = SiteCalibrated(
            task_name=name, site=site, calibration_id=calibration_id, basis=basis, samples=used
        )
        with store.transaction(actor) as transaction:
            if not store.samples.withdrawn.isdisjoint(used):
                raise InputError("one of the runs was withdrawn meanwhile: calibrate again")
            transaction.keep(calibration_id, content, name)
            return self._record(transaction, made, f"from {len(used)} {basis} runs")

    def lift(self, name: str, site: str, actor: str) -> Calibrated:
        """Score a site without offsets again."""
        if category(site) not in self._store.tasks.find(name).calibrations:
            raise InputError(f'site "{site}" is not calibrated for "{name}"')
        made = SiteCalibrated(
            task_name=name, site=site, calibration_id=None, basis="none", samples=()
        )
        with self._store.transaction(actor) as transaction:
            return self._record(transaction, made, "to score the site without offsets")

    def _record(self, transaction: Transaction, made: SiteCalibrated, reason: str) -> Calibrated:
        event = or_proposal(self._store.tasks.find(made.task_name), made, reason)
        proposal = None if event is made else transaction.next_seq
        transaction.add(event)
        return Calibrated(**vars(made), task=made.task_name, proposal=proposal)

    def _named(self, names: Sequence[str]) -> list[Snapshot]:
        samples = self._store.samples
        found = {sample_id: samples.get(sample_id) for sample_id in map(samples.find, names)}
        kept = usable(filter(None, found.values()))
        if unusable := found.keys() - {sample.sample_id for sample in kept}:
            raise InputError(f'"{min(unusable)}" has no measurement, or has been withdrawn')
        return kept

    def _load(self, snapshots: list[Snapshot]) -> list[Sample]:
        pseudonym = self._store.samples.pseudonym
        return [
            replace(sample, id=pseudonym(sample.id), subject=pseudonym(sample.subject))
            for sample in load_samples(self._store, snapshots)
        ]
