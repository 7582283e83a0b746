"""The samples that a command works on: files, or a slice of the store."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import typer

from adaptms.domain.errors import InputError
from adaptms.domain.sample import Sample
from adaptms.domain.slices import choose
from adaptms.formats.options import ReadOptions
from adaptms_services.cli.context import connect
from adaptms_services.cli.options import pairs
from adaptms_services.cli.output import warn


def load_inputs(
    ctx: typer.Context,
    paths: Sequence[Path] | None,
    sheet: Path | None,
    where: Mapping[str, str] | Sequence[str] | None,
    options: ReadOptions | Mapping[str, Any] | None,
    *,
    learnt: bool = True,
) -> tuple[list[Sample], dict[str, str]]:
    """Patients' samples and gene names from files or, without `paths`, from the store.

    `where` keeps the samples with these values: a mapping, or `COLUMN=VALUE` as typed. Failed
    runs are listed and left out, unless the samples are only scored, and not `learnt` from.
    """
    from adaptms.evaluation.admission import failed_runs, patients

    samples, genes = _load(ctx, paths, sheet, where, options)
    samples = patients(samples)
    failed = failed_runs(samples) if learnt else {}
    for name, reason in failed.items():
        warn(f'Left out "{name}", {reason}.')
    return [sample for sample in samples if sample.id not in failed], genes


def _load(
    ctx: typer.Context,
    paths: Sequence[Path] | None,
    sheet: Path | None,
    where: Mapping[str, str] | Sequence[str] | None,
    options: ReadOptions | Mapping[str, Any] | None,
) -> tuple[list[Sample], dict[str, str]]:
    from adaptms_services.web.slices import read_slice

    wanted = where if isinstance(where, Mapping) else pairs(where, "--where")
    if paths:
        from adaptms.formats.delivery import load_samples

        samples, genes = load_samples(paths, sheet, ReadOptions(**dict(options or {})))
        return choose(samples, wanted), genes
    if sheet:
        raise InputError("--sheet goes with files; to label stored samples, use `adaptms label`")
    query = {"where": [f"{column}={value}" for column, value in wanted.items()]}
    with connect(ctx) as client, client.stream("GET", "/api/measurements", query) as response:
        samples, genes = read_slice(response.iter_bytes())
    if not samples:
        raise InputError("the store has no measured samples: name files, or `adaptms add` some")
    return samples, genes
