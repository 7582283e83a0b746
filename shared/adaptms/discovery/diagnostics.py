"""How strong the batch effect is, before and after ComBat."""

from statistics import fmean

import numpy as np
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from adaptms.discovery.combat import ComBat
from adaptms.discovery.dataset import Dataset
from adaptms.discovery.folds import splits
from adaptms.discovery.learners import make_learner
from adaptms.discovery.settings import Missing, Settings
from adaptms.discovery.summary import BatchPrediction
from adaptms.discovery.workflow import cleaning
from adaptms.domain.folds import assign_folds
from adaptms.domain.types import Floats

_LEAST_COMPLETE = 10


def embeddings(data: Dataset, settings: Settings) -> dict[str, dict[str, Floats]]:
    """`PCA` and `t-SNE` -> `before` and `after` ComBat -> (samples, 2). For pictures only."""
    stages = {"before": cleaning(settings, _missing(data, settings), 0).fit_transform(data.values)}
    if data.batch_column:
        stages["after"] = ComBat().fit_transform(stages["before"], batch=data.batches)
    found: dict[str, dict[str, Floats]] = {"PCA": {}, "t-SNE": {}}
    for stage, values in stages.items():
        pca = PCA(min(50, *values.shape), random_state=settings.seed)
        components = pca.fit_transform(StandardScaler().fit_transform(values))
        perplexity = min(30, max(len(values) // 6, 2))
        tsne = TSNE(perplexity=perplexity, max_iter=500, random_state=settings.seed)
        found["PCA"][stage], found["t-SNE"][stage] = (
            components[:, :2],
            tsne.fit_transform(components),
        )
    return found


def batch_prediction(data: Dataset, settings: Settings) -> BatchPrediction:
    """ComBat is fitted within each fold, as in the study. On small batches it removes a little
    too much from the samples that it was fitted on, so `after` can fall below chance.
    """
    batch = np.unique(data.batches, return_inverse=True)[1]
    shape = len(batch), batch.max() + 1
    votes = {"before": np.zeros(shape), "after": np.zeros(shape)}
    cleaner = cleaning(settings, _missing(data, settings), 0)
    learnt = np.zeros(len(batch), dtype=bool)  # whether the sample's batch was among the answers
    for train, test in splits(assign_folds(data.reference.subjects, batch, seed=settings.seed)):
        if len(known := np.unique(batch[train])) < 2:
            continue
        learnt[test] = np.isin(batch[test], known)
        before = cleaner.fit_transform(data.values[train]), cleaner.transform(data.values[test])
        combat = ComBat().fit(before[0], batch=batch[train])
        after = combat.transform(before[0], batch[train]), combat.transform(before[1], batch[test])
        for stage, (training, held_out) in {"before": before, "after": after}.items():
            for name in ("logistic_regression", "random_forest"):
                model = make_pipeline(StandardScaler(), make_learner(name, settings.seed))
                model.fit(training, batch[train])
                votes[stage][np.ix_(test, known)] += model.predict_proba(held_out)
    if not learnt.any():
        return BatchPrediction()
    recalls = {
        stage: fmean((table[batch == k].argmax(1) == k).mean() for k in set(batch[learnt]))
        for stage, table in votes.items()
    }
    return BatchPrediction(chance=1 / shape[1], **recalls)


def _missing(data: Dataset, settings: Settings) -> Missing:
    # Complete features where there are enough: filled gaps would give a plex away by themselves.
    complete = (~np.isnan(data.values)).all(axis=0).sum()
    return "drop" if settings.missing == "drop" or complete >= _LEAST_COMPLETE else "minimum"
