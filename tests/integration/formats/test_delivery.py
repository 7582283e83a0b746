"""Files and sheets in every order, against a store that is a dictionary."""

from collections import UserDict

import pytest

from adaptms.domain.errors import InputError
from adaptms.formats.delivery import Upload, load_samples, read_delivery
from adaptms.formats.options import ReadOptions


class Lab:
    def __init__(self, folder):
        self.folder, self.metadata, self.measurements = folder, {}, {}

    def file(self, name, *rows):
        path = self.folder / f"upload-{len(list(self.folder.iterdir()))}"
        lines = (row if "\t" in row else row.replace("|", "\t") for row in rows)
        path.write_text("".join(f"{line}\n" for line in lines))
        return Upload(path, name)

    def add(self, *files, sheet=None, **options):
        delivery = read_delivery(files, sheet, ReadOptions(**options), self.metadata)
        for event in (event for part in delivery.parts for event in part.events):
            self.metadata.setdefault(event.sample_id, {}).update(event.metadata)
            if event.measurement:
                self.measurements[event.sample_id] = event.measurement
        return delivery

    def labels(self):
        """Each measured sample's first value, and its diagnosis."""
        return {m.values[0]: self.metadata[i].get("dx") for i, m in self.measurements.items()}

    def discoverer(self, name, value):
        return self.file(name, "Accession|Abundance: F1: Sample", f"P1|{value}")

    def maxquant(self, plex="M1", pool=100):
        titles = "|".join(f"Reporter intensity corrected {n} {plex}" for n in range(1, 7))
        rows = (
            f"Protein IDs|Reporter intensity corrected 1|{titles}",
            f"P1|9|{pool}|200|300|400|500|600",
        )
        return self.file("proteinGroups.txt", *rows)


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


def in_order(lab, order, file, sheet):
    if order == "together":
        return lab.add(file, sheet=sheet)
    if order == "found":
        return lab.add(sheet, file)
    for one in [sheet, file] if order == "sheet first" else [file, sheet]:
        lab.add(one)
    return None


ORDERS = ["together", "found", "sheet first", "sheet last"]


@pytest.mark.parametrize("order", ORDERS)
def test_a_label_lands_on_its_run_whatever_the_order_or_path(lab, order):
    matrix = lab.file("m.tsv", r"protein|D:\raw\P_1.RIC_2.raw|/x/P_1.RIC_3.mzML", "P1|100|200")
    sheet = lab.file("s.tsv", "sample_id|dx", "P_1.RIC_2|AD", "P_1.RIC_3.raw.PG.Quantity|control")
    in_order(lab, order, matrix, sheet)
    assert lab.labels() == {100: "AD", 200: "control"}
    assert set(lab.metadata) == {"P_1.RIC_2", "P_1.RIC_3"}


@pytest.mark.parametrize("order", ORDERS)
def test_a_single_generic_run_is_found_by_its_files_name_and_only_once(lab, order):
    first = lab.discoverer("P07_Proteins.txt", 100)
    in_order(lab, order, first, lab.file("s.tsv", "sample_id|dx", "P07|AD"))
    lab.add(first)
    lab.add(lab.discoverer("P07_Proteins.txt", 200))
    assert lab.labels() == {100: "AD", 200: None}
    assert len(lab.metadata) == 2


def test_another_persons_f1_inherits_nothing(lab):
    sheet = lab.file("s.tsv", "sample_id|dx", "F1|AD")
    lab.add(lab.discoverer("export.txt", 100), sheet=sheet)
    lab.add(lab.discoverer("export.txt", 200))
    assert lab.labels() == {100: "AD", 200: None}
    (entry,) = lab.add(sheet=sheet).unmatched
    assert entry.reason.startswith("not stored: 2 stored samples")
    assert lab.labels() == {100: "AD", 200: None}


def test_a_generic_row_needs_its_run_or_a_source(lab):
    sheet = lab.file("s.tsv", "sample_id|dx", "F1|AD")
    assert lab.add(sheet=sheet).unmatched and not lab.metadata
    lab.add(sheet=sheet, source="may")
    lab.add(lab.discoverer("a.txt", 100), source="may")
    assert lab.labels() == {100: "AD"} and list(lab.metadata) == ["may:F1"]
    lab.add(sheet=lab.file("s.tsv", "sample_id|dx", "F1|control"))
    assert lab.labels() == {100: "control"}


