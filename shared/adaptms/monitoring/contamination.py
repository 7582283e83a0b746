"""Red cells, platelets and clotting in a sample, from marker proteins.

The markers head the three panels of Geyer et al. 2019, "Plasma Proteome Profiling to detect and
avoid sample-related biases in biomarker studies" (EMBO Mol Med 11:e10427). Actin is left out, as
it belongs to two of them. A level is compared only with the task's own reference, so the same rule
serves any fluid and any scale.
"""

import math
import re
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from adaptms.domain.evidence import UsualLevel, UsualLevels
from adaptms.domain.numbering import per_protein
from adaptms.domain.outcome import Outcome
from adaptms.domain.reference import Reference
from adaptms.domain.sample import Measurement
from adaptms.domain.types import Floats, Ints
from adaptms.monitoring.batch_effects import MAD_TO_SD

# Panel -> gene -> UniProt accession.
PANELS = {
    "haemolysis": {
        "HBA1": "P69905", "HBB": "P68871", "CA1": "P00915",
        "HBD": "P02042", "PRDX2": "P32119", "CA2": "P00918",
    },
    "platelets": {
        "FLNA": "P21333", "TLN1": "Q9Y490", "MYH9": "P35579",
        "VCL": "P18206", "ACTN1": "P12814", "TPM4": "P67936",
    },
    "coagulation": {"FGB": "P02675", "FGG": "P02679", "FGA": "P02671"},
}  # fmt: skip

# Further abundant proteins of each, which move with its markers.
_COMPANIONS = {
    "haemolysis": {
        "HBG1": "P69891", "HBG2": "P69892", "CAT": "P04040", "BLVRB": "P30043", "CA3": "P07451",
        "PRDX1": "Q06830", "PRDX6": "P30041", "BPGM": "P07738", "SOD1": "P00441", "AK1": "P00568",
        "SLC4A1": "P02730", "SPTA1": "P02549", "SPTB": "P11277", "ANK1": "P16157", "PNP": "P00491",
        "EPB41": "P11171", "EPB42": "P16452", "SELENBP1": "Q13228", "ALAD": "P13716",
        "GAPDH": "P04406", "ALDOA": "P04075", "LDHB": "P07195", "ACTB": "P60709",
    },
    "platelets": {
        "THBS1": "P07996", "PPBP": "P02775", "PFN1": "P07737", "GP1BA": "P07359", "CFL1": "P23528",
        "TAGLN2": "P37802", "YWHAZ": "P63104", "TMSB4X": "P62328", "ACTB": "P60709",
    },
    "coagulation": {
        "F13A1": "P00488", "F13B": "P05160", "F2": "P00734", "SERPINC1": "P01008",
        "THBS1": "P07996", "PPBP": "P02775",
    },
}  # fmt: skip

# Each marker's name and panel. Genes count only in a run that has none of the accessions.
_MARKERS = [
    *((name, panel) for panel, markers in PANELS.items() for name in markers.values()),
    *((name, panel) for panel, markers in PANELS.items() for name in markers),
]
_FIRST_GENE = len(_MARKERS) // 2
_LEVELS: WeakKeyDictionary[Measurement, dict[str, float]] = WeakKeyDictionary()

_STRONGEST = 2  # markers summed; with more, a level in ratios would rise with the number detected
_DEVIATIONS = 3.0
# log10. Near-identical runs must not make every run unusual, nor bloody ones excuse any blood.
_REACH = (math.log10(3), math.log10(30))
_ABOVE_DETECTION = 2.0  # log10; the limit for markers that the reference hardly ever shows
_ENOUGH, _PLENTY = 5, 1000  # runs
_PLASMA = -2.0  # two chains of fibrinogen make up 1% of the signal
_RATIOS = 0.4  # log10; intensities within a run spread far more widely than this


def marker_levels(measurement: Measurement) -> dict[str, float]:
    """Per detected panel: log10 of its strongest markers' share of the run's signal."""
    if (levels := _LEVELS.get(measurement)) is None:
        columns = _columns(per_protein(measurement, _markers, _markers))
        levels = _LEVELS[measurement] = _levels(measurement.values, columns)
    return levels


