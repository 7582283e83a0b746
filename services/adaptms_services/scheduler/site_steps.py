"""One step in a site's qualification: the best calibration that its evidence gives a model."""

import hashlib
import logging
from collections.abc import Callable
from typing import Any, NamedTuple

import orjson

from adaptms.domain.errors import InputError, StoreError
from adaptms.domain.events import SiteCalibrated
from adaptms.domain.rules.qualification import doubt
from adaptms.domain.standing import Origin, SiteStanding
from adaptms.method.model import Model
from adaptms.method.qualifying import qualify, standing
from adaptms.method.sites import SiteOffsets
from adaptms.store.store import Store, Transaction
from adaptms_services.scheduler.site_evidence import Evidence, Runs, load_runs

log = logging.getLogger(__name__)


class Step(NamedTuple):
    """A version that is yet to be recorded, and its offsets as they are stored."""

    made: SiteCalibrated
    content: bytes = b""

    @classmethod
    def of(cls, offsets: SiteOffsets, **fields: Any) -> "Step":
        content = orjson.dumps(offsets.to_json())
        calibration_id = hashlib.sha256(content).hexdigest()[:32]
        return cls(SiteCalibrated(calibration_id=calibration_id, **fields), content)

    def keep(self, store: Store, transaction: Transaction) -> bool:
        """Add its offsets; False if one of its runs has been withdrawn meanwhile."""
        made = self.made
        if not store.samples.withdrawn.isdisjoint(made.samples):
            return False
        if made.calibration_id:
            transaction.keep(made.calibration_id, self.content, made.task_name)
        return True


def record_steps(store: Store, transaction: Transaction, steps: list[Step]) -> None:
    """For a model that is not in use yet: they take effect with it, and are approved with it."""
    for step in steps:
        if step.keep(store, transaction):
            transaction.add(step.made)


def learn(evidence: Evidence, model: Model, origin: Origin, runs: Runs, **fields: Any) -> Step:
    """Raises InputError if none of the runs is usable."""
    store, loss = evidence.store, evidence.record.calibrations.latest(origin)
    offsets = qualify(
        model,
        load_runs(store, runs.here),
        basis=runs.basis,
        comparators=load_runs(store, runs.there),
        supersedes=bool(loss and loss.drift),
    )
    return Step.of(
        offsets,
        task_name=evidence.record.name,
        model_id=model.id,
        since=loss.since if loss else 0,
        basis=runs.basis,
        samples=runs.ids,
        comparators=tuple(sorted(run.sample_id for run in runs.there)),
        inputs=evidence.digest(runs.ids),
        standing=standing(model, origin, offsets),
        **fields,
    )


def best_of(
    offered: list[Runs], attempt: Callable[[Runs], Step], otherwise: SiteStanding
) -> Step | None:
    """The one that leaves the least doubt, if that is less than there would be without it."""
    best, least = None, doubt(otherwise)
    for runs in offered:
        try:
            step = attempt(runs)
        except InputError:  # they have failed, or their comparators' site is not qualified
            continue
        except StoreError:
            raise
        except Exception:  # a classifier from any package may raise anything
            log.exception("a site could not be calibrated from its %s runs", runs.basis)
            continue
        if step.made.standing and doubt(step.made.standing) < least:
            best, least = step, doubt(step.made.standing)
    return best
