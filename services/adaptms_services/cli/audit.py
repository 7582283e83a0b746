"""`verify`, `ledger`, `bundle`, `withdraw`, `backup` and `restore`."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from adaptms.domain.errors import AdaptmsError, InputError
from adaptms.domain.ledger import LedgerEntry, Loss, Verification
from adaptms_services.answers.audit import LedgerHead, Withdrawal
from adaptms_services.cli.context import connect, home_of, url_of
from adaptms_services.cli.entries import entry_row
from adaptms_services.cli.options import (
    AsJson,
    Limit,
    OfTask,
    Reason,
    Samples,
    Subjects,
    group,
    option,
)
from adaptms_services.cli.output import emit, say, some, table

Results = Annotated[list[str] | None, option("ID", "A result; may be repeated.", "--result")]

ledger = group("Search or export the ledger, or print its head.", "search")

_LISTED = 20  # results that used a withdrawn sample; `--json` has them all


def verify(
    ctx: typer.Context,
    target: Annotated[
        str | None, typer.Argument(metavar="BUNDLE", help="An audit bundle, or a result's id.")
    ] = None,
    result: Results = None,
    sample: Samples = None,
    subject: Subjects = None,
    task: OfTask = None,
    head: Annotated[str | None, option("SEQ:HASH", "A head that was exported earlier.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check the ledger and recompute results: all, or those named. A bundle needs no store."""
    if target and re.fullmatch(r"[0-9a-f]{24}", target) and not Path(target).exists():
        result = [target, *(result or ())]
        target = None
    if target is None:
        query = {"result": result, "sample": sample, "subject": subject, "task": task}
        with connect(ctx) as client:
            found = client.post("/api/verify", None, Verification, head=head, **query)
    elif result or sample or subject or task:
        raise InputError("a bundle is verified whole: give only its file, and perhaps --head")
    else:
        from adaptms.audit.bundle import verify_bundle

        found = verify_bundle(Path(target), head)
    if as_json:
        emit([found])
    else:
        _show_findings(found)
    if not found.ok:
        first = found.problems[0]
        about = " ".join(filter(None, (first.kind, first.sample_id, first.task)))
        where = f"entry {first.seq}" + f" ({about})" * bool(about)
        more = f"; and {found.problem_count - 1:,} more" * (found.problem_count > 1)
        raise AdaptmsError(f"verification failed at {where}: {first.problem}{more}")


