"""SDRF-Proteomics, which has a row for each file and label, as a sheet with one for each sample."""

import re
from collections import Counter, defaultdict

from adaptms.domain.names import fold
from adaptms.formats import tmt
from adaptms.formats.grids.grid import Cell
from adaptms.formats.layout import key
from adaptms.formats.runs import run_name
from adaptms.formats.sheet_rows import Record
from adaptms.formats.sheet_values import run_type

_TITLE = re.compile(r"(characteristics|factor value|comment) ?\[(.*)\]")
_AGE = re.compile(r"(?=\d)(?:(\d{1,5})y)?(?:(\d{1,5})m)?(?:(\d{1,5})w)?(?:(\d{1,5})d)?")
_PER_YEAR = (1, 12, 52.18, 365.25)
_FILE, _FRACTION, _LABEL, _REPLICATE = (
    f"comment[{name}]"
    for name in ("data file", "fraction identifier", "label", "technical replicate")
)
# The specification's words for a cell that has no single value.
_RESERVED = {"notavailable", "notapplicable", "anonymized", "anonymised", "pooled"}
_POOLED = re.compile(r"pooled$|sn ?=")  # or the list of the sources in the pool
_IF_ONLY_POOL = "if it is the only pool"
_SAYS_POOLED = ("source name", "pooled sample", "individual", "biological replicate")


def is_sdrf(titles: list[str]) -> bool:
    return {"source name", _FILE} <= set(map(fold, titles))


def as_sheet(titles: list[str], rows: list[list[str]]) -> tuple[dict[str, list[Cell]], list[int]]:
    """The sheet's columns, and which of the rows each of its own rows came from."""
    records = [_record(titles, row) for row in rows]
    contents: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)
    for record in records:
        contents[record[_FILE]].add((record["source name"], record.get(_LABEL, "")))
    # Files with the same contents and different fraction numbers are one run or plex.
    groups: defaultdict[object, list[int]] = defaultdict(list)
    for index, record in enumerate(records):
        what = (record["source name"], record.get(_LABEL), frozenset(contents[record[_FILE]]))
        groups[what, record.get(_REPLICATE)].append(index)
    firsts: dict[int, bool] = {}
    for group in groups.values():
        fractionated = len({records[i].get(_FRACTION) for i in group}) > 1
        firsts |= dict.fromkeys(group[:1] if fractionated else group, fractionated)
    uses = Counter(records[i]["source name"] for i in firsts)
    kept = sorted(firsts)
    samples = [_sample(records[i], firsts[i], uses[records[i]["source name"]] > 1) for i in kept]
    _mark_references(samples)
    names = dict.fromkeys(title for sample in samples for title in sample)
    return {title: [sample.get(title, "") for sample in samples] for title in names}, kept


def _says_nothing(cell: str) -> bool:
    return not cell or key(fold(cell)) in _RESERVED


def _record(titles: list[str], row: list[str]) -> Record:
    record: Record = {}
    for title, cell in zip(map(fold, titles), row, strict=True):
        term = re.search(r"(?:^|;)\s*NT=([^;]*)", cell)
        value = term[1] if term else cell
        if title not in record or _says_nothing(record[title]):
            record[title] = value
        elif not _says_nothing(value):
            record[title] += f"; {value}"
    return record


def _sample(record: Record, fractionated: bool, repeated: bool) -> Record:
    source, file = record["source name"], run_name(record[_FILE])
    channel = record.get(_LABEL, "")
    labelled = tmt.is_channel(channel)
    by_source = f"{source} {file} {channel * labelled}".strip()
    by_source = by_source if repeated or _says_nothing(source) else source
    sample = {"sample_id": by_source if labelled or fractionated else file, "source name": source}
    for title, value in record.items():
        # Comments describe the acquisition, and most are the same on every row.
        found = _TITLE.fullmatch(title)
        if found and (found[1] != "comment" or found[2] in ("instrument", "technical replicate")):
            sample.setdefault(found[2], value)
    pooled = any(_POOLED.match(fold(sample.get(title, ""))) for title in _SAYS_POOLED)
    pooled = pooled or fold(sample.get("sample type", "")) == "pooled"
    sample = {title: "" if _says_nothing(value) else value for title, value in sample.items()}
    kind = run_type(sample.get("sample type", "")) or "patient"
    if pooled or kind != "patient":
        sample["run_type"] = "qc" if pooled else kind
    else:
        sample["subject"] = sample.get("individual") or sample["source name"]
    if age := _AGE.fullmatch(fold(sample.get("age", ""))):
        years = sum(int(n) / per for n, per in zip(age.groups("0"), _PER_YEAR, strict=True))
        sample["age"] = f"{years:.4g}"
    if labelled:
        named = tmt.channel_key(record.get("comment[reference channel]", ""))
        roles = source, sample.get("sample type", "")
        stated = named == tmt.channel_key(channel) or any(map(tmt.is_pool, roles))
        role = "true" if stated else _IF_ONLY_POOL if pooled else "false"
        sample |= {"plex": file, "channel": channel, "is_reference": role}
    return sample


def _mark_references(samples: list[Record]) -> None:
    """A plex that names no reference channel has its pool for one. Several pools are samples."""
    candidates: defaultdict[str, set[str]] = defaultdict(set)
    channels = [s for s in samples if "plex" in s and s.get("is_reference", "false") != "false"]
    for sample in channels:
        candidates[sample["plex"]].add(sample["source name"])
    for sample in channels:
        if sample["is_reference"] == _IF_ONLY_POOL:
            sample["is_reference"] = str(len(candidates[sample["plex"]]) == 1)
        else:
            sample.pop("subject", None)
