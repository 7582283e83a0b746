"""The ledger, verification, bundles, withdrawal and backup."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from adaptms.domain.events import Kind
from adaptms.domain.ledger import LedgerEntry, Loss, Verification
from adaptms.domain.query import QueryAnswer
from adaptms_services.answers.audit import LedgerHead, Withdrawal
from adaptms_services.answers.paging import Page
from adaptms_services.web.access import Admin, TheHub, Viewer
from adaptms_services.web.api.answers import (
    LINES,
    Cursor,
    Limit,
    Scratch,
    as_file,
    as_lines,
    described,
)
from adaptms_services.web.api.bodies import Body, Reasoned
from adaptms_services.web.api.results import Names, Samples

router = APIRouter(prefix="/api", tags=["audit"])

_FILE = described(None, "application/octet-stream")


def _chosen(
    hub: TheHub, samples: Samples, result: Names = (), task: str | None = None
) -> list[int] | None:
    return hub.audit.choose(result, samples or (), task)


Chosen = Annotated[list[int] | None, Depends(_chosen)]


class Querying(Body):
    """A query, in DuckDB's dialect."""

    sql: str


class Withdrawing(Reasoned):
    """Whom to withdraw, and whether to erase their values too."""

    samples: tuple[str, ...] = ()
    subjects: tuple[str, ...] = ()
    erase: bool = False


@router.get("/ledger")
def search_ledger(
    _: Viewer,
    hub: TheHub,
    text: str = "",
    kind: Annotated[tuple[Kind, ...], Query()] = (),
    cursor: Cursor = None,
    limit: Limit = 100,
) -> Page[LedgerEntry]:
    """Entries that mention some text, newest first."""
    return hub.audit.search(text, kind, cursor, limit)


@router.get("/ledger/head")
async def ledger_head(_: Viewer, hub: TheHub) -> LedgerHead:
    """The end of the chain. Kept elsewhere, it vouches for everything before it."""
    return hub.audit.head()


@router.get("/ledger.jsonl", response_class=Response, responses=described(LedgerEntry, LINES))
def export_ledger(_: Viewer, hub: TheHub) -> Response:
    """Every entry without its payload, and with the digest from which its hash follows."""
    return as_lines(entry.model_dump_json().encode() for entry in hub.audit.entries())


@router.post("/ledger/accept-loss")
def accept_loss(actor: Admin, hub: TheHub, asked: Reasoned) -> list[Loss]:
    """Record that the entries that are missing will stay so, and list them."""
    return hub.audit.accept_losses(asked.reason, actor)


@router.post("/query")
def query_store(_: Admin, hub: TheHub, asked: Querying) -> QueryAnswer:
    """Run one read-only SELECT on the documented views, within limits of time, rows and memory."""
    return hub.audit.query(asked.sql)


@router.post("/verify")
def verify_store(_: Viewer, hub: TheHub, seqs: Chosen, head: str | None = None) -> Verification:
    """Check the chain and recompute results: all, or those named. `ok` says how it went."""
    return hub.audit.verify(seqs, head)


@router.get("/bundle", response_class=Response, responses=described(None, "application/zip"))
def audit_bundle(_: Admin, hub: TheHub, seqs: Chosen, folder: Scratch) -> Response:
    """A zip file of results and all that is needed to verify them without the store."""
    hub.audit.write_bundle(seqs, path := folder / "bundle.zip")
    return as_file(path)


@router.post("/withdraw")
def withdraw_samples(actor: Admin, hub: TheHub, asked: Withdrawing) -> Withdrawal:
    """Take samples or subjects out of all future cohorts, and list the results that used them."""
    return hub.audit.withdraw(asked.samples, asked.subjects, asked.reason, actor, erase=asked.erase)


@router.get("/backup", response_class=Response, responses=_FILE)
def backup_store(_: Admin, hub: TheHub, folder: Scratch) -> Response:
    """A consistent copy of the whole store, as one file."""
    hub.audit.backup(path := folder / "backup.duckdb")
    return as_file(path)
