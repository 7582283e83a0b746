"""Read a file of measurements, whichever search engine wrote it."""

import math
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from adaptms.domain.errors import InputError
from adaptms.domain.types import Floats
from adaptms.formats import misfits, numbers, scales, tmt
from adaptms.formats.choices import is_named, quoted
from adaptms.formats.grids.opening import opened, sha256
from adaptms.formats.layout import Family, key
from adaptms.formats.matrices import Matrix, gather
from adaptms.formats.options import DEFAULTS, ReadOptions, Scale
from adaptms.formats.plans import Plan, recognise
from adaptms.formats.runs import Run, acquired_as, is_raw_file


@dataclass(frozen=True, eq=False)
class Table:
    """A file's quantities as it gives them, and how they were found."""

    format: str
    quantity: str  # the family of columns, as the engine calls it
    kind: str  # for `Measurement.quantity`: equal only where values are comparable
    scale: Scale
    level: str  # what a row is: "protein" or "peptide"
    runs: list[Run]
    proteins: list[str]
    genes: list[str]  # one per protein; empty where unknown
    values: Floats  # (proteins, samples), on `scale`, NaN where missing
    baseline: Floats | None  # per protein, on `scale`: what the values are ratios to
    dropped: dict[str, int]  # reason -> rows
    filters: dict[str, float]  # q-value column -> its limit
    contaminants: str  # "keep" or "drop"
    alternatives: list[str]  # the file's other quantities
    notes: list[str]
    sha256: str
    engine_version: str | None = None
    library: str | None = None

    @property
    def samples(self) -> list[str]:
        return [run.name for run in self.runs]


def read_table(path: Path, options: ReadOptions = DEFAULTS, *, name: str | None = None) -> Table:
    """Read a file, recognised by its content. `name` is what the user calls it, if not `path`."""
    path = Path(path)
    name = name or str(path)
    with opened(path, name, options) as grids, ThreadPoolExecutor(1) as hasher:
        plan = recognise(grids, options)
        digest = hasher.submit(sha256, path)
        passed_over = []
        for family in _choices(plan, options):
            matrix = gather(plan, family, options, digest)
            low, high = scales.blank_missing(matrix.values, family.has_zero)
            if not math.isnan(low):
                break
            # A search of one run writes its MaxLFQ column, but has nothing to put in it.
            passed_over.append(f'"{family.name}" is empty, so it was passed over.')
        else:
            dropped = ", ".join(f"{n} {why}" for why, n in matrix.dropper.dropped.items())
            raise InputError(
                "it has no quantities: there are no rows, or every value is missing"
                + (f" (rows dropped: {dropped})." if dropped else ".")
            )
        titles = [plan.header.names[i] for i, run in plan.families[family].items() if run.name]
        if not plan.vouched:
            # In an engine's matrix, only a column that is no raw file among raw files is in doubt.
            unlike = not plan.layout.ids or any(map(is_raw_file, titles))
            settled = {title for title in titles if is_named(options, title)}
            misfits.ask_about_values(titles, matrix.values, unlike, settled)
        stated = options.scale or family.scale or scales.in_titles(titles)
        if matrix.baseline is not None:
            stated = stated or scales.integrator_scale(matrix.values, low, high)
        scale = scales.settle_scale(matrix.values, low, high, stated, family.may_be_ln)
        baseline = _baseline(matrix, scale)
        ratios = matrix.baseline is not None and baseline is None
        guessed = [f"The values look like {scale}."] if scale != (stated or "linear") else []
        return Table(
            format=plan.layout.name,
            quantity="TMT-Integrator ratio" if ratios else family.name,
            kind=family.kind,
            scale=scale,
            level=plan.layout.level,
            runs=_runs(matrix.runs, name),
            proteins=matrix.proteins,
            genes=matrix.genes,
            values=matrix.values,
            baseline=baseline,
            dropped=dict(matrix.dropper.dropped),
            filters=matrix.filters,
            contaminants=options.contaminants or "drop",
            alternatives=[other.name for other in plan.families if other is not family],
            notes=[*passed_over, *guessed, *_notes(plan, matrix, options)],
            sha256=digest.result(),
            engine_version=matrix.made_by.get("engine_version") or _software(plan),
            library=matrix.made_by.get("library"),
        )


