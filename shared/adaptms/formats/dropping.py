"""Which rows are not proteins of the specimen: decoys, contaminants and the like."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np

from adaptms.domain.types import Mask
from adaptms.formats.grids.grid import Labels
from adaptms.formats.layout import key

CONTAMINANT = "contaminant"
_DECOY = "(?:REV_|rev_|DECOY_|decoy_|Reverse_|XXX_|#DECOY#)"
_PREFIXES = {
    "decoy": re.compile(rf"^{_DECOY}(?!.*;(?!{_DECOY}))|^Decoys$"),  # every member of the group
    # On any member. Starting with a letter, not with what precedes it, is ten times as fast.
    CONTAMINANT: re.compile(
        r"[Cc](?<![^;|#].)(?:ON__|ontam_|ont_|ONT_|RAP[-_]|ONTAMINANT_|ONTAM#)"
    ),
    "total": re.compile(
        r"^(?:grand )?(?:totals?|sum|mean|average|median|stddev):?$", re.IGNORECASE
    ),
}
# One quick search through all ids at once, since most files have none of the above.
_HINTS = (
    "rev_", "reverse_", "decoy", "xxx_", "con_", "cont", "crap", "total",
    "sum\n", "sum:", "mean", "average", "median", "stddev",
)  # fmt: skip
_SET = {"+", "1", "1.0", "true", "yes", "x", "wahr"}
_NOT_MASTER = {"none", "proteindetails", "false"}
_NOT_MASTER |= {
    f"{start}masterprotein{end}" for start in ("", "is") for end in ("candidate", "rejected")
}

# The internal controls of Olink, by type or name, and SomaScan's reagents for no human protein.
_CONTROL_ASSAY = re.compile(
    r"(inc|amp|ext|det)[a-z]*(ctrl|control)\d*|hybridizationcontrol.*|nonbiotin|noncleavable"
    r"|spuriomer|nonhuman|deprecated"
)
_MARKS: dict[str, Callable[[str], object]] = {
    "not_master": _NOT_MASTER.__contains__,
    "control_assay": _CONTROL_ASSAY.fullmatch,
    "failed_qc": {"fail", "excluded"}.__contains__,
}
# cRAP lists the human proteins of a commercial standard, and saliva's amylase. In a body fluid they
# are the patient's own: haemoglobin, carbonic anhydrases, albumin, CRP, tau and so on.
_OWN = (
    "O00762 O76070 P00167 P00441 P00709 P00915 P00918 P01008 P01031 P01112 P01127 P01133 P01344 "
    "P01375 P01579 P02144 P02741 P02753 P02768 P02787 P02788 P04040 P04745 P05413 P06396 P06732 "
    "P07339 P08263 P08311 P08758 P09211 P0CG48 P0DUB6 P10145 P10599 P10636 P12081 P15559 P16083 "
    "P41159 P51965 P55957 P61626 P61769 P62937 P62979 P62988 P63165 P63279 P68871 P69905 P99999 "
    "Q06830 Q15843"
)
_TAG = r"(?:cRAP[-_]|CRAP[-_]|Cont_|contam_)"
_OWN_PROTEIN = re.compile(rf"(?:^|[;|]){_TAG}?(?:{_OWN.replace(' ', '|')})(?:$|[;|])")


def untagged(group: str) -> str:
    """`P68871` for `P68871;cRAP-P68871`, so that a search's contaminant option changes no id."""
    return ";".join(dict.fromkeys(re.sub(rf"(?<![^;|]){_TAG}", "", group).split(";")))


class Dropper:
    """Counts each reason, so a row with two is counted twice."""

    def __init__(self, contaminants: str | None) -> None:
        self.dropped: Counter[str] = Counter()
        self.contaminants: dict[str, None] = {}  # their ids in order, whether kept or dropped
        self.spared: dict[str, None] = {}  # marked as contaminants, but the specimen's own
        self._wish = contaminants

    def keep(self, ids: Labels, flags: list[tuple[str, Labels]], **more: Mask) -> Mask:
        """The rows to keep. `flags` are the engine's columns, each with the reason it gives."""
        reasons = {**more, "no_id": is_blank(ids)}

        def add(reason: str, column: Labels, marked: list[bool]) -> None:
            if any(marked):
                reasons[reason] = np.take(marked, column.codes) | reasons.get(reason, False)

        for reason, column in [("prefix", ids), *flags]:
            if reason in _MARKS:
                add(reason, column, [bool(_MARKS[reason](key(name))) for name in column.names])
            elif reason != "prefix":
                add(reason, column, [name.casefold() in _SET for name in column.names])
            elif any(map(("\n".join(column.names).lower() + "\n").__contains__, _HINTS)):
                for why, prefix in _PREFIXES.items():
                    add(why, column, [bool(prefix.search(name)) for name in column.names])
        if CONTAMINANT in reasons:
            marked = np.unique(ids.codes[reasons[CONTAMINANT]]).tolist()
            own = [code for code in marked if self._wish != "drop" and _is_own(ids.names[code])]
            reasons[CONTAMINANT] &= ~np.isin(ids.codes, own)
            self.spared.update(dict.fromkeys(ids.names[code] for code in own))
            self.contaminants.update(dict.fromkeys(ids.names[c] for c in marked if c not in own))
            if self._wish == "keep":
                del reasons[CONTAMINANT]
        self.dropped += {reason: int(np.count_nonzero(rows)) for reason, rows in reasons.items()}
        kept: Mask = ~np.logical_or.reduce(list(reasons.values()))
        return kept


def _is_own(group: str) -> bool:
    # MaxQuant's list is another, and its marks are left as its users know them.
    return "CON__" not in group and bool(_OWN_PROTEIN.search(group))


def is_blank(column: Labels) -> Mask:
    if "" not in column.names[:-1]:  # the usual case, and thrice as quick
        return np.equal(column.codes, len(column.names) - 1 if "" in column.names[-1:] else -1)
    return np.array([not name for name in column.names], dtype=bool).take(column.codes)
