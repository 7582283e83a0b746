import pytest

from adaptms.domain.run_types import NamePatterns, run_type

NAMES = {
    "qc": "QC QC01 20240105_qc_3 SerumPool pool-2 PooledPlasma HeLa_200ng PlasmaQC QC~1a2b3c4d",
    "blank": "Blank blank03 QC_blank run.wash.2",
    "patient": "Poole Liverpool QCMG_17 A3QC7X WashU_4 Helander Blankenship pool1:127N",
}


@pytest.mark.parametrize("kind", NAMES)
def test_only_whole_words_of_a_name_count(kind):
    assert {name: run_type(name, {}) for name in NAMES[kind].split()} == dict.fromkeys(
        NAMES[kind].split(), kind
    )


@pytest.mark.parametrize(
    ("name", "metadata", "kind"),
    [
        ("S1", {"is_qc": "True"}, "qc"),
        ("S1", {"is_qc": "1.0"}, "qc"),
        ("S1", {"run_type": "Pooled QC"}, "qc"),
        ("S1", {"is_blank": "x"}, "blank"),
        ("QC_1", {"run_type": "patient"}, "patient"),
        ("QC_1", {"is_qc": "False"}, "patient"),
        ("Blank_1", {"is_qc": "False"}, "blank"),
        ("Blank_Anna", {"subject": "P7"}, "patient"),
        ("QC_1", {"subject": "pool A"}, "qc"),
        ("Pool1_126", {"plex": "Pool1"}, "patient"),
    ],
)
def test_columns_outrank_the_name(name, metadata, kind):
    assert run_type(name, metadata) == kind


def test_the_patterns_can_be_replaced():
    own = NamePatterns(qc=("ref*",))
    assert [run_type(name, {}, own) for name in ("RefMix_2", "QC_1")] == ["qc", "patient"]
