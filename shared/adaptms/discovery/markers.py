"""The features: how often each was selected, and how it differs between all groups."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from adaptms.discovery.cleaning import MedianNormaliser, medians
from adaptms.discovery.dataset import Dataset
from adaptms.discovery.rank_tests import benjamini_hochberg, holm, rank_tests
from adaptms.discovery.selection import SELECTORS, stability
from adaptms.discovery.settings import Settings
from adaptms.discovery.summary import Dunn, EstablishedMarker, Level, Marker
from adaptms.discovery.workflow import FoldResult
from adaptms.domain.names import fold
from adaptms.domain.types import Floats, Mask

RUNNERS_UP = 10  # the most often selected features that fall short of being candidates


class Markers:
    """Tests use measured values only, neither imputed nor corrected, and one per subject."""

    def __init__(self, data: Dataset, results: Sequence[FoldResult], settings: Settings) -> None:
        ids = data.compared.proteins
        self._column = {feature: column for column, feature in enumerate(ids)}
        self._names = list(dict.fromkeys([*settings.classes, *sorted(data.groups)]))
        values: Floats = data.compared.values.astype(np.float64)
        if settings.normalise:
            values = MedianNormaliser().fit(data.values).transform(values)
        keys = [
            np.array([self._names.index(g) for g in data.groups]),
            np.array(data.compared.subjects),
        ]
        means = pd.DataFrame(values).groupby(keys).mean()
        self._values, self._groups = means.to_numpy(), means.index.get_level_values(0).to_numpy()
        self._tests = tests = rank_tests(self._values, self._groups)

        def table(lists: Sequence[Sequence[int]]) -> Mask:
            return np.array([np.isin(np.arange(len(ids)), columns) for columns in lists])

        chosen = table([result.selected for result in results])
        own = {name: table([result.selectors[name] for result in results]) for name in SELECTORS}
        control, case = (
            medians(self._values[self._groups == k]) for k in (0, len(settings.classes) - 1)
        )
        # A row per feature, the most often selected first.
        self.features = pd.DataFrame(
            {"feature": ids, "gene": data.compared.genes, "share": chosen.mean(axis=0)}
            | {f"share_{name}": picks.mean(axis=0) for name, picks in own.items()}
            | {"log2_fold_change": (case - control) / np.log10(2)}
            # Candidates were picked from all features, so they are adjusted for all features.
            | {"kruskal_h": tests.statistic, "p": tests.p, "q": benjamini_hochberg(tests.p)},
            index=ids,
        ).sort_values(["share", "p"], ascending=[False, True], kind="stable")

        share = self.features["share"]
        enough = share >= settings.min_share - 1e-9
        self.candidates = [*map(self.describe, share.index[enough])]
        self.runners_up = [*map(self.describe, share.index[~enough & (share > 0)][:RUNNERS_UP])]

        matches = {name: _matching(name, ids, data.compared.genes) for name in settings.markers}
        self.not_measured = [name for name, columns in matches.items() if not columns]
        named = [(name, column) for name, columns in matches.items() for column in columns]
        adjusted = benjamini_hochberg(tests.p[[column for _, column in named]])
        self.established = [
            EstablishedMarker(**dict(self.describe(ids[column])), marker=name, q_established=q)
            for (name, column), q in zip(named, adjusted, strict=True)
        ]

        # Stability is judged among the features that a fold could have chosen.
        limit = 0 if settings.missing == "drop" else settings.max_missing
        picks = {"ensemble": chosen, **own}
        eligible = (np.isnan(data.values).mean(axis=0) <= limit) | np.any([*picks.values()], (0, 1))
        self.stability = {name: stability(one[:, eligible]) for name, one in picks.items()}

    def levels(self, feature: str) -> dict[str, Floats]:
        """Group -> a value per subject who has one."""
        values = self._values[:, self._column[feature]]
        seen = ~np.isnan(values)
        return {name: values[seen & (self._groups == k)] for k, name in enumerate(self._names)}

    def describe(self, feature: str) -> Marker:
        p = self._tests.dunn[:, self._column[feature]]
        levels = {name: pd.Series(values) for name, values in self.levels(feature).items()}
        return Marker(
            **dict(self.features.loc[feature]),
            groups={name: Level(n=len(x), mean=x.mean(), sd=x.std()) for name, x in levels.items()},
            dunn=[
                Dunn(first=self._names[i], second=self._names[j], p=raw, p_holm=adjusted)
                for (i, j), raw, adjusted in zip(self._tests.pairs, p, holm(p), strict=True)
            ],
        )


def _matching(marker: str, ids: Sequence[str], genes: Sequence[str]) -> list[int]:
    """The features of that id or gene, whole or as one member of a group such as "P1;P2"."""
    wanted = fold(marker)
    return [
        column
        for column, (feature, gene) in enumerate(zip(ids, genes, strict=True))
        if wanted in (fold(feature), *re.split(r"[;|\s]+", fold(f"{feature};{gene}")))
    ]