def test_several_files_with_f1_are_told_apart_by_a_file_column(lab):
    files = lab.discoverer("a.txt", 100), lab.discoverer("b.txt", 200)
    lab.add(*files, sheet=lab.file("s.tsv", "sample_id|dx", "F1|AD"))
    assert lab.labels() == {100: None, 200: None}
    lab.add(*files, sheet=lab.file("s.tsv", "sample_id|file|dx", "F1|a.txt|AD", "F1|b.txt|no"))
    assert lab.labels() == {100: "AD", 200: "no"}
    assert "collide" in lab.add(*files, source="one").parts[1].read.error


def test_runs_are_named_by_alphakrakens_folder_and_by_mztab_metadata(lab):
    lab.add(lab.discoverer("project/out_run7.raw/pd/export.txt", 100))
    about = "MTD|ms_run[1]-location|file:///C:/a%20b/run8.mzML", "MTD|assay[1]-ms_run_ref|ms_run[1]"
    lab.add(lab.file("x", *about, "PRH|accession|protein_abundance_assay[1]", "PRT|P1|200"))
    assert list(lab.measurements) == ["run7", "run8"]


def test_names_that_passed_through_r_match_their_sheet(lab):
    matrix = lab.file("m.tsv", "protein|X2024.a", "sp|P04746|AMYP_HUMAN;tr|Q53F26|Q_HUMAN\t100")
    lab.add(matrix, sheet=lab.file("s.tsv", "sample_id|dx", "2024-a|AD"))
    assert lab.measurements["2024-a"].proteins == ["P04746;Q53F26"]


def test_what_did_not_match_is_listed_with_its_nearest(lab):
    matrix = lab.file("m.tsv", "protein|csf_01|csf_02", "P1|100|200")
    delivery = lab.add(matrix, sheet=lab.file("s.tsv", "sample_id|dx", "csf_01|AD", "CSF-02|AD"))
    assert [(e.kind, e.name, e.nearest) for e in delivery.unmatched] == [
        ("run", "csf_02", ("CSF-02",)),
        ("row", "CSF-02", ("csf_02",)),
    ]


def test_a_refused_file_stops_nothing_else_but_a_refused_sheet_does(lab):
    bad, good = lab.file("bad.tsv", "protein|A", "P1|5", "P2|x"), lab.discoverer("good.txt", 100)
    refused, read = lab.add(bad, good).parts
    assert refused.read.error.startswith("bad.tsv: line 3") and not list(refused.events)
    assert next(iter(read.events)).source.contaminants == "drop"
    with pytest.raises(InputError, match="sample_id"):
        lab.add(good, sheet=bad)
    with pytest.raises(InputError, match="line 3"):
        load_samples([good.path, bad.path])


def test_a_run_with_few_or_no_proteins_goes_on_to_be_scored(lab):
    lab.add(lab.file("m.tsv", "protein|A|B|C", "P1|100|200|", "P2|100||"))
    assert [len(m.proteins) for m in lab.measurements.values()] == [2, 1, 0]


def test_report_and_matrix_give_one_event_and_another_search_a_second(lab):
    def events(folder):
        report = lab.file(f"{folder}/report.tsv", "Run|Protein.Group|PG.MaxLFQ", "A|P1|101")
        matrix = lab.file("x/report.pg_matrix.tsv", "Protein.Group|Protein.Ids|A.raw", "P1|P1|100")
        return [
            e.measurement.values[0] for part in lab.add(report, matrix).parts for e in part.events
        ]

    assert events("x") == [100]
    assert events("y") == [101, 100]


def test_where_two_sheets_disagree_neither_label_is_stored(lab):
    old, new = (lab.file(f"{dx}.tsv", "sample_id|dx|age", f"A|{dx}|70") for dx in ("AD", "no"))
    assert any("dx is" in entry.reason for entry in lab.add(old, new).unmatched)
    assert lab.metadata == {"A": {"age": "70"}}


def test_one_run_does_not_go_through_the_whole_store(lab):
    class Unlistable(UserDict):
        def __iter__(self):
            raise AssertionError("the store was listed")

    files = [lab.file("m.tsv", "protein|A", "P1|100"), lab.discoverer("b.txt", 100)]
    sheet = lab.file("s.tsv", "sample_id|dx", "A|AD")
    assert len(read_delivery(files, sheet, known=Unlistable({"B": {}})).parts) == 3


