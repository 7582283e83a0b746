"""Which stored sample a sheet row is about, when its run is not in the same delivery."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property

from adaptms.domain.names import qualify
from adaptms.domain.types import Metadata
from adaptms.formats.runs import origin
from adaptms.formats.sheet_rows import Key, SheetRow, is_name, slot

# Kept in metadata once a run has taken a sheet's name or channel, so that no other run can.
READ_FROM = "read_from"
# Kept in metadata when a sheet names a run that is already stored under its generic id.
SHEET_NAME = "sample_name"
_ANY_SEARCH = "any search"


class Stored:
    """The store's samples, by what a sheet or a file may call them."""

    def __init__(self, known: Mapping[str, Metadata], source: str | None) -> None:
        self._known, self._source = known, source

    @cached_property
    def index(self) -> defaultdict[Key, list[str]]:
        """One pass over the store, made only for TMT channels and for rows that it lacks."""
        index: defaultdict[Key, list[str]] = defaultdict(list)
        for sample_id, about in self._known.items():
            if ":" in sample_id:
                source, _, name = sample_id.rpartition(":")
                index["name", name].append(sample_id)
                index["file", source.partition("@")[0]].append(sample_id)
            if SHEET_NAME in about:
                index["name", about[SHEET_NAME]].append(sample_id)
            if READ_FROM in about:
                index[READ_FROM, about[READ_FROM]].append(sample_id)
            if "channel" in about:
                plex, channel = about.get("plex", ""), about["channel"]
                index[slot(plex, channel)].append(sample_id)
                if ":" in plex:
                    index[_ANY_SEARCH, *slot(plex.rpartition(":")[2], channel)].append(sample_id)
        return index

    def place(self, row: SheetRow, with_files: bool) -> tuple[str, dict[str, str]] | None:
        """The row's sample and what it says of it, or None and a `row.problem`.

        A generic name that comes `with_files` is about those, and not about an earlier search.
        """
        if (sample_id := self._sample(row, with_files)) is None:
            return None
        about, stored = dict(row.about), self._known.get(sample_id, {})
        if not row.is_generic and row.name not in (sample_id, sample_id.rpartition(":")[2]):
            about[SHEET_NAME] = row.name
        if (plex := about.get("plex")) and not is_name(plex):
            if stored.get("plex", "").endswith(f":{plex}"):
                del about["plex"]
            elif self._source:
                about["plex"] = qualify(plex, self._source)
        return sample_id, about

    def _sample(self, row: SheetRow, with_files: bool) -> str | None:
        numbered = row.name.isdigit() and "plex" not in row.about
        if row.name in self._known and (numbered or not row.is_generic):
            return row.name
        if row.problem:
            return None
        if self._source and row.name and row.is_generic:
            return qualify(row.name, self._source)
        found = [] if with_files and row.is_generic else self._measured(row, with_files)
        if len(found) > 1:
            row.problem = (
                f"{len(found)} stored samples could be meant, such as {found[0]} and {found[1]}: "
                "write the whole id, or give --source"
            )
            return None
        if found or not row.is_generic:
            return found[0] if found else row.name
        if not row.name and is_name(row.about.get("plex", "")) and not with_files:
            return row.label
        row.problem = "a generic name with no run: add the sheet with its file, or give --source"
        return None

    def _measured(self, row: SheetRow, with_files: bool) -> list[str]:
        """Stored samples that the row may mean, by the first key that finds any."""
        keys = [("name", row.name), row.slot if "channel" in row.about else None]
        if not row.is_generic:
            keys += [("file", row.name), row.slot]
        if row.slot and not with_files:
            keys.append((_ANY_SEARCH, *row.slot))
        for key in filter(None, keys):
            found = list(dict.fromkeys(self.index.get(key, ())))
            if self._source:
                found = [i for i in found if i.startswith(f"{self._source}:")]
            if key[0] != "name" and not row.is_generic:  # never rename a sample that has a name
                found = [i for i in found if ":" in i and SHEET_NAME not in self._known[i]]
            if "file" in row.about and (row.is_generic or key[0] == _ANY_SEARCH):
                found = [i for i in found if i.startswith(f"{origin(row.about['file'])}@")]
            if found and not (key[0] == "file" and len(found) > 1):
                return found
        return []
