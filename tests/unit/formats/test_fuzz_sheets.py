"""Damaged grids and sheets: every outcome is a result or a refusal that names the file.

ADAPTMS_FUZZ_ROUNDS makes a longer search.
"""

import gzip
import io
import os
import random
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest

from adaptms.formats.delivery import Upload, read_delivery

ROUNDS = int(os.environ.get("ADAPTMS_FUZZ_ROUNDS", "60"))
PLEX = [
    "Protein IDs|" + "|".join(f"Reporter intensity corrected {n} mixA" for n in range(1, 4)),
    *(f"P3000{p}|{p}000|{p}500|{p}700" for p in range(1, 9)),
]
SEEDS = {
    "sheet": [
        "Sample ID|Patient ID|Collection date|age|diagnosis|run_type",
        "A.raw|p1|13/01/2024|71,5|AD|patient",
        "B.raw|p2|2024-02-01 3:04 pm|64|control|qc",
    ],
    "plex sheet": [
        "sample_id|plex|channel|is_reference|file",
        "Pool|mixA|1|yes|plex",
        "D1|mixA|channel.2||plex",
        "D1|mixA|3|no|plex",
    ],
    "msstats": [
        "Run|Channel|Condition|BioReplicate|Mixture|Fraction|TechRepMixture",
        "r1|channel.1|Norm|1|mixA|1|1",
        "r1|channel.2|ill|2|mixA|1|1",
        "r2|channel.2|ill|2|mixA|2|1",
    ],
    "sdrf": [
        "source name|characteristics[age]|characteristics[individual]|comment[label]|"
        "comment[fraction identifier]|comment[data file]",
        "s1|58Y6M|SN=a;SN=b|NT=TMT126;AC=1|1|mixA.raw",
        "s2|3W|anonymized|TMT127N|1|mixA.raw",
        "s2|3W|anonymized|TMT127N|2|mixA_2.raw",
    ],
    "matrix": ["protein|A|B", *(f"P3000{p}|{p}000.5|{p}500" for p in range(1, 9))],
    "mztab": [
        "MTD|ms_run[1]-location|file:///a/A.mzML",
        "MTD|assay[1]-ms_run_ref|ms_run[1]",
        "PRH|accession|protein_abundance_assay[1]",
        "PRT|P30001|2000",
    ],
}
CELLS = [
    *("", " ", '"', "-", "0", "²", "٣", "1e999", "9" * 5000, "1,234", "nan", "\0", "\ufeff", "İ"),
    *(
        "31.02.2024",
        "0000-00-00",
        "1/1/24 25:61",
        "9999-12-31 23:59+99",
        "69999.9",
        "9" * 400 + "Y",
    ),
    *("F1", "a:b", "/", "C:\\", ".raw", "126", "Pool", "Total", "pooled", "NT=", "#!{", "```"),
    *("sample_id", "channel", "plex", "file", "is_reference", "subject", "characteristics[]"),
    *("characteristics[is_reference]", "characteristics[sample_id]", "comment[data file]", "PRT"),
]


def mutated_cells(seed, chance):
    rows = [row.split("|") for row in seed]
    for _ in range(chance.randint(1, 4)):
        row = chance.choice(rows)
        at = chance.randrange(len(row) + 1)
        match chance.randrange(6):
            case 0:
                rows.insert(chance.randrange(len(rows)), list(row))
            case 1:
                for other in rows:
                    del other[at : at + 1]
            case 2:
                row[at : at + 1] = chance.choice(rows)[at : at + 1]
            case _:
                row[at : at + chance.choice((1, 1, 1, 0))] = [chance.choice(CELLS)]
    return rows


def mutated_bytes(content, chance):
    content = bytearray(content)
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(content) + 1)
        content[at : at + chance.choice((1, 1, 1, 8, 10**6))] = chance.randbytes(
            chance.randrange(3)
        )
    return bytes(content)


def text(rows, chance):
    separator = chance.choice("\t\t,;")
    return "".join(separator.join(row) + "\n" for row in rows).encode()


def packed(rows, chance):
    return gzip.compress(text(rows, chance), mtime=0)


def workbook(rows, chance):
    book, whole, out = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    for row in rows:
        book.active.append([cell.replace("\0", "") for cell in row])
    book.active.merge_cells("E2:E3")
    book.save(whole)
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(out, "w") as target:
        for name in source.namelist():
            damage = name.startswith("xl/") and chance.random() < 0.1
            content = mutated_bytes(source.read(name), chance) if damage else source.read(name)
            target.writestr(zipfile.ZipInfo(name), content * name.startswith(("xl/", "_", "[")))
    return out.getvalue()


def parquet(rows, _):
    columns = [[[*row, *[""] * 20][i] for row in rows[1:]] for i in range(len(rows[0]))]
    out = io.BytesIO()
    pyarrow.parquet.write_table(pa.table([pa.array(c, pa.string()) for c in columns], rows[0]), out)
    return out.getvalue()


@pytest.mark.parametrize("save", [text, packed, workbook, parquet])
def test_a_damaged_file_is_read_or_refused_by_name(write, save):
    plex = Upload(write(PLEX, "plex.txt"), "plex.txt")
    outcomes = set()
    for round_ in range(ROUNDS * (5 if save is text else 1)):
        chance = random.Random(round_)
        content = save(mutated_cells(chance.choice(list(SEEDS.values())), chance), chance)
        content = mutated_bytes(content, chance) if chance.random() < 0.3 else content
        files = [Upload(write(content), "damaged"), plex][: chance.randint(1, 2)]
        try:
            delivery = read_delivery(files, known={"s:A": {"plex": "s:F1", "channel": "126"}})
            assert all(event.sample_id for event in delivery.events())
            assert all(f.report or f.error.startswith(f.name) for f in delivery.reading.files)
            assert delivery.reading.model_dump_json()
        except BaseException as error:
            error.add_note(f"round {round_}: {content[:600]!r}")
            raise
        outcomes.add(delivery.parts[0].read.error is None)
    assert outcomes == {True, False}