def with_levels(outcome: Outcome, levels: dict[str, float]) -> Outcome:
    """With its run's `marker_levels`."""
    quality = outcome.quality.model_copy(update={"contamination": levels})
    return outcome.model_copy(update={"quality": quality})


def usual_levels(reference: Reference) -> UsualLevels:
    """Each panel's range in the reference."""
    logs = reference.values[:: len(reference.values) // _PLENTY + 1]
    logs = logs[np.isfinite(logs).any(1)]
    if not len(logs):
        return {}
    runs = np.nan_to_num(10 ** logs.astype(np.float64))
    columns = _columns(_markers(reference.proteins))
    found = [_levels(run, columns) for run in runs]
    faintest = float(np.median(np.nanmin(logs, 1) - np.log10(runs.sum(1))))
    ratios = np.median(np.nanstd(logs, 1)) < _RATIOS
    usual = {}
    for panel in PANELS:
        levels = np.array([run[panel] for run in found if panel in run])
        median, low, high = None, None, max([faintest + _ABOVE_DETECTION, *levels.tolist()])
        if len(levels) >= _ENOUGH:
            median = float(np.median(levels))
            spread = MAD_TO_SD * np.median(abs(levels - median))
            reach = float(np.clip(_DEVIATIONS * spread, *_REACH))
            high = median + reach
            # Little fibrinogen means clotting only in plasma. Ratios do not show what the fluid is.
            if panel == "coagulation" and (median > _PLASMA or ratios):
                low = median - reach
        detected = len(levels) / len(runs)
        usual[panel] = UsualLevel(median=median, low=low, high=high, detected=detected)
    return usual


def flag(levels: Mapping[str, float], usual: UsualLevels) -> tuple[str, ...]:
    """The panels that are out of the reference's range."""
    flagged = []
    for panel, limits in usual.items():
        low, level = limits.low, levels.get(panel)
        if level is None:
            # Clotting can take fibrinogen below detection. A run with no marker says nothing.
            outside = low is not None and limits.detected == 1 and bool(levels)
        else:
            outside = level > limits.high or (low is not None and level < low)
        if outside:
            flagged.append(panel)
    return tuple(flagged)


def doubted_proteins(measurement: Measurement, panels: Sequence[str]) -> tuple[str, ...]:
    """The run's protein groups with a member that belongs to one of these contaminants."""
    tables = (table[panel].items() for panel in panels for table in (PANELS, _COMPANIONS))
    names = {name for table in tables for pair in table for name in pair}
    groups = measurement.proteins if names else ()
    return tuple(group for group in groups if not names.isdisjoint(re.split(r"[^\w]", group)))


def _levels(values: Floats, columns: dict[str, list[int]]) -> dict[str, float]:
    levels, total = {}, 0.0
    for panel, own in columns.items():
        if strongest := sorted(filter(None, map(values.item, own)))[-_STRONGEST:]:
            total = total or float(values.sum())
            levels[panel] = math.log10(sum(strongest) / total)
    return levels


def _markers(proteins: Sequence[str]) -> Ints:
    """Which marker each of the sorted ids begins with: alone, as an isoform or heading a group."""
    markers = np.full(len(proteins), -1)
    for marker, (name, _) in enumerate(_MARKERS):
        i = bisect_left(proteins, name)
        while i < len(proteins) and proteins[i].startswith(name):
            if not proteins[i][len(name) : len(name) + 1].isalnum():  # CA10 is not CA1
                markers[i] = marker
            i += 1
    return markers


def _columns(markers: Ints) -> dict[str, list[int]]:
    """By panel."""
    at = (markers >= 0).nonzero()[0]
    found = sorted(zip(markers[at].tolist(), at.tolist(), strict=True))
    columns: dict[str, list[int]] = {}
    for marker, i in [pair for pair in found if pair[0] < _FIRST_GENE] or found:
        columns.setdefault(_MARKERS[marker][1], []).append(i)
    return columns
