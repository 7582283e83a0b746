"""Write a table for other tools, on the scale of the file that it came from."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from adaptms.domain.errors import InputError
from adaptms.formats.formulas import inert
from adaptms.formats.tables import Table


def export_table(table: Table, path: Path) -> None:
    """Proteins by samples as .tsv or .parquet; as .h5ad, samples are observations."""
    path = Path(path)
    writers = {".tsv": _tsv, ".parquet": _parquet, ".h5ad": _anndata}
    if path.suffix.lower() not in writers:
        raise InputError(
            f"{path}: cannot export to this type. End the name in {', '.join(writers)}."
        )
    kept = [i for i, run in enumerate(table.runs) if not run.is_control]
    if len(kept) < len(table.runs):
        table = replace(table, runs=[table.runs[i] for i in kept], values=table.values[:, kept])
    try:
        writers[path.suffix.lower()](table, path)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror or error}).") from error


def _frame(table: Table) -> pd.DataFrame:
    return pd.DataFrame(table.values, pd.Index(table.proteins, name="protein"), table.samples)


def _tsv(table: Table, path: Path) -> None:
    _frame(table).rename(index=inert, columns=inert).to_csv(path, sep="\t")


def _parquet(table: Table, path: Path) -> None:
    _frame(table).reset_index().to_parquet(path, index=False)


def _anndata(table: Table, path: Path) -> None:
    try:
        import anndata
    except ImportError:
        raise InputError(f'{path}: needs AnnData: pip install "adaptms[anndata]".') from None

    # Plain object strings can be read by every version of AnnData.
    proteins = pd.Index(table.proteins, dtype=object)
    anndata.AnnData(
        table.values.T,
        obs=pd.DataFrame(index=pd.Index(table.samples, dtype=object)),
        var=pd.DataFrame({"genes": table.genes}, proteins, dtype=object),
        uns={"format": table.format, "quantity": table.quantity, "scale": table.scale},
    ).write_h5ad(path, convert_strings_to_categoricals=False)
