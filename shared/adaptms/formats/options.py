"""What a user can say about how files are read. Light enough for the CLI's start-up."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

Scale = Literal["linear", "log2", "log10", "ln"]


class ReadOptions(BaseModel):
    """Each field is also a CLI option and a query parameter. Unset, the file decides."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    format: str | None = Field(
        default=None, description="The file's format, if not recognised by content."
    )
    quantity: str | None = Field(
        default=None, description='The family of columns to read, such as "iBAQ" or "Intensity".'
    )
    id_column: str | None = Field(default=None, description="The column that names the proteins.")
    sample_column: str | None = Field(
        default=None, description="The column that names the samples, where they are in rows."
    )
    select: tuple[str, ...] = Field(
        default=(), description='Read only these columns or runs. * is any text, as in "* Area".'
    )
    ignore: tuple[str, ...] = Field(
        default=(), description="Leave out these columns or runs. * is any text."
    )
    scale: Scale | None = Field(default=None, description="The scale of the values in the file.")
    level: Literal["protein", "peptide"] | None = Field(
        default=None, description="Read proteins or peptides from a file that has both."
    )
    contaminants: Literal["keep", "drop"] | None = Field(
        default=None,
        description="What to do with rows that the search engine marks as contaminants.",
    )
    q_value: float | None = Field(
        default=None,
        gt=0,
        le=1,
        description="One limit for every q-value in a long report; 1 for none.",
    )
    source: str | None = Field(
        default=None,
        min_length=1,
        max_length=100,
        description='A name for this search or batch, to tell its "F1" from any other "F1".',
    )
    site: str | None = Field(
        default=None,
        min_length=1,
        max_length=100,
        description="The site of these runs, unless their sheet says otherwise.",
    )
    instrument: str | None = Field(
        default=None,
        min_length=1,
        max_length=100,
        description="The instrument of these runs, unless their sheet says otherwise.",
    )
    engine_version: str | None = Field(
        default=None,
        min_length=1,
        max_length=200,
        description="Of the search engine, for provenance.",
    )
    library: str | None = Field(
        default=None,
        min_length=1,
        max_length=200,
        description="The spectral library or FASTA, for provenance.",
    )
    revises: bool | None = Field(
        default=None, description="Runs under ids in use are those samples, whatever their values."
    )
    reference_channels: tuple[str, ...] = Field(
        default=(), description="The TMT reference channels of every plex, such as 126, or none."
    )
    qc_names: tuple[str, ...] = Field(
        default=(), description="The words that name a QC pool, in place of QC, pool and the like."
    )
    blank_names: tuple[str, ...] = Field(
        default=(), description="The words that name a blank, in place of blank and wash."
    )
    columns: tuple[str, ...] = Field(
        default=(),
        description='Your sheet\'s name for a standard column, as in "subject=Patient ID".',
    )
    corrections: Literal["keep", "overwrite"] | None = Field(
        default=None, description="What to do where a sheet has a value that was corrected since."
    )
    dates: Literal["day-first", "month-first"] | None = Field(
        default=None, description="How to read a date such as 01/02/2024."
    )
    decimal: Literal["point", "comma"] | None = Field(
        default=None, description="The decimal mark in a number such as 1,234."
    )
    encoding: str | None = Field(
        default=None, description="The encoding of text files that are not UTF-8, such as cp1252."
    )

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError(f'no encoding "{encoding}": try cp1252 or utf-16') from None
        return encoding


DEFAULTS = ReadOptions()
