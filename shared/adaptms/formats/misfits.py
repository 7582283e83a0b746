"""Whether columns that no format vouches for are one quantity of different runs.

Where they may not be, the reader asks: a score or a group's mean would else become a patient.
"""

import re
from collections import Counter, defaultdict

import numpy as np

from adaptms.domain.errors import InputError
from adaptms.domain.types import Floats
from adaptms.formats.choices import leaving_out, quoted, wildcard
from adaptms.formats.runs import is_raw_file

_QUANTITIES = {
    "intensity", "intensities", "abundance", "abundances", "area", "quantity", "ibaq", "ribaq",
    "lfq", "maxlfq", "top3", "nsaf", "empai", "normalized", "normalised", "scaled", "imputed",
    "log2", "log10", "signal", "expression", "value",
}  # fmt: skip
_STATISTICS = {
    "mean", "avg", "average", "median", "stdev", "stddev", "variance", "ratio", "fold", "logfc",
    "log2fc", "pvalue", "qvalue", "zscore", "score", "peptides", "psms", "spectra", "count",
    "counts", "coverage", "pval", "anova", "difference", "sequences", "precursors", "probability",
}  # fmt: skip
# These say something only where they do not begin a name such as "CV_07".
_ALSO_NAMES = {
    "sd", "std", "sem", "cv", "fc", "sum", "total", "min", "max", "diff", "mass", "weight",
    "length", "number", "rank",
}  # fmt: skip
_VARIANTS = {"ms1", "ms2", "unique", "razor", "unshared", "corrected", "raw", "light", "heavy"}
_ROWS, _ANCHORS = 400, 50  # enough to compare columns by
_APART = 100  # times; loading differs far less
_SERIES = 4
_WIDEST_FOR_MEANS = 200
_ROUNDING = 2e-3  # what is left of an exact relation; replicates differ by ten times as much
_ANYWAY = 'If they are runs, give --select "*".'


def _words(title: str) -> frozenset[str]:
    """What a title says beyond whose column it is."""
    if is_raw_file(title):
        return frozenset()
    apart = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", title)
    words = set(re.findall(r"[a-z]+\d*", f"{title} {apart}".lower()))
    found = words & _QUANTITIES | words & _STATISTICS
    found |= words & _VARIANTS if found else set()
    return frozenset(found if title[-1:].isdigit() else found | words & _ALSO_NAMES)


def names_no_run(title: str) -> bool:
    """Whether a title only says what is measured, as "LFQ intensity" does."""
    return bool(title) and set(re.findall(r"[^\W_]+", title.lower())) <= _QUANTITIES


def ask_about_titles(titles: list[str], selected: bool) -> None:
    """Several quantities for each run, or statistics beside the runs."""
    groups: defaultdict[frozenset[str], list[str]] = defaultdict(list)
    for title in filter(None, titles):
        groups[_words(title)].append(title)
    kinds = [words for words in groups if words <= _QUANTITIES | _VARIANTS]
    # Likeliest first: several columns of a named quantity, then the most.
    kinds.sort(key=lambda words: (not (words and groups[words][1:]), -len(groups[words])))
    runs = [groups[words] for words in kinds or (groups if selected else ())]
    runs = [group for group in runs if len(group) > 1] or runs
    if groups and not runs:
        raise InputError(
            f"its columns look like statistics, not like runs: {quoted(titles)}. "
            f"Add the table that has a column for each run. {_ANYWAY}"
        )
    if len(groups) < 2:
        return
    answers = []
    for group in runs[:6]:
        rest = [other for other in groups.values() if other is not group]
        form = wildcard(group, (title for other in rest for title in other))
        ignored = " ".join(leaving_out(other, group) for other in rest)
        answer = f'--select "{form}"' if form else ignored
        answers.append(f"For {quoted(group, 3)}, add {answer}.")
    found = "; ".join(quoted(group, 2) for group in list(groups.values())[:8])
    raise InputError(
        f"its columns are not all one quantity of different runs: {found}. Which are the runs? "
        f'{" ".join(answers)} If all are, give --select "*".'
    )


