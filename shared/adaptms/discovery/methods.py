"""The methods paragraph, from what a study really did."""

from collections import Counter

from adaptms.discovery.cleaning import MOST_SCATTER, OutlierClipper
from adaptms.discovery.dataset import Dataset
from adaptms.discovery.folds import Fold
from adaptms.discovery.mice import MiceImputer
from adaptms.discovery.runner import software
from adaptms.discovery.search import INNER_FOLDS
from adaptms.discovery.settings import Settings, Variant
from adaptms.formats.tmt import TMT_RATIO

_SEARCHES = {
    "bayesian": "Bayesian search (tree-structured Parzen estimator)",
    "grid": "grid search",
    "random": "random search",
}
_AGGREGATES = {
    "union": "the union of the four lists was used",
    "intersection": "the features on all four lists were used (failing any, the best ranked)",
    "rank": "as many features of best mean rank were used",
}


def methods_paragraph(data: Dataset, variant: Variant, last: Fold, settings: Settings) -> str:
    sizes = Counter(data.groups)
    counts = ", ".join(f"{sizes[name]} {name}" for name in settings.classes)
    others = ", ".join(f"{n} {g}" for g, n in sorted(sizes.items()) if g not in settings.classes)
    mice, limit = MiceImputer(), f"Features missing in over {settings.max_missing:.0%} were dropped"
    missing = {
        "drop": "Features with any missing value were dropped; a gap in a held-out sample took "
        "the training median.",
        "minimum": f"{limit}, and other gaps took the feature's minimum.",
        "mice": f"{limit}, and other gaps were imputed by chained equations (Bayesian ridge "
        f"regression on {mice.neighbours} correlated features; {mice.draws} chains of "
        f"{mice.iterations} iterations, averaged).",
    }
    share = "every fold" if settings.min_share == 1 else f"{settings.min_share:.0%} of the folds"
    sentences = [
        f"We analysed {len(data.truth)} samples ({counts}) of {len(set(data.subjects))} subjects.",
        data.reference.quantity == TMT_RATIO
        and "Reporter intensities were divided by their plex's reference channel.",
        "Zero and infinite values were treated as missing, and values were log10-transformed.",
        settings.outliers
        and f"Samples with under half the median number of features, or over {MOST_SCATTER:g} "
        f"times the median scatter, were excluded regardless of class (n = {len(data.outliers)}).",
        data.constant and f"Constant features were excluded (n = {len(data.constant)}).",
        settings.shuffle_labels and "As a control, labels were shuffled for each repeat.",
        f"Accuracy was estimated by {last.number}-fold cross-validation grouped by "
        f"{settings.group_by}, run {'once' if last.repeat == 1 else f'{last.repeat} times'}, and "
        "each following step was fitted on the training fold alone.",
        settings.normalise and "Samples were median-normalised against the training profile.",
        settings.outliers
        and f"Values were clipped at {OutlierClipper().limit:g} robust standard deviations beyond "
        "the 5th and 95th centiles.",
        missing[variant.missing],
        variant.combat
        and f"Effects of the {data.batch_column} ({len(set(data.batches))} levels) were removed by "
        "parametric ComBat without covariates; a level absent from training was estimated from "
        "its own unlabelled samples.",
        "Lasso, logistic regression, random forest and XGBoost each eliminated features "
        f"recursively down to {settings.keep}, and {_AGGREGATES[settings.aggregate]}.",
        variant.smote and "Classes were balanced by SMOTE.",
        "Logistic regression, random forest and XGBoost were tuned by "
        f"{_SEARCHES[settings.search]} of up to {settings.trials} trials on {INNER_FOLDS} inner "
        "folds, for the class-balanced Brier score, and joined by soft and hard voting.",
        "We report means over folds, with 95% intervals by Nadeau and Bengio's corrected variance, "
        "widened where need be to Wilson's interval for the number of subjects.",
        f"Candidates are the features selected in {share}.",
        f"Groups{f', also those left out of training ({others}),' if others else ''} were compared "
        "on measured, uncorrected values, one per subject and group, by Kruskal-Wallis tests "
        "(Benjamini-Hochberg over all features) and Dunn tests (Holm within a feature).",
        f"Software: {', '.join(f'{k} {v}' for k, v in software().items())}; seed {settings.seed}.",
    ]
    return " ".join(sentence for sentence in sentences if isinstance(sentence, str))
