"""Sites: how each stands, and calibrating one by hand."""

from fastapi import APIRouter

from adaptms.domain.standing import Basis
from adaptms_services.answers.sites import Calibrated, SiteState
from adaptms_services.web.access import Admin, TheHub, Viewer
from adaptms_services.web.api.bodies import Body

router = APIRouter(prefix="/api", tags=["sites"])


class SiteRuns(Body):
    """A site, and the runs to learn its offsets from; by default all that suit the basis."""

    site: str
    instrument: str | None = None
    basis: Basis = "labelled"
    samples: tuple[str, ...] = ()
    anchors: tuple[str, ...] = ()


@router.get("/sites")
def list_sites(_: Viewer, hub: TheHub, task: str | None = None) -> list[SiteState]:
    """Each site and instrument's standing, and what it lacks, for one task or for all."""
    return hub.sites.states(task)


@router.post("/tasks/{name}/calibrations")
def calibrate(actor: Admin, hub: TheHub, name: str, asked: SiteRuns) -> Calibrated:
    """Learn a site's offsets now."""
    return hub.sites.calibrate(
        name, asked.site, asked.basis, actor,
        instrument=asked.instrument, samples=asked.samples, comparators=asked.anchors,
    )  # fmt: skip


@router.delete("/tasks/{name}/calibrations")
def uncalibrate(
    actor: Admin, hub: TheHub, name: str, site: str, instrument: str | None = None
) -> Calibrated:
    """Score a site without a calibration, and learn none by itself, until it is calibrated."""
    return hub.sites.lift(name, site, actor, instrument)
