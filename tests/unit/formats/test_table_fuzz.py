"""Damaged tables give a result or a named refusal. ADAPTMS_FUZZ sets the rounds for each file."""

import os
import random
import re
import warnings
from pathlib import Path

import numpy as np
import pytest

from adaptms.domain.errors import InputError
from adaptms.formats.delivery import Upload, read_delivery
from adaptms.formats.options import ReadOptions
from adaptms.formats.plans import FORMATS
from tests.unit.formats.test_platforms import EXPLORE, adat
from tests.unit.formats.test_tables import ENGINES

ROUNDS = int(os.environ.get("ADAPTMS_FUZZ", "8"))
FILES = sorted((Path(__file__).parents[2] / "fixtures/tables").glob("*/*"))
WIDE_OLINK = ["Study|1.0|", "Assay|IL6|Plate ID", "OlinkID|OID1|", "A|1.5|p", "B|2|p", "LOD|1|"]
PLAIN = [
    "protein|a|b|c|well|size",
    *(
        f"P3{n:04}|{n**3}|{n**3 + n % 7 * 9}|{n**3 + n % 5}|{n**3 + n % 3}|{n % 9}"
        for n in range(40)
    ),
]
TABLES = {
    **{
        f"{file.parent.name}/{file.name}": [re.split("[\t,]", line) for line in lines[:45]]
        for file in FILES
        if file.suffix != ".xlsx" and (lines := file.read_text().splitlines())
    },
    **{
        name: [line.split("|") for line in rows]
        for name, rows in [
            *((name, rows) for name, (_, _, rows) in ENGINES.items()),
            *{"explore": EXPLORE, "adat": adat(), "wide": WIDE_OLINK, "plain": PLAIN}.items(),
        ]
    },
}
WORDS = [
    "", " ", "0", "-1", "1e999", "1e308", "1e-320", "NaN", "1,5", '"', "β", "\0", "*", "[", "#!{",
    "126", "pool", "Empty", "Total", "OID1", "seq.1000.1", "^HEADER", "^TABLE_BEGIN", "SeqId",
    "LOD", "99/99/9999", "cRAP-P68871", "PEPTIDEKR", "Reporter intensity 99999999999", "x" * 3000,
]  # fmt: skip


def damaged(rows, rng):
    rows = [list(row) for row in rows]
    for _ in range(rng.choice([1, 1, 2, 5])):
        at = rng.choice([0, rng.randrange(len(rows))])
        row = rows[at]
        column = rng.randrange(len(row) + 1)
        other = rng.choice(rng.choice(list(TABLES.values()))[0])
        word = rng.choice([rng.choice(WORDS), other])
        match rng.randrange(8):
            case 0 | 1:
                row[column : column + 1] = [word]
            case 2:
                rows = [each[:column] + each[column + 1 :] for each in rows]
            case 3:
                rows = [each[: column + 1] + each[column:] for each in rows]
            case 4:
                rows[1:] = [[*each[:column], word, *each[column + 1 :]] for each in rows[1:]]
            case 5:
                rows.insert(rng.randrange(len(rows)), row[: rng.choice([column, len(row)])])
            case 6:
                rows = (
                    rows[: at + 1] if rng.random() < 0.5 else (rows[:at] + rows[at + 1 :] or rows)
                )
            case _:
                rows = [list(each) for each in zip(*rows, strict=False)] or rows
    text = "".join("\t".join(row) + "\n" for row in rows)
    return text[: rng.randrange(len(text))] if rng.random() < 0.1 else text


def options(titles, rng):
    title = rng.choice(titles)
    choices = {
        "format": rng.choice(FORMATS), "level": "peptide", "scale": rng.choice(["ln", "linear"]),
        "id_column": title, "sample_column": title, "quantity": title, "select": [title],
        "ignore": [rng.choice([title, "*"])], "reference_channels": ["none"],
    }  # fmt: skip
    return ReadOptions(**{name: value for name, value in choices.items() if rng.random() < 0.07})


@pytest.mark.parametrize("name", TABLES)
def test_a_damaged_table_is_read_or_refused_by_name(write, name):
    for seed in range(ROUNDS):
        rng = random.Random(f"{name} {seed}")
        path = write(damaged(TABLES[name], rng))
        with warnings.catch_warnings(action="error"):
            try:
                (part,) = read_delivery(
                    [Upload(path, "x.tsv")], None, options(TABLES[name][0], rng)
                ).parts
                measured = [event.measurement for event in part.events if event.measurement]
            except InputError as error:
                pytest.fail(f"seed {seed}: one file stopped the delivery: {error}")
            except Exception as error:
                error.add_note(f"seed {seed}")
                raise
        assert (part.read.error or "x.tsv: ").startswith("x.tsv: ")
        for one in measured:
            assert len(set(one.proteins)) == len(one.values) and all(one.proteins)
            assert np.isfinite(one.values).all() and (one.values > 0).all()
