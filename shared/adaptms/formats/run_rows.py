"""The runs of a table that has them in rows, and what its other columns say about each."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import repeat

import numpy as np

from adaptms.domain.names import number, qualify
from adaptms.domain.types import Floats, Ints
from adaptms.formats import dates, tmt
from adaptms.formats.grids.grid import Labels
from adaptms.formats.layout import Columns, key
from adaptms.formats.options import ReadOptions
from adaptms.formats.plans import Plan
from adaptms.formats.runs import Run, may_recur, named_run

NO_RUN = "some rows name no run. Fill it in on every row."
_OF_THE_FILE = ("engine_version", "library")
# The sample types of Olink, SomaScan and Skyline, in `key` form.
_RUN_TYPES = {
    **dict.fromkeys(("", "sample", "unknown"), "patient"),
    **dict.fromkeys(("qc", "qualitycontrol", "calibrator", "standard", "control"), "qc"),
    **dict.fromkeys(("samplecontrol", "platecontrol", "positivecontrol"), "qc"),
    **dict.fromkeys(("buffer", "blank", "doubleblank", "solvent", "negativecontrol"), "blank"),
}
# Where Olink's export has no sample type, its controls have these names. "PC1" may be a patient.
_CONTROL = re.compile(
    r"(?P<blank>neg(?:ative)?(?:ctrl|control)).*"
    r"|(?:controlsample|(?:sample|plate|interplate)(?:ctrl|control)).*|(?:ipc|calibrator)\d*"
)


def distinct(codes: Ints, size: int) -> Ints:
    """The codes in use, in order. Counting is quicker than sorting while they are few."""
    return np.flatnonzero(np.bincount(codes)) if size < 1_000_000 else np.unique(codes)


def paired(first: Labels, second: Labels, form: str) -> Labels:
    """Two columns as one. A row that has nothing in the first has nothing."""
    size = len(second.names)
    codes = first.codes * size + second.codes
    used = distinct(codes, len(first.names) * size)
    pairs = ((first.names[code // size], second.names[code % size]) for code in used.tolist())
    return Labels([a and form.format(a, b) for a, b in pairs], np.searchsorted(used, codes))


def positions(labels: Labels, index: dict[str, int]) -> Ints:
    """Each row's position in `index`, which gains the names that are new."""
    names = labels.names
    position = np.fromiter(map(index.get, names, repeat(-1)), np.intp, len(names))
    found = position.take(labels.codes)
    if found.min(initial=0) >= 0:
        return found
    new = distinct(labels.codes, len(names))
    new = new[position[new] < 0]
    position[new] = [index.setdefault(names[code], len(index)) for code in new.tolist()]
    return position.take(labels.codes)


@dataclass
class _Found:
    name: str
    column: int
    said: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))

    def text(self, title: str) -> str:
        return ", ".join(sorted(self.said[title]))


