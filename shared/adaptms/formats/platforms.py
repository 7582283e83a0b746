"""The catalogue's entries for the affinity platforms, Olink and SomaScan.

A feature is an assay, under its maker's id. Two assays of one protein give unlike values, and
neither is the protein's intensity in a mass spectrometer.
"""

import re

from adaptms.formats.layout import Family, Layout

_NPX = Family("NPX", "olink_npx", scale="log2", has_zero=True)
_QUANTIFIED = Family("Quantified_value", "olink_quantified", scale="linear")
_OLINK_ABOUT = {
    "run_type": ("SampleType",),
    "plate": ("PlateID",),
    "well": ("WellID", "Index"),
    "platform_qc": ("SampleQC", "QC_Warning"),
    "acquired_at": ("Processing_StartDate",),
    "instrument": ("AnalyzerID", "InstrumentType"),
    "engine_version": ("ExploreVersion", "SoftwareVersion", "Olink NPX Signature Version"),
    "library": ("Panel",),
}
_SEQ_ID = r"(?:(?:seq|SeqId|.*)[._])?(\d{4,5})[-._](\d{1,3})(?:[._]\d+)?"


def _seq_id(text: str) -> str:
    """`10000-28` for `10000-28_3`, which has its version, and for R's `seq.10000.28`."""
    found = re.fullmatch(_SEQ_ID, text)
    return f"{found[1]}-{found[2]}" if found else text


PLATFORMS = (
    Layout(
        "olink",
        ids=("OlinkID",),
        runs=("SampleID", "Sample"),
        about=_OLINK_ABOUT,
        repeats=("plate", "well"),
        families=(
            _NPX,
            Family("PCNormalizedNPX", "olink_pc_npx", scale="log2", has_zero=True),
            _QUANTIFIED,
        ),
        genes=("Assay",),
        flags={
            "AssayType": "control_assay",
            "Assay": "control_assay",
            "SampleQC": "failed_qc",
            "QC_Warning": "failed_qc",
            "Normalization": "failed_qc",
        },
    ),
    Layout(
        "olink_wide",
        transposed=True,
        ids=("OlinkID",),
        id_pattern=r"OID\d+",
        runs=("SampleID", "Sample", "Assay"),
        about=_OLINK_ABOUT,
        repeats=("plate", "well"),
        footer=(
            "LOD", "Max LOD", "Plate LOD", "Missing Data freq.", "Normalization", "Assay warning",
            "Lowest quantifiable level", "LLOQ", "ULOQ",
        ),
        families=(_NPX, _QUANTIFIED),
        genes=("Assay",),
        flags={"Assay": "control_assay"},
    ),
    Layout(
        "somascan",
        transposed=True,
        ids=("SeqId",),
        id_pattern=_SEQ_ID,
        tidy_id=_seq_id,
        runs=("SampleId", "SampleUniqueID", "ExtIdentifier"),
        about={
            "run_type": ("SampleType",),
            "plate": ("PlateId",),
            "well": ("PlatePosition", "Subarray"),
            "platform_qc": ("RowCheck",),
            "acquired_at": ("PlateRunDate",),
            "instrument": ("ScannerID",),
        },
        repeats=("plate", "well"),
        families=(Family("RFU", "somascan_rfu"),),
        genes=("EntrezGeneSymbol", "Target"),
        flags={"Type": "control_assay"},
    ),
)  # fmt: skip
