"""Which sample a run or a sheet row is: the same id for one person, never the same for two."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PureWindowsPath

from adaptms.domain.errors import InputError
from adaptms.domain.names import qualify
from adaptms.domain.sample import SampleEvent
from adaptms.domain.types import Metadata
from adaptms.formats import tmt
from adaptms.formats.late_rows import READ_FROM, SHEET_NAME, Stored
from adaptms.formats.runs import Run, may_recur, origin, run_name, through_r
from adaptms.formats.sheet_rows import Key, SheetRow, is_name, slot
from adaptms.formats.tables import Table


@dataclass(frozen=True)
class Placed:
    """A run with its sample id, and what the sheet and the file say about it."""

    sample_id: str
    about: dict[str, str] = field(default_factory=dict)
    row: SheetRow | None = None

    def event(self) -> SampleEvent:
        """Without a measurement. What the file or an option says replaces nothing stored."""
        said, sheet = (self.row.about, self.row.source) if self.row else ({}, None)
        gaps = frozenset(self.about.keys() - said.keys() - {SHEET_NAME})
        return SampleEvent(self.sample_id, None, self.about, sheet=sheet, unless_known=gaps)


@dataclass(frozen=True)
class _File:
    name: str
    sha256: str
    source: str  # what qualifies its generic names
    run_names: list[str]  # what a sheet may call its only run
    plex_names: list[str]  # and its only plex

    def id_of(self, run: Run) -> str:
        return qualify(run.name, self.source)

    def slots(self, run: Run) -> list[Key]:
        channels = [channel for channel in (run.channel, run.number) if channel]
        plexes = run.plex, self.plex_of(run), *self.plex_names
        return [slot(plex, channel) for plex in plexes for channel in channels]

    def plex_of(self, run: Run) -> str:
        """Every search has its "F1"."""
        return run.plex if is_name(run.plex) else qualify(run.plex or "F1", self.source)


class Identities:
    """Matches the runs of one delivery to its sheet rows, and both to the store."""

    def __init__(
        self,
        rows: list[SheetRow],
        tables: Sequence[Table],
        known: Mapping[str, Metadata],
        source: str | None,
    ) -> None:
        self._known, self._source, self._stored = known, source, Stored(known, source)
        self._rows: defaultdict[Key, list[SheetRow]] = defaultdict(list)
        for row in rows:
            for key in filter(None, [("name", row.name), row.slot]):
                self._rows[key].append(row)
        self._all_rows = rows
        distinct = {table.sha256: table for table in tables}.values()
        self._uses = Counter(run.name for table in distinct for run in table.runs)
        self._delivered_alone = len(distinct) == 1
        self._plexes = {row.slot[1] for row in rows if row.slot}
        self._claimed: dict[str, str] = {}

    @cached_property
    def _respelt(self) -> dict[str, list[SheetRow]]:
        """Rows by the name that R would make of theirs, or that is left without a folder."""
        index = defaultdict(list)
        for row in self._all_rows:
            if row.name and row.name not in self._uses:
                forms = (through_r(row.name), run_name(through_r(row.written)))
                for form in {*forms, row.name.rpartition("/")[2]} - {row.name}:
                    index[form].append(row)
        return index

    def place(self, table: Table, file_name: str) -> list[Placed]:
        """The sample of each run of a file."""
        alone = len(table.runs) == 1
        # The file's name is for people to read. Its hash is what cannot recur.
        readable = origin(file_name if alone else PureWindowsPath(file_name).name)
        source = self._source or f"{readable}@{table.sha256[:10]}"
        plexes = self._other_plex_names(table, file_name)
        file = _File(file_name, table.sha256, source, [readable] if alone else [], plexes)
        placed = [
            self._generic(run, file)
            if run.generic and (not run.file or may_recur(run.file))
            else self._named(run, file)
            for run in table.runs
        ]
        for sample_id, count in Counter(one.sample_id for one in placed).items():
            if count > 1:
                raise InputError(f'{count} of its runs would collide as sample "{sample_id}".')
        return placed

    def _other_plex_names(self, table: Table, file_name: str) -> list[str]:
        """What else a sheet may call the plex of a file that holds only one."""
        plex, *more = {run.plex for run in table.runs}
        if more:
            return []
        sole = self._delivered_alone and len(self._plexes) == 1
        # One plex in the file and one in the sheet are the same, unless each has its own name.
        return [
            origin(file_name),
            *(p for p in self._plexes if sole and not (p and is_name(plex))),
        ]

    def _named(self, run: Run, file: _File) -> Placed:
        name = run.file or run.name
        row = self._row([("name", name), ("name", run.name), *file.slots(run)], run, file)
        if row is None and name not in self._known and len(self._respelt.get(name, ())) == 1:
            row = self._respelt[name][0]
            name = name if row.name.endswith(f"/{name}") else row.name
        return self._placed(name, run, row, file)

    def _generic(self, run: Run, file: _File) -> Placed:
        keys = [*(("name", name) for name in file.run_names), *file.slots(run), ("name", run.name)]
        row = self._row(keys, run, file)
        given = row.name if row and not row.is_generic and row.name != run.name else None
        own_id = file.id_of(run)
        sample_id = own_id if own_id in self._known else given or self._waiting(run, file) or own_id
        if self._claimed.setdefault(sample_id, file.sha256) != file.sha256:
            raise InputError(
                f'its run "{run.name}" and one of another file would collide as "{sample_id}". '
                "Add the files one at a time, each with its own sheet or --source."
            )
        placed = self._placed(sample_id, run, row, file)
        if sample_id != own_id:
            placed.about[READ_FROM] = own_id
        elif given:
            placed.about[SHEET_NAME] = given
        return placed

    def _waiting(self, run: Run, file: _File) -> str | None:
        """The sample that an earlier sheet made for this run, unless another run has taken it."""
        own_id = file.id_of(run)
        if run.channel and (again := self._stored.index.get((READ_FROM, own_id))):
            return again[0]
        found = {name for name in file.run_names if name in self._known and is_name(name)}
        for key in file.slots(run):
            if is_name(key[1].replace(" ", "")):
                found.update(self._stored.index.get(key, ()))
        free = [name for name in found if self._known[name].get(READ_FROM, own_id) == own_id]
        return free[0] if len(free) == 1 else None

    def _row(self, keys: list[Key], run: Run, file: _File) -> SheetRow | None:
        for key in keys:
            rows = [row for row in self._rows.get(key, ()) if self._fits(row, key, run, file)]
            if len(rows) > 1:
                raise InputError(
                    f'its run "{run.name}" fits {len(rows)} rows of {rows[0].sheet}, such as '
                    f'"{rows[0].label}" and "{rows[1].label}". Give each its own plex or channel.'
                )
            if rows:
                return rows[0]
        return None

    def _fits(self, row: SheetRow, key: Key, run: Run, file: _File) -> bool:
        """A row for "F1" fits only if it is clear whose "F1" it means."""
        by_own_name = key == ("name", run.name) or key[:2] == ("channel", tmt.plex_key(run.plex))
        if not (run.generic and by_own_name):
            return True
        if "file" in row.about and not self._delivered_alone:
            parts = PureWindowsPath(row.about["file"]).parts
            is_path = PureWindowsPath(file.name).parts[-len(parts) :] == parts
            return is_path or row.about["file"] == origin(file.name)
        if self._uses[run.name] > 1:
            row.problem = f'several files have a "{run.name}": say which in a column "file"'
        return self._uses[run.name] == 1

    def _placed(self, sample_id: str, run: Run, row: SheetRow | None, file: _File) -> Placed:
        stored, said = self._known.get(sample_id, {}), row.about if row else {}
        stated = dict(run.about) | ({"is_reference": "true"} if run.is_reference else {})
        if run.channel:
            stated |= {"plex": file.plex_of(run), "channel": run.channel}
            if said.get("plex") == run.plex and not is_name(run.plex):
                said = said | {"plex": stated["plex"]}
        if run.channel or "channel" in said or "channel" in stored:
            stated[READ_FROM] = file.id_of(run)
        new = {title: value for title, value in stated.items() if title not in stored}
        return Placed(sample_id, new | said, row)

    def late(self, row: SheetRow, with_files: bool) -> Placed | None:
        """The sample of a row that no run of this delivery has. None if it cannot be told."""
        found = self._stored.place(row, with_files)
        return Placed(*found, row) if found else None
