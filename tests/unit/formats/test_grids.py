"""The same table as people save it, and files that are damaged or too large."""

import gzip
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from adaptms.domain.errors import InputError
from adaptms.formats import limits
from adaptms.formats.grids import text
from adaptms.formats.options import ReadOptions
from adaptms.formats.tables import read_table

CLEAN = "protein,007,Müller\nP1,1234.5,20000\nP2,,3000.25\n"
SAVINGS = {
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.rstrip(),
    "continental": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": "protein;007;Müller\nP1;1.234,5;20.000\nP2;;3.000,25\n",
    "thousands commas": 'protein,007,Müller\nP1,"1,234.5","20,000"\nP2,n/a,"3,000.25"\n',
    "both marks": "protein\t007\tMüller\nP1\t1234,5\t2.0e4\nP2\t\t3000.25\n",
    "title": "Export of 3 May, version 2\n\n" + CLEAN,
    "separator line": "sep=,\n" + CLEAN,
    "empty rows": CLEAN.replace("\nP2", "\n\n  \n,,\nP2") + ",,\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "spaces": CLEAN.replace(",", ", "),
    "total": CLEAN + "Total,1234.5,23000.25\n",
    "accent apart": CLEAN.replace("ü", "u\u0308"),
    "R row names": CLEAN.replace("protein,", ""),
    "R row numbers": '"","protein","007","Müller"\n"1","P1",1234.5,2e4\n"2","P2",NA,3000.25\n',
    "Perseus": CLEAN.replace("\nP1", "\n#!{Type}T,E,E\nP1"),
}


def assert_is_clean(table):
    assert (table.samples, table.proteins) == (["007", "Müller"], ["P1", "P2"])
    np.testing.assert_array_equal(table.values, [[1234.5, 20000], [np.nan, 3000.25]])


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_resaved_matrix_reads_the_same(write, saving):
    assert_is_clean(read_table(write(SAVINGS[saving])))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_asked_for_and_then_read(write, encoding):
    path = write(CLEAN.encode(encoding))
    with pytest.raises(InputError, match=f"--encoding {encoding}"):
        read_table(path)
    assert_is_clean(read_table(path, ReadOptions(encoding=encoding)))


def test_the_worksheet_with_the_table_is_found(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Data")
    for row in [
        ["Title"],
        [],
        ["protein", "007", "Müller"],
        ["P1", 1234.5, 2e4],
        ["P2", None, 3000.25],
    ]:
        sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    assert_is_clean(read_table(tmp_path / "book.xlsx"))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(size=st.integers(8, 300), end=st.sampled_from(["\n", "\r\n", "\r"]), long=st.booleans())
def test_the_size_of_a_block_makes_no_difference(write, monkeypatch, size, end, long):
    monkeypatch.setattr(text, "_BLOCK_BYTES", size)
    monkeypatch.setattr(text, "_BLOCK_BYTES_PER_COLUMN", 0)
    values = np.arange(1000.5, 1030).reshape(10, 3)
    rows = ["protein,A,B,C", *(f'"P{i}",{a},{b},{c}' for i, (a, b, c) in enumerate(values))]
    if long:
        cells = (f"{'ABC'[j]},P{i},{value}" for (i, j), value in np.ndenumerate(values))
        rows = ["run,protein,value", *cells]
    np.testing.assert_array_equal(read_table(write(end.join(rows) + end)).values, values)
    with pytest.raises(InputError, match=f"line {len(rows)}, "):
        read_table(write(end.join(rows) + "x" + end))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(
    st.text('protein,;\t"\n\r 1.P-é', max_size=60), st.sampled_from(["", CLEAN, "Protein.Group\t"])
)
def test_any_text_is_read_or_refused(write, noise, start):
    try:
        table = read_table(write(start + noise))
    except InputError as error:
        assert "table.tsv: " in str(error)
    else:
        assert table.values.shape == (len(table.proteins), len(table.samples))


def test_a_file_cut_inside_its_last_number_is_refused(write):
    whole = "protein\tA\n" + "".join(f"P{i}\t3.{i}7e+08\n" for i in range(30))
    assert len(read_table(write(whole[:-1])).proteins) == 30
    with pytest.raises(InputError, match="truncated"):
        read_table(write(whole[:-5]))


def test_a_report_cut_in_a_column_that_is_not_read_is_refused(write):
    with pytest.raises(InputError, match="truncated"):
        read_table(write("Run\tProtein.Group\tPG.MaxLFQ\tRT\tIM\nA\tP1\t500\t1\t2\nA\tP2\t600\t1"))


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "empty"),
        (b"PAR1\0\0\0 cut short", "truncated"),
        (b"PK\x03\x04 cut short", "truncated"),
        (gzip.compress(CLEAN.encode())[:-9], "truncated"),
        (gzip.compress(b""), "empty"),
        (gzip.compress(gzip.compress(CLEAN.encode())), "this is an archive"),
        (gzip.compress(b"0" * (limits.PACKED_BYTES + 1), 9), "bytes unpacked"),
        (b"%PDF-1.7\n%\xe2\xe3\n1 0 obj", "this is a PDF"),
        (b"\x89PNG\r\n", "this is a picture"),
        (b"<!DOCTYPE html>\n<title>Sign in</title>", "this is a web page"),
        (b'<?xml version="1.0"?>\n<indexedmzML>', "this is a raw file"),
        (b"MZ\0\0\3\0", "not text"),
        (b"x" * (limits.LINE_BYTES + 2), "one line"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damaged_files_are_refused(write, content, reason):
    with pytest.raises(InputError, match=reason):
        read_table(write(content))


def test_a_gzipped_table_reads_the_same(write):
    plain, packed = read_table(write(CLEAN)), read_table(write(gzip.compress(CLEAN.encode())))
    assert (packed.proteins, packed.samples) == (plain.proteins, plain.samples)
    assert packed.values.tobytes() == plain.values.tobytes()


def test_too_many_values_are_refused(write, monkeypatch):
    monkeypatch.setattr(limits, "VALUES", 3)
    with pytest.raises(InputError, match="more than 3 values"):
        read_table(write(CLEAN))


def test_a_workbook_with_a_far_cell_is_refused_before_it_is_laid_out(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "protein"
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(InputError, match="cells in a worksheet"):
        read_table(tmp_path / "far.xlsx")


@pytest.mark.parametrize(
    ("string", "cells", "reason"), [(2_000_000, 1, "unpacked"), (30_000, 100, "of text")]
)
def test_a_workbook_bomb_is_refused(tmp_path, monkeypatch, string, cells, reason):
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 1_000_000)
    with zipfile.ZipFile(tmp_path / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", "")
        archive.writestr("xl/sharedStrings.xml", f"<si><t>{'x' * string}</t></si>")
        archive.writestr("xl/worksheets/1.xml", "<sheetData>" + '<c t="s"><v>0</v></c>' * cells)
    with pytest.raises(InputError, match=reason):
        read_table(tmp_path / "bomb.xlsx")


def test_a_parquet_bomb_is_refused(tmp_path):
    column = pa.nulls(1_000_000, pa.float64())
    table = pa.table({f"run {i}": column for i in range(60)})
    pyarrow.parquet.write_table(table, tmp_path / "bomb.parquet")
    with pytest.raises(InputError, match="unpacked"):
        read_table(tmp_path / "bomb.parquet")