def ask_about_values(titles: list[str], values: Floats, unlike: bool, settled: set[str]) -> None:
    """Means of other columns and, if `unlike`, columns that differ in kind from the runs."""
    if len(titles) < 2:
        return
    some = values[:: 1 + len(values) // _ROWS]
    some = np.where(np.isfinite(some) & (some != 0), some, np.nan)
    reasons = dict.fromkeys(_unlike(titles, some) if unlike else (), "unlike the others")
    rest = [i for i in range(len(titles)) if i not in reasons]
    if len(rest) <= _WIDEST_FOR_MEANS:
        means = _means(values[:: 1 + len(values) // (20 * _ROWS), rest]) | _medians(some[:, rest])
        reasons |= {rest[i]: "made of other columns, as means are" for i in means}
    odd = {titles[i]: why for i, why in sorted(reasons.items()) if titles[i] not in settled}
    if odd:
        kept = [title for title in titles if title not in odd]
        found = "; ".join(
            f"{why}: {quoted(title for title in odd if odd[title] == why)}"
            for why in dict.fromkeys(odd.values())
        )
        raise InputError(
            f"not every column of numbers looks like a run. These do: {quoted(kept, 4)}. These are "
            f"{found}. To leave them out, add {leaving_out(list(odd), kept)}. {_ANYWAY}"
        )


def _unlike(titles: list[str], values: Floats) -> list[int]:
    """Columns of another size than the runs, or that do not rise and fall with them."""
    shapes = ["raw" if is_raw_file(title) else re.sub(r"\d+", "#", title) for title in titles]
    if len(set(shapes)) == 1 or len(values) < 3:
        return []
    seen = np.isfinite(values)
    count = seen.sum(axis=0)
    size = np.sort(np.abs(values), axis=0)[np.maximum(count - 1, 0) // 2, np.arange(len(titles))]
    anchors = np.flatnonzero(count >= 3)
    anchors = anchors[:: 1 + len(anchors) // _ANCHORS]
    if not len(anchors):
        return []
    ranks = np.argsort(np.argsort(values, axis=0, kind="stable"), axis=0)
    varies = np.fmax.reduce(values) > np.fmin.reduce(values)
    z = np.where(seen & varies, (ranks - (count - 1) / 2) / np.maximum(count, 1) * 12**0.5, 0)
    shared = seen.T.astype(float) @ seen[:, anchors]
    agreement = z.T @ z[:, anchors] / np.maximum(shared, 1)  # (columns, anchors)
    near = np.where(
        size[anchors] > 64,  # no logarithm is larger
        np.abs(np.log(size)[:, None] - np.log(size[anchors])) < np.log(_APART),
        np.abs(size[:, None] - size[anchors]) < np.log2(_APART),
    )
    allies = near & (agreement > 0.5)
    # Counts and scores agree with each other too, but are small or whole.
    whole = (values == np.round(values)).sum(axis=0) == count
    likely = np.select([size > 1000, ~whole & (size > 10) & (size < 40)], [1, 0.6], 0.3)
    support = (allies.sum(axis=0) + near.sum(axis=0) / 4) * likely[anchors]
    best = np.lexsort((size[anchors], support))[-1]
    fits = near[:, best].copy()
    siblings = Counter(shapes)
    alone = np.array([siblings[shape] == 1 for shape in shapes])
    if allies[:, best].sum() >= 2 and np.median(agreement[allies[:, best], best]) > 0.6:
        fits &= ~(alone & (shared[:, best] >= 30) & (agreement[:, best] < 0.3))
    # A run that failed is still named like the runs, and is for the quality checks to judge.
    named = {"raw", *(shape for shape, fit in zip(shapes, fits, strict=True) if fit)}
    patterned = 2 * alone.sum() < len(titles)
    odd = [i for i, shape in enumerate(shapes) if shape not in named and (count[i] or patterned)]
    if len(odd) % max(1, fits.sum()) == 0:  # one more number for each run
        return odd
    # Many columns, or a series of them, are the runs of another instrument.
    return [i for i in odd if siblings[shapes[i]] < _SERIES] if len(odd) <= _ANCHORS else []


def _medians(values: Floats) -> set[int]:
    """Columns that always equal another, but not always the same one."""
    count = np.isfinite(values).sum(axis=0)
    found = set()
    ties = [(values == column[:, None]) for column in values.T]
    tied = np.array([(same.sum(axis=1) > 1).sum() for same in ties]) / np.maximum(count, 1)
    for i in np.flatnonzero((tied > 0.95) & (count >= 30)) if np.median(tied) < 0.6 else ():
        if np.sort(ties[i].sum(axis=0))[-2] < 0.6 * count[i]:
            found.add(int(i))
    return found


def _means(values: Floats) -> set[int]:
    """Columns that are the mean or the sum of several others, of the values or their logarithms."""
    width = values.shape[1]
    whole = values[(np.isfinite(values) & (values != 0)).all(axis=1)][: 4 * _ROWS]
    if width < 3 or len(whole) < width + 10:
        return set()
    forms = [whole / np.abs(whole).max(axis=1, keepdims=True)]
    if np.abs(whole).max() < 64:
        forms = [whole, 2 ** (whole - whole.max(axis=1, keepdims=True))]
    elif whole.min() > 0:
        forms.append(np.log2(whole))
    found = set()
    for form in forms:
        left = np.abs(np.diag(np.linalg.qr(form, mode="r"))) / len(form) ** 0.5
        tied = left < _ROUNDING * (1 if form.max() <= 1 else 3)
        if not tied.any() or 2 * tied.sum() > width:  # so many ties are made-up numbers
            continue
        free = np.flatnonzero(~tied)
        weights = np.linalg.lstsq(form[:, free], form[:, tied])[0]
        for column, own in zip(np.flatnonzero(tied), weights.T, strict=True):
            members = np.append(free, column)
            relation = np.append(own, -1)
            used = np.abs(relation) > 2e-3 * np.abs(relation).max()
            # The one column on its side of the equation is made of equal parts of the others.
            made, parts = sorted((used & (relation * sign > 0) for sign in (1, -1)), key=np.sum)
            if made.sum() == 1 and parts.sum() >= 2:
                mean, shares = int(members[made][0]), np.abs(relation[parts])
                # One that stands among its parts is the middle of a dilution series.
                among = members[parts].min() < mean < members[parts].max()
                if shares.max() < 1.1 * shares.min() and not among:
                    found.add(mean)
    return found
