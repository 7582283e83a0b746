"""An audit bundle: results with all that is needed to check them where the store is not.

Other subjects are in it only as rows of a model, under pseudonyms, and as opaque links.
"""

import zipfile
from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path

import orjson

from adaptms import NOTICE
from adaptms.audit.findings import Findings
from adaptms.audit.replay import compare
from adaptms.audit.verify import sources_of
from adaptms.domain.errors import InputError
from adaptms.domain.events import ArtifactStored, Kind, ModelBuilt, ResultIssued, StateChanged
from adaptms.domain.ledger import Head, Verification
from adaptms.domain.result import Result
from adaptms.domain.sample import Measurement
from adaptms.method.model import Model
from adaptms.store import payloads
from adaptms.store.entries import GENESIS, Entry, chain
from adaptms.store.remainders import is_issued_as
from adaptms.store.replaying import Replayer
from adaptms.store.store import Store
from adaptms.store.vocabulary import unpack

FORMAT = 2
MAX_UNPACKED_BYTES = 2 * 2**30
_LINK_BYTES = 32


def write_bundle(store: Store, result_seqs: Collection[int], path: Path) -> None:
    """Write these results, their sources and releases, and the links to the ledger's head."""
    events = (entry.event() for entry in store.history.get(result_seqs))
    if not (results := [event for event in events if isinstance(event, ResultIssued)]):
        raise InputError("there is no result to put in a bundle")
    seqs = {*result_seqs, *(seq for result in results for seq in sources_of(store, result))}
    ids = {result.result_id for result in results}
    for entry in store.history.of_samples({result.sample_id for result in results}):
        if isinstance(change := entry.event(), StateChanged) and change.result_id in ids:
            seqs.add(entry.seq)
    head, entries, proteins = store.head, [], {}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for entry in store.history.read(seqs):
            entries.append(asdict(entry) | {"payload": entry.payload is not None})
            if entry.payload is not None:
                archive.writestr(f"payloads/{entry.seq}", entry.payload)
                if entry.kind == Kind.MEASUREMENT:
                    proteins[str(entry.seq)] = store.samples.vocabulary.names(
                        unpack(entry.payload)[0]
                    )
        # Neither is stored whole, and the entries above vouch for both.
        for seq, json in store.results.recorded(result_seqs):
            archive.writestr(f"results/{seq}.json", json)
        for model_id in filter(store.tasks.artifact_seq, {result.model_id for result in results}):
            archive.writestr(f"models/{model_id}", store.tasks.artifact(model_id))
        with archive.open("links", "w") as links:
            links.writelines(entry.link() for entry in store.history.walk(head.seq))
        manifest = {
            "format": FORMAT,
            "notice": NOTICE,
            "head": list(head),
            "entries": entries,
            "proteins": proteins,
        }
        archive.writestr("manifest.json", orjson.dumps(manifest, option=orjson.OPT_INDENT_2))


def verify_bundle(path: Path, head: str | None = None) -> Verification:
    """Check a bundle by itself. `head`, as `seq:hash`, is one obtained from the lab otherwise."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"it unpacks to more than {MAX_UNPACKED_BYTES:,} bytes")
            return _verify(archive, head)
    except (OSError, zipfile.BadZipFile, LookupError, ValueError, TypeError) as error:
        raise InputError(f"{path.name} is not an intact audit bundle: {error}") from error


def _verify(archive: zipfile.ZipFile, expected: str | None) -> Verification:
    manifest = orjson.loads(archive.read("manifest.json"))
    if manifest["format"] > FORMAT:
        raise InputError(f"its format is {manifest['format']}: upgrade adaptms to read it")
    entries = {
        row["seq"]: Entry(
            **row | {"payload": archive.read(f"payloads/{row['seq']}") if row["payload"] else None}
        )
        for row in manifest["entries"]
    }
    findings, at, passed = Findings(), Head(0, GENESIS), expected is None
    with archive.open("links") as links:
        while link := links.read(_LINK_BYTES):
            previous, at = at.hash, Head(at.seq + 1, chain(at.hash, link))
            passed |= expected == str(at) and at.seq >= max(entries)
            entry = entries.get(at.seq)
            if entry and findings.check(entry, previous) and entry.hash != at.hash:
                findings.problem(entry, "it is not the entry that the chain holds")
    if at != Head(*manifest["head"]) or findings.entries != len(entries):
        raise InputError("its links do not lead to its head")
    if not passed:
        findings.problem(entries[max(entries)], f"it is not vouched for by the head {expected}")
    if not findings.problems:
        _replay(archive, entries, manifest["proteins"], findings)
    return findings.verification(at)


def _replay(
    archive: zipfile.ZipFile,
    entries: dict[int, Entry],
    proteins: dict[str, list[str]],
    findings: Findings,
) -> None:
    recorded, files = [(entry, entry.event()) for entry in entries.values()], archive.namelist()
    artifacts, shared = {}, {}
    for entry, event in recorded:
        if isinstance(event, ModelBuilt):
            shared[event.model_id] = payloads.dictionary(event.model_id, event.summary)
        elif isinstance(event, ArtifactStored):
            artifacts[event.artifact_id] = entry.payload or b""
            if (name := f"models/{event.artifact_id}") in files:
                artifacts[event.artifact_id] = content = archive.read(name)
                if Model.from_bytes(content).id != event.artifact_id:
                    return findings.problem(entry, "the bundle holds another model under its id")
    replayer = Replayer(artifacts.__getitem__)
    for entry, issued in recorded:
        if not isinstance(issued, ResultIssued):
            continue
        stored = entry.payload and payloads.inflate(entry.payload, shared[issued.model_id])
        name = f"results/{entry.seq}.json"  # a bundle of format 1 has only the payload
        json = archive.read(name) if name in files or not stored else stored
        result = Result.model_validate_json(json)
        if not (json == stored if stored else is_issued_as(result, issued)):
            findings.problem(entry, f"{name} is not the result that it records")
        elif issued.unscored or not {issued.model_id, issued.calibration_id} <= {*artifacts, None}:
            findings.cannot_replay(entry, "it was never scored, or its model is not in the bundle")
        elif result.details_missing:
            findings.cannot_replay(entry, "the hub could not derive its details")
        else:
            pinned = result.provenance.measurement
            values = unpack(entries[pinned.seq].payload or b"")[1]
            measurement = Measurement(proteins[str(pinned.seq)], values, pinned.quantity)
            [outcome] = replayer.outcomes([result], [measurement])
            compare(findings, entry, issued.remainder, result, measurement, outcome)
    return None