class RunRows:
    """Gives each row the position of its run, a batch at a time, and in the end the runs."""

    def __init__(self, plan: Plan) -> None:
        assert plan.run_column is not None
        self._layout, self._name = plan.layout, plan.run_column
        columns = Columns(plan.header.names)
        self._suffix = columns.find(plan.layout.run_suffix)
        # Olink's wide export has a plate and a warning for each panel, under equal titles.
        self._about = [
            (name, i)
            for name, titles in plan.layout.about.items()
            if (first := columns.find(titles)) is not None
            for i, title in enumerate(columns.titles)
            if title == columns.titles[first]
        ]
        self._index: dict[str, int] = {}
        self._found: list[_Found] = []
        self.made_by: dict[str, str] = {}  # `engine_version` and `library`, once the runs are known
        self.notes: list[str] = []

    @property
    def columns(self) -> set[int | None]:
        return {self._name, self._suffix, *(i for _, i in self._about)}

    def __len__(self) -> int:
        return len(self._found)

    def name(self, position: int) -> str:
        return self._found[position].name

    def place(self, labels: Mapping[int | None, Labels]) -> Ints:
        names = labels[self._name]
        if self._suffix is not None and any(labels[self._suffix].names):
            names = paired(names, labels[self._suffix], "{} {}")
        if self._layout.transposed:
            place: Ints = len(self) + np.arange(len(names.codes))
            new = names.cells()
        else:
            for title, i in self._about:
                if title in self._layout.repeats:
                    names = paired(names, labels[i], "{}\n{}")
            place = positions(names, self._index)
            new = [name.partition("\n")[0] for name in list(self._index)[len(self) :]]
        self._found += [_Found(name, column) for column, name in enumerate(new, len(self))]
        for title, i in self._about:
            texts, size = labels[i].names, len(labels[i].names)
            for code in distinct(place * size + labels[i].codes, len(self) * size).tolist():
                if (text := texts[code % size]) not in ("", "NA", "#N/A"):
                    self._found[code // size].said[title].add(text)
        return place

    def runs(self, values: Floats, options: ReadOptions, sha256: str) -> tuple[list[Run], Floats]:
        """The runs, and their columns of `values`."""
        found = [one for one in self._found if one.name or np.isfinite(values[:, one.column]).any()]
        if self._layout.channels:
            found = self._channels(found)
        elif self._layout.repeats:
            found = _merged(found, values)
        for title in _OF_THE_FILE:
            if texts := set().union(*(one.said.pop(title, ()) for one in found)):
                self.made_by[title] = ", ".join(sorted(texts))
        self._settle_dates(found, options)
        types = {key(text) for one in found for text in one.said["run_type"]}
        uses = Counter(one.name for one in found)
        names: Counter[str] = Counter()
        runs = []
        for one in found:
            run = self._run(one, plain_types=types <= _RUN_TYPES.keys(), source=sha256[:10])
            if uses[one.name] > 1 and self._layout.repeats and not self._layout.channels:
                name = " ".join(filter(None, [run.name, *map(one.text, self._layout.repeats)]))
                names[name] += 1
                name += f" ({names[name]})" * (names[name] > 1)
                run = _repeat(run, name, sha256[:10])
            runs.append(run)
        twice = [o.name for o, r in zip(found, runs, strict=True) if not r.is_control]
        if (twice := [name for name in dict.fromkeys(twice) if uses[name] > 1]) and names:
            self.notes.append(
                "Measured more than once, so each run is named with its plate and well: "
                f"{', '.join(twice[:20])}."
            )
        columns = [one.column for one in found]
        return runs, values if len(columns) == values.shape[1] else values[:, columns]

    def _channels(self, found: list[_Found]) -> list[_Found]:
        """A mixture that was run twice is two plexes."""
        runs = Counter(name for name, _ in {(one.name, one.text("replicate")) for one in found})
        for one in found:
            if runs[one.name] > 1:
                one.name += f"_{one.text('replicate')}"
            del one.said["replicate"]
        if unused := [one for one in found if tmt.is_unused(one.text("condition"))]:
            listed = ", ".join(f"{one.name} {one.text('channel')}" for one in unused)
            self.notes.append(f"Channels left out, as unused: {listed}.")
        found = sorted(found, key=lambda one: one.name)
        return [one for one in found if not tmt.is_unused(one.text("condition"))]

    def _settle_dates(self, found: list[_Found], options: ReadOptions) -> None:
        cells = {text for one in found for text in one.said["acquired_at"]}
        order = options.dates or dates.evident_order(cells)
        try:
            moments = {text: dates.iso_date(text, order) for text in cells}
        except (ValueError, OverflowError):
            moments = {}
            self.notes.append(
                f'Times of acquisition such as "{min(cells)[:40]}" were left out. If the order of '
                "day and month is in doubt, give --dates day-first or --dates month-first."
            )
        for one in found:
            times = sorted(moments[text] for text in one.said["acquired_at"] if moments)
            one.said["acquired_at"] = set(times[:1])

    def _run(self, one: _Found, plain_types: bool, source: str) -> Run:
        run = named_run(one.name)
        about = {title: one.text(title) for title in one.said if one.said[title]}
        about.pop("well", None)
        if "run_type" in self._layout.about:
            stated = key(about.pop("run_type", ""))
            # Beside "Case", which no platform writes, "Control" is a person.
            if stated and (plain_types or stated != "control"):
                about["run_type"] = _RUN_TYPES.get(stated, "patient")
            elif self._layout.repeats:
                named = _CONTROL.fullmatch(key(one.name))
                about["run_type"] = ("blank" if named["blank"] else "qc") if named else "patient"
        if "platform_qc" in about:
            passed = all(key(text) == "pass" for text in one.said["platform_qc"])
            about["platform_qc"] = "pass" if passed else "flagged"
        subject = about.get("subject", "")
        if may_recur(subject) or number(subject) is not None:
            about["subject"] = qualify(subject, source)
        if channel := tmt.channel_name(about.pop("channel", "")):
            if pool := key(about.get("condition", "")) == "norm":  # MSstatsTMT's own word
                about = {}
            return Run(f"{run.name} {channel}", True, run.name, channel, "", pool, about=about)
        run = replace(run, about=about)
        # Every plate has controls of the same names.
        return replace(run, generic=True) if run.is_control else run


def _repeat(run: Run, name: str, source: str) -> Run:
    """One of several runs of a sample. They share a subject, so that no fold parts them."""
    subject = qualify(run.name, source) if run.generic else run.name
    return replace(
        run, name=name, about=run.about if run.is_control else {"subject": subject, **run.about}
    )


def _merged(found: list[_Found], values: Floats) -> list[_Found]:
    """A sample's panels lie on different plates: they are one run unless they share an assay."""
    kept: list[_Found] = []
    by_name: defaultdict[str, list[_Found]] = defaultdict(list)
    for one in found:
        seen = np.isfinite(values[:, one.column])
        # A control is on every plate of a study, but its other panels are among the latest.
        apart = (o for o in by_name[one.name][-16:] if np.isnan(values[seen, o.column]).all())
        if (other := next(apart, None)) is None:
            kept.append(one)
            by_name[one.name].append(one)
            continue
        values[seen, other.column] = values[seen, one.column]
        for title, texts in one.said.items():
            other.said[title] |= texts
    return kept
