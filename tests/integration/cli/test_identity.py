from dataclasses import replace

from adaptms.simulation.files import write_matrix, write_sheet


def test_a_reused_name_from_the_receipt_to_its_own_result(adaptms, lab):
    one, other = lab.draw(2)
    write_matrix([one], "plate1/pg_matrix.tsv")
    write_sheet([one], "plate1/sheet.csv")
    write_matrix([replace(other, id=one.id)], "plate2/pg_matrix.tsv")
    own = adaptms("score --json plate1").rows
    ran = adaptms("score --json plate2 --sheet plate1/sheet.csv", code=1)
    assert ran.rows == [] and "is held" in ran.err
    assert "is held" in adaptms("add plate2").err and "1 held" in adaptms("status").out
    assert "waits" in adaptms("conflicts").out
    [done] = adaptms("conflicts another --all --json").rows
    theirs = adaptms("score --json plate2").rows
    assert {(r["sample_id"], r["subject"]) for r in theirs} == {(done["settled"]["became"], None)}
    assert adaptms("score --json plate1").rows == own
    assert "was settled" in adaptms("conflicts replace", done["id"], code=1).err

    write_matrix([replace(lab.revisit(one), id=one.id)], "plate3/pg_matrix.tsv")
    assert "1 revised" in adaptms("add plate3 --revises").out


def test_twins_are_listed_and_separated(adaptms, lab):
    [one] = lab.draw(1)
    both = [one, replace(lab.reinject(one, "tube2"), metadata={"subject": "nobody"})]
    adaptms("score", write_matrix(both, "pg_matrix.tsv"), "--sheet", write_sheet(both, "s.csv"))
    assert "subject nobody" in adaptms("twins --mix-ups").out
    assert "1 possible" in adaptms("status").out
    assert one.id in adaptms("twins separate tube2").out
    assert adaptms("twins --json").rows == []
