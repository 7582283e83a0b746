"""Turn a table's runs into measurements: linear values, accessions, TMT ratios."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from adaptms.domain.errors import InputError
from adaptms.domain.sample import Measurement, SampleEvent, is_reference
from adaptms.domain.source import Source
from adaptms.domain.types import Metadata
from adaptms.formats import tmt
from adaptms.formats.identity import Placed
from adaptms.formats.options import ReadOptions
from adaptms.formats.runs import Run
from adaptms.formats.scales import to_linear
from adaptms.formats.tables import Table

_FASTA_ID = re.compile(r"\b(?:sp|tr)\|([^|;\n]+)\|[^;\n]*")


@dataclass(frozen=True, eq=False)
class Events:
    """A file's events, built one at a time and as often as they are asked for."""

    table: Table
    samples: dict[int, Placed]  # by column
    source: Source
    references: list[Placed]  # not samples: only what is known about them is stored
    revises: bool = False

    def __iter__(self) -> Iterator[SampleEvent]:
        table = self.table
        proteins = _accessions(table.proteins) if table.level == "protein" else table.proteins
        genes = {protein: gene for protein, gene in zip(proteins, table.genes, strict=True) if gene}
        # Sorted once for the file, where `Measurement.of` would sort for every run.
        order = np.array(sorted(range(len(proteins)), key=proteins.__getitem__), dtype=np.intp)
        names = np.array(proteins, dtype=object)[order]
        baseline = 1.0 if table.baseline is None else to_linear(table.baseline[order], table.scale)
        for column, sample in self.samples.items():
            with np.errstate(all="ignore"):
                values = to_linear(table.values[order, column], table.scale) / baseline
            seen = np.isfinite(values) & (values > 0)
            measurement = Measurement(names[seen].tolist(), values[seen], table.kind)
            event = replace(sample.event(), revises=self.revises)
            yield replace(event, measurement=measurement, source=self.source, genes=genes)
        for reference in self.references:
            yield reference.event()


def _accessions(proteins: list[str]) -> list[str]:
    """`P04746` for `sp|P04746|AMYP_HUMAN`, so that an engine's FASTA rule makes no difference."""
    if "|" not in "".join(proteins):
        return proteins
    short = [_FASTA_ID.sub(r"\1", protein) for protein in proteins]
    uses = Counter(short)
    return [new if uses[new] == 1 else old for old, new in zip(proteins, short, strict=True)]


def with_ratios(
    table: Table, about: list[Metadata], options: ReadOptions
) -> tuple[Table, list[bool]]:
    """The table as ratios if its runs are TMT channels, and which runs are reference channels."""
    named = {
        tmt.channel_key(w.strip()) for text in options.reference_channels for w in text.split(",")
    }
    references = [
        is_reference(row)
        or any(
            c and tmt.channel_key(c) in named for c in (row.get("channel"), run.number, run.name)
        )
        for run, row in zip(table.runs, about, strict=True)
    ]
    if table.kind in tmt.NORMALISED or "none" in named:
        return table, references
    has_plexes = any("plex" in row or "channel" in row for row in about)
    has_channels = any(run.channel for run in table.runs) or any(
        tmt.is_channel(row.get("channel", "")) for row in about
    )
    if not (has_channels or (any(references) and (has_plexes or named))):
        return table, [False] * len(about)
    linear = to_linear(table.values, table.scale).T
    # A reference channel that failed is as good as none.
    usable = np.array(references) & np.isfinite(linear).any(axis=1)
    ratios = tmt.reference_ratios(linear, _plexes(table.runs, about), usable, table.kind)
    return replace(table, values=ratios.T, scale="linear", kind=tmt.TMT_RATIO), references


def _plexes(runs: list[Run], about: list[Metadata]) -> list[str]:
    """Which runs were measured together. Where the file says so, it knows best."""
    if runs[0].channel or not any("plex" in row for row in about):
        return [run.plex or "1" for run in runs]
    spelling: dict[str, str] = {}
    for run, row in zip(runs, about, strict=True):
        if "plex" not in row:
            raise InputError(f'its run "{run.name}" has no plex. Give it a row in the sheet.')
        spelling.setdefault(tmt.plex_key(row["plex"]), row["plex"])
    return [spelling[tmt.plex_key(row["plex"])] for row in about]