@ledger.command()
def search(
    ctx: typer.Context,
    text: Annotated[str, typer.Argument(metavar="TEXT", show_default=False)] = "",
    kind: Annotated[
        list[str] | None, option("KIND", "Such as promoted or refused.", "--kind")
    ] = None,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List the entries that mention some text."""
    with connect(ctx) as client:
        found = list(client.pages("/api/ledger", LedgerEntry, limit, text=text, kind=kind))
    return emit(found) if as_json else table(map(entry_row, found), "No such entries.")


@ledger.command()
def head(ctx: typer.Context, as_json: AsJson = False) -> None:
    """Print the end of the chain. Keep it elsewhere, for `verify --head`."""
    with connect(ctx) as client:
        found = client.get("/api/ledger/head", LedgerHead)
    return emit([found]) if as_json else say(found.head)


@ledger.command()
def export(
    ctx: typer.Context,
    file: Annotated[Path | None, typer.Argument(metavar="FILE")] = None,
    as_json: AsJson = False,
) -> None:
    """Write every entry as JSON Lines, to a new file or to standard output."""
    if file:
        return _download(ctx, "/api/ledger.jsonl", file, as_json)
    with connect(ctx) as client:
        return emit(client.lines("/api/ledger.jsonl"))


@ledger.command("accept-loss")
def accept_loss(ctx: typer.Context, reason: Reason = None, as_json: AsJson = False) -> None:
    """Record that the entries that are missing will stay so. The rest then verifies."""
    with connect(ctx, writes=True) as client:
        found = client.post("/api/ledger/accept-loss", {"reason": reason}, list[Loss])
    return emit(found) if as_json else table(found, "No entries are missing.")


def bundle(
    ctx: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A new zip file.")],
    result: Results = None,
    sample: Samples = None,
    subject: Subjects = None,
    task: OfTask = None,
    as_json: AsJson = False,
) -> None:
    """Write results with all that `verify` needs elsewhere. Other subjects are pseudonymised."""
    if not (result or sample or subject):
        raise InputError("say what the bundle is for, with --result, --sample or --subject")
    query = {"result": result, "sample": sample, "subject": subject, "task": task}
    _download(ctx, "/api/bundle", file, as_json, **query)


def withdraw(
    ctx: typer.Context,
    names: Annotated[list[str] | None, typer.Argument(metavar="SAMPLE")] = None,
    sample: Samples = None,
    subject: Subjects = None,
    erase: Annotated[
        bool, typer.Option("--erase", help="Also remove their values. It cannot be undone.")
    ] = False,
    reason: Reason = None,
    as_json: AsJson = False,
) -> None:
    """Take samples or subjects out of all future cohorts, and list the results that used them."""
    samples = [*(names or ()), *(sample or ())]
    body = {"samples": samples, "subjects": subject, "erase": erase, "reason": reason}
    with connect(ctx, writes=True) as client:
        found = client.post("/api/withdraw", body, Withdrawal)
    if as_json:
        return emit([found])
    say(f"{'Erased' if erase else 'Withdrawn'}: {some(found.samples, 'sample')}.")
    for task, model_id in found.models.items():
        say(f'"{task}" ' + (f"uses model {model_id[:12]}." if model_id else "has no model."))
    if used := found.results:
        say(f"{found.result_count:,} results used them{' and can no longer be replayed' * erase}:")
        table(used[:_LISTED])
        if len(used) > _LISTED:
            say(f"and {found.result_count - _LISTED:,} more; --json lists {len(used):,}")
    if erase:
        say("This could not reach:")
        for place in [*found.out_of_reach, *(f"the file {f}" for f in found.source_files)]:
            say(f"  {place}")
    return None


def backup(
    ctx: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A new file.")],
    as_json: AsJson = False,
) -> None:
    """Write the whole store, models included, to one file. A hub may go on serving."""
    _download(ctx, "/api/backup", file, as_json)


def restore(
    ctx: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A backup.")],
    as_json: AsJson = False,
) -> None:
    """Make a backup the store of a home that has none, once its chain has been checked."""
    from adaptms.audit.backup import restore as restore_into

    if url_of(ctx):
        raise InputError("restore works on a folder of this machine: give --home, not --url")
    found = restore_into(file, home_of(ctx))
    if as_json:
        return emit([found])
    say(f"Restored {found.entries:,} entries into {found.home}, up to {found.head}")
    if found.revoked_tokens:
        say(f"Revoked: {', '.join(found.revoked_tokens)}. Make new ones with `adaptms token add`.")
    return say("Repeat any withdrawal or erasure that was made after the backup.")


def _download(ctx: typer.Context, path: str, file: Path, as_json: bool, **query: Any) -> None:
    if file.exists():
        raise InputError(f"{file} exists, and is never overwritten: name a new file")
    with connect(ctx) as client:
        client.download(path, file, **query)
    size = file.stat().st_size
    if as_json:
        return emit([{"file": str(file), "bytes": size}])
    return say(f"Wrote {file} ({size:,} bytes).")


def _show_findings(found: Verification) -> None:
    if found.problems:
        table({"entry": p.seq, **dict(p), "seq": None, "lost": None} for p in found.problems)
    verdict = "Intact" if found.ok else f"Problems: {found.problem_count:,}"
    checked, reproduced = found.entries, found.results_reproduced
    say(f"{verdict}. Entries checked: {checked:,}. Results reproduced: {reproduced:,}.")
    if count := found.not_replayable_count:
        reasons = dict.fromkeys(row.reason for row in found.not_replayable)
        say(f"Results that are not replayable: {count:,} ({'; '.join(list(reasons)[:5])}).")
    for loss in found.accepted_losses:
        say(f"Entries {loss.first} to {loss.last} are lost, and an admin has accepted that.")
    say(f"Head: {found.head}")
