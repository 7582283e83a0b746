"""Sites qualify themselves as their evidence arrives, and lose their standing when they drift."""

import math
import threading
from collections.abc import Callable
from functools import cache

from adaptms.domain.events import ChangeProposed, SiteCalibrated, StandingChanged
from adaptms.domain.records import ModelRecord, TaskRecord
from adaptms.domain.rules.proposals import is_proposed, or_proposal
from adaptms.domain.rules.qualification import ENOUGH, has_grown
from adaptms.domain.standing import Origin, SiteStanding, Standing
from adaptms.domain.summary import ModelSummary
from adaptms.domain.task import Task
from adaptms.method.cache import ModelCache
from adaptms.method.model import Model
from adaptms.method.origins import fitting_origins
from adaptms.method.qualifying import standing
from adaptms.method.settings import settings_of
from adaptms.method.site_effects import NEEDED
from adaptms.method.sites import SiteOffsets
from adaptms.store.store import Store
from adaptms_services.scheduler.census import Census, Counted
from adaptms_services.scheduler.site_drift import drifted
from adaptms_services.scheduler.site_evidence import Evidence
from adaptms_services.scheduler.site_steps import Step, best_of, learn
from adaptms_services.scheduler.trainer import Trained

ACTOR = "qualifier"


class Qualifier:
    """What is due is read from the store, so a missed or repeated review is harmless."""

    def __init__(self, store: Store, models: ModelCache) -> None:
        self.census = Census(store)
        self.deciding = threading.RLock()  # held by whoever may change a calibration
        self._store, self._models = store, models
        # By task and origin, to do nothing twice: what was last reviewed, and last learnt from.
        self._reviewed: dict[tuple[str, Origin], tuple[TaskRecord, int]] = {}
        self._tried: dict[tuple[str, Origin], object] = {}

    def review(self) -> None:
        """Take each step that is due. A delivery is awaited: its parts would each be one."""
        with self.deciding:
            for record, model in () if self._store.is_loading else self._store.tasks.scoring():
                sites = self.census.sites(model.task) if model.summary.knows_sites else {}
                for origin, counted in sites.items():
                    before, change = self._reviewed.get((record.name, origin), (None, 0))
                    if before is not record or change != counted.change:
                        self._review(record.name, model, origin, counted)
                        self._reviewed[record.name, origin] = record, counted.change

    def for_candidate(self, task: Task, trained: Trained, *, rebuilt: bool) -> list[Step]:
        """What a new model needs to keep each site's standing. Inert until it is put to use."""
        record = self._store.tasks.ever()[task.name]
        evidence, calibrated = self.evidence(record, task), {v.origin for v in record.in_force}
        load = cache(lambda: Model.from_bytes(trained.content))
        steps = (
            self._next_step(evidence, trained.model_id, trained.summary, load, origin, counted)
            for origin, counted in self.census.sites(task).items()
            # Nobody approves a rebuild, so it must not bring in a step that waits for approval.
            if origin in calibrated or not (rebuilt and record.policy.approval == "manual")
        )
        return list(filter(None, steps))

    def evidence(self, record: TaskRecord, task: Task) -> Evidence:
        return Evidence(self._store, self.census, record, task)

    def standing(self, record: TaskRecord, origin: Origin) -> SiteStanding | None:
        """Of the next run from there. None without a model that knows standings."""
        model = record.model
        if not (model and model.summary.knows_sites) or self._store.tasks.uses_withdrawn(model):
            return None
        made = record.calibrations.for_run(origin, model.model_id, math.inf)
        offsets = self._models.offsets(made.calibration_id if made else None)
        return standing(self._models.model(model.model_id), origin, offsets)

    def _review(self, name: str, model: ModelRecord, origin: Origin, counted: Counted) -> None:
        record = self._store.tasks.ever()[name]
        evidence, before = self.evidence(record, model.task), self.standing(record, origin)
        if before is None or record.model is not model:
            return
        if before.state is Standing.QUALIFIED and (drift := drifted(evidence, model, origin)):
            lost = Step.of(
                SiteOffsets.drifted(drift.how), task_name=name, site=counted.site,
                instrument=counted.instrument, basis="none", samples=(), drift=drift.how,
                since=drift.since,
            )  # fmt: skip
            self._take(lost, waits=False)
        elif step := self._next_step(
            evidence, model.model_id, model.summary, lambda: self._models.model(model.model_id),
            origin, counted,
        ):  # fmt: skip
            self._take(step, waits=step.made.calibration_id is not None)
        if "runs" in counted.sizes:
            self._announce(self._store.tasks.ever()[name], model, origin)

    def _next_step(
        self,
        evidence: Evidence,
        model_id: str,
        summary: ModelSummary,
        load: Callable[[], Model],
        origin: Origin,
        counted: Counted,
    ) -> Step | None:
        record = evidence.record
        general, made = (record.calibrations.latest(origin, key) for key in (None, model_id))
        since = general.since if general else 0
        made = made if made and made.since == since and made.calibration_id else None
        chosen = record.calibrations.chosen.get(origin)
        if not made and general and general.is_lift:
            return None
        if not (settings_of(evidence.task).learns_sites or chosen or since):
            return None  # the published method stays as published, until a person calibrates
        if not (made or since) and _is_settled(summary, origin):
            return None
        last = _proposed(record, origin, model_id, since) or made
        stale = last is not None and last.inputs != evidence.digest(last.samples)
        offered = evidence.on(origin)
        has = {runs.basis: runs.count for runs in offered}
        carried = False
        if chosen and chosen.model_id and chosen.since == since:
            offered, carried = [*offered, evidence.named(chosen)], True
        if not (offered or stale):
            return None
        without = standing(
            load(), origin, self._models.offsets(general.calibration_id if general else None)
        )
        assert without is not None
        had = last.offered if last else {without.basis: without.evidence}
        grown = has_grown(had, has, NEEDED, counted.sizes.get("runs", 0))
        attempt = model_id, last and last.seq, [evidence.digest(runs.ids) for runs in offered]
        if not (stale or grown or (carried and not last)):
            return None
        if self._tried.get((record.name, origin)) == attempt:
            return None
        about = {"site": counted.site, "instrument": counted.instrument, "offered": has}
        best = best_of(offered, lambda r: learn(evidence, load(), origin, r, **about), without)
        if best and not (last and last.calibration_id == best.made.calibration_id):
            return best
        if made and not best and made.inputs != evidence.digest(made.samples):
            lapsed = {"task_name": record.name, "model_id": model_id, "since": since, **about}
            nothing = {"calibration_id": None, "basis": "none", "samples": ()}
            return Step(SiteCalibrated.model_validate(lapsed | nothing))
        self._tried[record.name, origin] = attempt
        return None

    def _take(self, step: Step, *, waits: bool) -> None:
        """What only takes calls away waits for nobody."""
        store, made = self._store, step.made
        with store.transaction(ACTOR) as transaction:
            record = store.tasks.ever()[made.task_name]
            if not (waits and is_proposed(record, made)) and step.keep(store, transaction):
                transaction.add(or_proposal(record, made, made.words) if waits else made)

    def _announce(self, record: TaskRecord, model: ModelRecord, origin: Origin) -> None:
        # That the model's first sites are qualified is no news.
        first = next(iter(record.models.values())).summary.sites or model.summary.sites
        known = {
            Origin(site.site, site.instrument): site.state for site in first if not site.lacking
        }
        before = record.standings.get(origin) or known.get(origin)
        if (now := self.standing(record, origin)) and now.state is not before:
            news = StandingChanged(
                task_name=record.name, model_id=model.model_id, standing=now, reason=now.words
            )
            self._store.append([news], ACTOR)


def _is_settled(summary: ModelSummary, origin: Origin) -> bool:
    """The model knows it as well as a calibration could, or takes it for a site that it knows."""
    known = [Origin(site.site, site.instrument) for site in summary.sites]
    if not (fitting := fitting_origins(origin, known)):
        return False
    own = summary.sites[first := min(fitting)]
    return not own.lacking and (first == 0 or known[first] != origin or own.evidence >= ENOUGH)


def _proposed(
    record: TaskRecord, origin: Origin, model_id: str, since: int
) -> SiteCalibrated | None:
    """The step that waits for approval, or was rejected. The next one needs more evidence."""
    for proposal in (*record.proposals.values(), *record.rejected.values()):
        if isinstance(proposal, ChangeProposed):
            change, made = proposal.change, record.calibrations.latest(origin, model_id)
            same = (change.origin, change.model_id, change.since) == (origin, model_id, since)
            if same and not (made and made.seq > proposal.seq):
                return change
    return None
