import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import load_workbook
from python_calamine import CalamineWorkbook

from adaptms import NOTICE
from adaptms.domain.result import Result
from adaptms.reports.tables import to_csv, to_xlsx

CLASSES = ["control", "case"]
FORMULAS = ["=1+1", "+1", "-2+3", "@SUM(A1)", "\t=1", " =1", '=HYPERLINK("x","y")', "\uff1d1"]


def result(sample_id="S1", **changes):
    fields = {
        "seq": 9,
        "sample_id": sample_id,
        "subject": "P1",
        "task": "disease",
        "status": "called",
        "call": "case",
        "probabilities": {"control": 0.125, "case": 0.875},
        "reason": None,
        "result_id": "123e45",
        "model_id": "m" * 64,
        "issued_at": "2027-01-01T08:00:00.000001+00:00",
        "why": "new_sample",
        "supersedes": None,
        "call_changed": False,
        "quality": {"depth": 900, "missing": 0.25, "contaminated": []},
        "provenance": {
            "source": {"name": "run.tsv"},
            "measurement": {"sha256": "0", "revision": 1, "quantity": "maxlfq", "seq": 2},
            "scored_as": {"id": "a", "subject": "b", "metadata": {}, "relatives": []},
            "metadata_seq": 3, "cause_seq": 2, "model_id": "m" * 64, "model_version": 2,
            "calibration_id": None, "software": {}, "store": "abc", "time": "2027-01-01",
        },
    }  # fmt: skip
    return Result(**fields | changes)


NO_CALL = result("S2", status="no_call", call=None, probabilities=None, reason="too few proteins")


def read_csv(raw):
    return list(csv.DictReader(io.StringIO(raw.decode("utf-8-sig"), newline="")))


def read_xlsx(raw):
    book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
    header, *rows = book.get_sheet_by_index(0, load_merged_cells=False).to_python()
    return [dict(zip(header, row, strict=True)) for row in rows]


@pytest.mark.parametrize(("write", "read"), [(to_csv, read_csv), (to_xlsx, read_xlsx)])
def test_a_row_per_result_with_a_column_per_class(write, read):
    called, no_call = read(write([result("Müller 试样"), NO_CALL], [*CLASSES, "late"]))
    assert (called["sample_id"], called["call"], called["notice"]) == (
        "Müller 试样",
        "case",
        NOTICE,
    )
    assert [float(called[c]) for c in ("probability", "p(control)", "p(case)")] == [
        0.875,
        0.125,
        0.875,
    ]
    assert called["p(late)"] == no_call["call"] == no_call["probability"] == ""
    assert (no_call["status"], no_call["reason"]) == ("no_call", "too few proteins")
    assert read(write([], CLASSES)) == []


@pytest.mark.parametrize("text", FORMULAS)
def test_csv_disarms_what_a_spreadsheet_would_run(text):
    [row] = read_csv(to_csv([result(text, subject=text, call=text)], [text]))
    assert row["sample_id"] == row["subject"] == row["call"] == f"'{text}"


def test_xlsx_keeps_text_as_text():
    ids = [*FORMULAS, "007", "1E5", "#N/A", "2024-01-02", "TRUE"]
    sheet = load_workbook(io.BytesIO(to_xlsx(map(result, ids), CLASSES))).active
    assert [(cell.value, cell.data_type) for cell in sheet["A"][1:]] == [(i, "s") for i in ids]


def test_xlsx_marks_characters_that_it_cannot_hold():
    [row] = read_xlsx(to_xlsx([result(subject="a\x07b\uffff")], CLASSES))
    assert row["subject"] == "a\ufffdb\ufffd"


@given(st.text(st.characters(exclude_categories=["Cs"]), min_size=1))
def test_any_text_stays_in_its_csv_cell(text):
    [row] = read_csv(to_csv([result(text)], CLASSES))
    assert row["sample_id"] in (text, f"'{text}")
    assert row["sample_id"][0] not in "=+-@"
    assert row["task"] == "disease"
