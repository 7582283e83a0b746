"""The workflow within one fold. Every step learns from the training samples alone."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from adaptms.discovery.cleaning import MedianNormaliser, OutlierClipper
from adaptms.discovery.combat import ComBat
from adaptms.discovery.dataset import Dataset
from adaptms.discovery.folds import Fold
from adaptms.discovery.learners import LEARNERS
from adaptms.discovery.mice import MiceImputer
from adaptms.discovery.missing import DropIncomplete, MinimumImputer
from adaptms.discovery.search import Parameters, TunedClassifier
from adaptms.discovery.selection import EnsembleSelector
from adaptms.discovery.settings import Missing, Settings, Variant
from adaptms.domain.types import Value


class FoldResult(Value):
    """Features are columns of the dataset."""

    probabilities: dict[str, list[list[float]]]  # learner -> (held-out samples, classes)
    parameters: dict[str, Parameters]  # by learner
    selected: list[int]
    selectors: dict[str, list[int]]  # what each chose alone


def cleaning(settings: Settings, missing: Missing, seed: int) -> Any:
    """The pipeline from log values with gaps to a full matrix."""
    imputers = {
        "drop": DropIncomplete(),
        "minimum": MinimumImputer(settings.max_missing),
        "mice": MiceImputer(settings.max_missing, random_state=seed),
    }
    return Pipeline(
        [
            ("normalise", MedianNormaliser() if settings.normalise else "passthrough"),
            ("clip", OutlierClipper() if settings.outliers else "passthrough"),
            ("impute", imputers[missing]),
        ]
    )


def run_fold(
    data: Dataset, fold: Fold, settings: Settings, variants: Sequence[Variant]
) -> Iterator[tuple[Variant, FoldResult]]:
    """Train on one fold and predict the rest. Variants share their common steps."""
    truth, subjects = fold.truth[fold.train], data.subjects[fold.train]
    for missing, same_cleaning in groupby(sorted(variants), lambda variant: variant.missing):
        cleaner = cleaning(settings, missing, fold.seed)
        cleaned = cleaner.fit_transform(data.values[fold.train])
        held_out = cleaner.transform(data.values[fold.test])
        columns = np.flatnonzero(cleaner["impute"].support_)

        for combat, same_features in groupby(same_cleaning, lambda variant: variant.combat):
            train, test = cleaned, held_out
            if combat:
                corrector = ComBat()
                train = corrector.fit_transform(train, batch=data.batches[fold.train])
                test = corrector.transform(test, batch=data.batches[fold.test])
            selector = EnsembleSelector(settings.keep, settings.aggregate, random_state=fold.seed)
            train, test = selector.fit_transform(train, truth), selector.transform(test)

            for variant in same_features:
                models = {
                    name: TunedClassifier(
                        name, settings.search, settings.trials, variant.smote, fold.seed
                    ).fit(train, truth, groups=subjects)
                    for name in LEARNERS
                }
                result = FoldResult(
                    probabilities={n: m.predict_proba(test).tolist() for n, m in models.items()},
                    parameters={name: model.best_params_ for name, model in models.items()},
                    selected=columns[selector.support_].tolist(),
                    selectors={
                        n: columns[r < settings.keep].tolist() for n, r in selector.ranks_.items()
                    },
                )
                yield variant, result
