"""The samples that a command works on: files, or a slice of the store."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import typer

from adaptms.domain.errors import InputError
from adaptms.domain.expressions import read_filters
from adaptms.domain.sample import Sample
from adaptms.domain.slices import choose
from adaptms.formats.options import ReadOptions
from adaptms_services.cli.context import connect
from adaptms_services.cli.output import warn


def load_inputs(
    ctx: typer.Context,
    paths: Sequence[Path] | None,
    sheet: Path | None,
    where: Sequence[str] | None,
    options: ReadOptions | Mapping[str, Any] | None,
) -> tuple[list[Sample], dict[str, str]]:
    """Patients' samples and gene names from files or, without `paths`, from the store.

    `where` keeps the samples that meet these filters, given as they were typed. Failed
    runs are listed and left out.
    """
    from adaptms.evaluation.admission import failed_runs, patients

    samples, genes = load_runs(ctx, paths, sheet, where, options)
    samples = patients(samples)
    failed = failed_runs(samples)
    for name, reason in failed.items():
        warn(f'Left out "{name}", {reason}.')
    return [sample for sample in samples if sample.id not in failed], genes


def load_runs(
    ctx: typer.Context,
    paths: Sequence[Path] | None,
    sheet: Path | None,
    where: Sequence[str] | None,
    options: ReadOptions | Mapping[str, Any] | None,
) -> tuple[list[Sample], dict[str, str]]:
    """Every run, with pools, blanks and failed ones."""
    from adaptms_services.web.slices import read_slice

    wanted = read_filters(where)
    if paths:
        from adaptms.formats.delivery import load_samples

        samples, genes = load_samples(
            paths, sheet, ReadOptions(**dict(options or {})), controls=True
        )
        return choose(samples, wanted), genes
    if sheet:
        raise InputError("--sheet goes with files; to label stored samples, use `adaptms label`")
    query = {"where": list(where or ())}
    with connect(ctx) as client, client.stream("GET", "/api/measurements", query) as response:
        samples, genes = read_slice(response.iter_bytes())
    if not samples:
        raise InputError("the store has no measured samples: name files, or `adaptms add` some")
    return samples, genes
