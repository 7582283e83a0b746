"""A sheet's rows: which of them are about one sample."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from adaptms.domain.errors import InputError
from adaptms.domain.names import category, qualify
from adaptms.domain.source import SheetSource
from adaptms.formats import tmt
from adaptms.formats.layout import key
from adaptms.formats.runs import may_recur, run_name

Key = tuple[str, ...]
Record = dict[str, str]

_UNUSED = {"empty", "blank", "unused"}


@dataclass(eq=False)
class SheetRow:
    name: str  # empty where the row has only a plex and a channel
    about: Record
    sheet: str
    written: str = ""  # the name as the sheet has it
    source: SheetSource | None = None
    problem: str | None = None  # why it cannot be stored

    @property
    def label(self) -> str:
        return self.name or qualify(self.about.get("channel", ""), self.about.get("plex", ""))

    @cached_property
    def is_generic(self) -> bool:
        return not is_name(self.name)

    @property
    def slot(self) -> Key | None:
        if "channel" in self.about:
            return slot(self.about.get("plex", ""), self.about["channel"])
        return slot(*parts) if (parts := tmt.split_channel(self.name)) else None


def slot(plex: str, channel: str) -> Key:
    """Equal for every spelling of one channel of one plex."""
    return "channel", tmt.plex_key(plex), tmt.channel_key(channel)


def is_name(text: str) -> bool:
    """Whether it is a name that no other search will have too."""
    return bool(text) and not may_recur(text)


def row_key(row: Record) -> Key:
    """Equal for rows about the same sample."""
    name = run_name(row.get("sample_id", ""))
    if is_name(name):
        return (name,)
    return name, row.get("file", ""), *slot(row.get("plex", ""), row.get("channel", ""))[1:]


def one_row_each(records: list[Record], lines: list[int], notes: list[str]) -> list[Record]:
    """Rows about one sample are merged, and must agree."""
    _key_by_channel([record for record in records if "channel" in record], notes)
    merged: dict[Key, tuple[int, Record]] = {}
    for line, record in zip(lines, records, strict=True):
        first_line, first = merged.setdefault(row_key(record), (line, record))
        for title, value in record.items():
            if category(first.setdefault(title, value)) != category(value) and title != "sample_id":
                whose = row_key(record)[0] or SheetRow("", record, "").label
                raise InputError(
                    f'lines {first_line} and {line} collide: both are for "{whose}", '
                    f'with {title} "{first[title]}" and "{value}". Keep one, or rename a run.'
                )
    return [record for _, record in merged.values()]


def _key_by_channel(records: list[Record], notes: list[str]) -> None:
    """A name that several channels have is no sample's id: plex and channel tell them apart."""
    named: defaultdict[str, list[Record]] = defaultdict(list)
    plexes: defaultdict[str, set[Key]] = defaultdict(set)
    for record in records:
        named[run_name(record.get("sample_id", ""))].append(record)
        plexes[_slot(record)[1]].add(_slot(record))
    twice = []
    for name, rows in named.items():
        slots = set(map(_slot, rows))
        is_run = slots == plexes[_slot(rows[0])[1]]  # the raw file, which holds the whole plex
        for row in rows:
            if key(name) in _UNUSED:
                row.setdefault("run_type", "blank")
            elif tmt.is_pool(name) and row.get("is_reference") != "true":
                row.setdefault("run_type", "qc")
            if not name or len(slots) == 1:
                continue
            del row["sample_id"]
            if is_run:
                row.setdefault("plex", name)
            elif row.get("is_reference") != "true" and row.get("run_type", "patient") == "patient":
                row.setdefault("subject", name)
                twice.append(f'"{name}"')
    if twice:
        names = ", ".join([*dict.fromkeys(twice)][:10])
        notes.append(f"In several channels, each a sample of its own: {names}.")


def _slot(record: Record) -> Key:
    return slot(record.get("plex", ""), record["channel"])