def _choices(plan: Plan, options: ReadOptions) -> list[Family]:
    if not options.quantity:
        return list(plan.families)
    if chosen := [family for family in plan.families if key(family.name) == key(options.quantity)]:
        return chosen
    names = ", ".join(f'"{family.name}"' for family in plan.families)
    raise InputError(f'no quantity "{options.quantity}"; it has {names}. Name one with --quantity.')


def _baseline(matrix: Matrix, scale: Scale) -> Floats | None:
    """TMT-Integrator's two tables have the same columns: only abundances lie near the baseline."""
    if matrix.baseline is None or not np.isfinite(matrix.baseline).any():
        return None
    middle = np.nanmedian(matrix.values)
    is_ratio = middle < (4 if scale == "linear" else np.nanmedian(matrix.baseline) / 2)
    return None if is_ratio else matrix.baseline


def _runs(runs: list[Run], file_name: str) -> list[Run]:
    for name, count in Counter(run.name for run in runs).items():
        if count > 1:
            raise InputError(
                f'{count} runs are called "{name}" once folders and suffixes are removed, and '
                "would collide. Give each a name of its own."
            )
        if "\ufffd" in name:
            raise UnicodeError
    if len(runs) == 1 and runs[0].generic and (raw := acquired_as(file_name)):
        return [replace(runs[0], file=raw)]
    # Runs called "Set1_126", "Set1_127N" and so on are channels; "S_126" and "S_127" need not be.
    if not runs[0].channel and tmt.split_channel(runs[0].name):
        parts = [part for run in runs if (part := tmt.split_channel(run.name))]
        if len(parts) == len(runs) and any(not channel.isdigit() for _, channel in parts):
            return [replace(r, plex=p, channel=c) for r, (p, c) in zip(runs, parts, strict=True)]
    return runs


def _software(plan: Plan) -> str | None:
    """mzTab names its software as `[vocabulary, accession, name, version]`."""
    parts = plan.grid.about.get("software[1]", "").strip("[]").split(",")[2:]
    return " ".join(filter(None, map(str.strip, parts))) or None


def _notes(plan: Plan, matrix: Matrix, options: ReadOptions) -> list[str]:
    notes = [*plan.notes, *matrix.notes]
    cells = (cell for row in plan.header.body for cell in row)
    if plan.layout.decimal_comma and numbers.evident_mark(cells) == ",":
        notes.append(plan.layout.decimal_comma)
    if controls := [run.name for run in matrix.runs if run.is_control]:
        notes.append(
            f"Left out of the samples as controls, and marked by run_type: {quoted(controls, 4)}."
        )
    if flagged := [run.name for run in matrix.runs if run.about.get("platform_qc") == "flagged"]:
        notes.append(f"Flagged by the platform's own checks: {quoted(flagged, 20)}.")
    if plan.grid.title:
        notes.append(f'Read from worksheet "{plan.grid.title}".')
    if plan.layout.bare or not plan.layout.ids:
        read = {plan.id_column, *(i for runs in plan.families.values() for i in runs)}
        rest = [title for i, title in enumerate(plan.header.names) if title and i not in read]
        if rest and (not plan.layout.ids or (plan.text_columns and not plan.layout.after)):
            notes.append(f"Columns that are not quantities: {', '.join(rest[:20])}.")
    if matrix.dropper.contaminants and options.contaminants is None:
        notes.append(
            f"{len(matrix.dropper.contaminants)} ids marked as contaminants were dropped. Such "
            "lists include albumin and other plasma proteins: --contaminants keep reads them."
        )
    if spared := matrix.dropper.spared:
        notes.append(
            f"{len(spared)} ids marked as contaminants were kept, as human proteins of body "
            "fluids. --contaminants drop leaves them out."
        )
    return notes