@pytest.mark.parametrize("order", ORDERS[:3])
@pytest.mark.parametrize("channels", [("126", "127"), ("TMT126", "tmt127n"), ("1", "2")])
@pytest.mark.parametrize("names", [("pool", "P17"), ("", "")])
def test_tmt_samples_are_keyed_by_plex_and_channel(lab, order, channels, names):
    rows = f"{names[0]}|m 1|{channels[0]}|yes|", f"{names[1]}|m 1|{channels[1]}||AD"
    sheet = lab.file("s.tsv", "sample_id|plex|channel|is_reference|dx", *rows)
    in_order(lab, order, lab.maxquant(), sheet)
    assert not lab.add(lab.maxquant()).parts[0].read.error
    assert lab.labels() == {2: "AD", 3: None, 4: None, 5: None, 6: None}
    assert {m.quantity for m in lab.measurements.values()} == {"tmt_ratio"}
    assert len(lab.measurements) == 5 and (names[1] in lab.measurements) == bool(names[1])


@pytest.mark.parametrize("source", [None, "first"])
def test_a_late_label_finds_its_channel_and_a_second_search_does_not_inherit_it(lab, source):
    lab.add(lab.maxquant(), reference_channels=["126"], source=source)
    lab.add(sheet=lab.file("s.tsv", "sample_id|plex|channel|dx", "P17|M1|127N|AD"))
    lab.add(sheet=lab.file("s.tsv", "sample_id|dx", "P17|MCI"))
    lab.add(lab.maxquant(pool=10), reference_channels=["126"])
    assert {value: dx for value, dx in lab.labels().items() if dx} == {2: "MCI"}
    assert len(lab.metadata) == 10


def test_a_plex_without_a_reference_is_refused_by_name(lab):
    assert "in plex M1" in lab.add(lab.maxquant()).parts[0].read.error
    lab.add(lab.maxquant(), reference_channels=["126,131"])
    assert min(lab.labels()) == 200 / 350


def test_raw_reporter_intensities_on_request(lab):
    lab.add(lab.maxquant(), reference_channels=["none"])
    assert {m.quantity for m in lab.measurements.values()} == {"maxquant_reporter"}


def test_discoverer_plex_matches_a_sheet_of_one_plex_and_knows_its_pool(lab):
    titles = "Accession|Abundance: F1: 126, Control, Pool|Abundance: F1: 127N, Sample, n/a"
    sheet = lab.file("s.tsv", "sample_id|plex|channel|dx", "P17|May|127N|AD")
    lab.add(lab.file("export.txt", titles, "P1|100|250"), sheet=sheet)
    assert lab.labels() == {2.5: "AD"} and lab.metadata["P17"]["plex"] == "May"


def test_a_plain_plex_streams_against_a_sheet_stored_earlier(lab):
    rows = "a|1|126|true", "b|1|127N|false", "c|2|126|false"
    lab.add(sheet=lab.file("s.tsv", "sample_id|plex|channel|is_reference", *rows))
    lab.add(lab.file("one.tsv", "protein|a|b", "P1|100|300"))
    assert {i: m.values[0] for i, m in lab.measurements.items()} == {"b": 3}
    assert "in plex 2" in lab.add(lab.file("two.tsv", "protein|c", "P1|100")).parts[0].read.error


@pytest.mark.parametrize(
    "values", ["20.5|21.5|19.5", "20.5|1|-1", "1000|2000|500"], ids=["log2", "ratio", "linear"]
)
def test_tmt_integrator_tables_give_the_same_ratios(lab, values):
    header = "Index|NumberPSM|Gene|MaxPepProb|ReferenceIntensity|A|B"
    lab.add(lab.file("t.tsv", header, f"P1|4|ALB|1|{values}"))
    assert list(lab.labels()) == pytest.approx([2, 0.5])
    assert lab.measurements["A"].quantity == "tmt_ratio"


def test_a_sheet_found_ahead_of_its_file_labels_no_earlier_search(lab):
    lab.add(lab.discoverer("march_Proteins.txt", 100))
    (entry,) = lab.add(lab.file("april.tsv", "sample_id|dx", "F1|case")).unmatched
    assert "generic" in entry.reason
    assert lab.labels() == {100: None}


def test_numbered_samples_are_not_taken_for_channels(lab):
    lab.add(lab.file("m.tsv", "protein|125|126|127", "P1|1000|2000|3000"))
    lab.add(sheet=lab.file("s.tsv", "sample_id|dx", "126|case"))
    assert lab.metadata == {"125": {}, "126": {"dx": "case"}, "127": {}}


def test_a_sheet_with_its_runs_in_another_column_is_told_so(lab):
    sheet = lab.file("s.tsv", "sample_id|acquisition", "tube 7|A.raw")
    run, _ = lab.add(lab.file("m.tsv", "protein|A", "P1|100"), sheet=sheet).unmatched
    assert '--columns "sample_id=acquisition"' in run.reason
