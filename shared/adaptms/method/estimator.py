"""The method as a scikit-learn estimator."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from adaptms.domain.errors import InputError
from adaptms.domain.names import fold
from adaptms.domain.outcome import Outcome
from adaptms.domain.reference import Reference
from adaptms.domain.sample import Measurement, Sample
from adaptms.domain.task import Task
from adaptms.domain.types import Floats, Metadata, Truth
from adaptms.method.proteins import merge_groups
from adaptms.method.scoring import score, score_matrix
from adaptms.method.training_runs import TrainingRuns

_LARGEST_LOG = 200  # no logarithm of an intensity comes near it, and raw intensities exceed it

Scale = Literal["auto", "linear", "log10", "log2"]


class AdaptiveEstimator(BaseEstimator):  # type: ignore[misc]
    """What the classifier and the regressor share."""

    scale: Scale
    calipers: Mapping[str, float] | None

    def _fit(
        self, task: Task, values: Floats, labels: Truth, groups: Any, metadata: pd.DataFrame | None
    ) -> Self:
        check_consistent_length(values, groups, metadata)
        self.scale_ = self._find_scale(values)
        proteins = self._proteins()
        order = np.argsort(proteins)
        ids = [f"row {i}" for i in range(len(values))]
        reference = Reference(
            sample_ids=ids,
            subjects=ids if groups is None else [f"subject {group}" for group in groups],
            metadata=_as_text(metadata, len(values)),
            proteins=[proteins[i] for i in order],
            genes=[""] * len(proteins),
            values=self._log10(values)[:, order].astype(np.float32),
        )
        self._runs = TrainingRuns(task, merge_groups(reference), labels)
        self.model_ = self._runs.fit(cross_fit=False)
        # Looking the names up takes longer than scoring one run, and they are mostly the same.
        layout = self.model_.catalogue.plan(proteins, self.model_.proteins_read)
        self._fitted_layout = pd.Index(proteins), tuple(proteins), layout
        self.feature_list_ = [feature.protein for feature in self.model_.summary().features]
        return self

    def outcomes(self, X: Any, metadata: pd.DataFrame | None = None) -> list[Outcome]:
        """Status, reason, contributions, quality and provenance of each row, as a new subject."""
        (values, known), proteins = self._read(X, metadata), self._names(X)
        logs = self._log10(values)
        twins = self._runs.twins_of(proteins, logs)
        samples = [
            Sample("new", "new", Measurement.of(proteins, row), own, twins.get(i, ()))
            for i, (row, own) in enumerate(zip(10**logs, known, strict=True))
        ]
        others = iter(score([s for s in samples if not s.relatives], self.model_))
        theirs = iter(self._runs.score([s for s in samples if s.relatives]))
        return [next(theirs if sample.relatives else others) for sample in samples]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _is_named(self, X: Any) -> bool:
        return isinstance(X, pd.DataFrame) and hasattr(self, "feature_names_in_")

    def _names(self, X: Any) -> list[str]:
        if not self._is_named(X):
            return self._proteins()
        if not X.columns.is_unique:
            raise InputError("X names a protein twice; keep one column for each")
        return list(map(str, X.columns.tolist()))

    def _read(self, X: Any, metadata: pd.DataFrame | None) -> tuple[Floats, list[Metadata]]:
        if not hasattr(self, "model_"):  # the full check takes a twentieth of one run's time
            check_is_fitted(self)
        if self._is_named(X):
            values = X.to_numpy(dtype=np.float64, na_value=np.nan)
        else:
            values = validate_data(
                self, X, dtype=np.float64, ensure_all_finite="allow-nan", reset=False
            )
        if metadata is not None:
            check_consistent_length(values, metadata)
        return values, _as_text(metadata, len(values))

    def _answers(self, X: Any, metadata: pd.DataFrame | None) -> Floats:
        """Each row's `Outcome.answer`; NaN for a refused one."""
        values, known = self._read(X, metadata)
        model, (columns, names, layout) = self.model_, self._fitted_layout
        if self._is_named(X) and not X.columns.equals(columns):
            names = tuple(self._names(X))
            layout = model.catalogue.plan(names, model.proteins_read)
        logs = self._log10(values)
        laid_out = model.catalogue.lay_out_matrix(layout, logs[:, layout.sources])
        found = score_matrix(laid_out, known, model)
        for row, twins in self._runs.twins_of(names, logs).items():
            run = Measurement.of(names, 10 ** logs[row])
            [outcome] = self._runs.score([Sample("new", "new", run, known[row], twins)])
            found[row] = outcome.answer or np.nan
        return found

    def _settings(self) -> dict[str, Any]:
        """The parameters that are a task's fields."""
        settings: dict[str, Any] = self.get_params() | {"calipers": self.calipers or {}}
        del settings["scale"]
        return settings

    def _proteins(self) -> list[str]:
        unnamed = [f"x{i:06d}" for i in range(self.n_features_in_)]
        return list(getattr(self, "feature_names_in_", unnamed))

    def _find_scale(self, values: Floats) -> str:
        if self.scale not in ("auto", "linear", "log10", "log2"):
            raise InputError(f'scale is "{self.scale}"; choose auto, linear, log10 or log2')
        if self.scale != "auto":
            return self.scale
        return "linear" if (values > _LARGEST_LOG).any() and not (values < 0).any() else "log10"

    def _log10(self, values: Floats) -> Floats:
        if self.scale_ == "linear":
            values = np.log10(np.where(values > 0, values, np.nan))
        elif self.scale_ == "log2":
            values = values * np.log10(2)
        # The logarithm of a zero is a gap too. The cap keeps a linear value finite.
        logs = values.clip(-300, 300)
        logs[np.isinf(values)] = np.nan
        return logs


class AdaptiveClassifier(ClassifierMixin, AdaptiveEstimator):  # type: ignore[misc]
    """Refits for each sample on the proteins that it has, by the code that the workers run.

    `X` is (samples, proteins) with NaN for what was not measured. A DataFrame's columns are
    protein groups, and those at prediction need not be those at fitting. `scale` says what the
    values are; "auto" takes them as linear if none is negative and some exceed 200, and otherwise
    as log10. The other parameters are the `Task` fields of the same names.

    A row that the service would refuse gets the priors from `predict_proba` and no class from
    `predict`; `outcomes` gives the reason. Runs of one specimen count once, and a twin of a
    training row is scored without it, so that cross-validation needs no `groups` for them.
    """

    def __init__(
        self,
        method: Literal["auto", "paper"] = "auto",
        *,
        top: int | None = None,
        selector: Literal["ttest", "anova", "forest"] = "ttest",
        classifier: str = "linear",
        panel: Sequence[str] = (),
        covariates: Sequence[str] = (),
        match: Sequence[str] = (),
        exact: Sequence[str] = (),
        calipers: Mapping[str, float] | None = None,
        cohort_size: int | None = None,
        cohort_floor: int | None = None,
        reselect: bool = False,
        prevalence: Mapping[Any, float] | None = None,
        alpha: float = 0.1,
        scale: Scale = "auto",
    ) -> None:
        self.method = method
        self.top = top
        self.selector = selector
        self.classifier = classifier
        self.panel = panel
        self.covariates = covariates
        self.match = match
        self.exact = exact
        self.calipers = calipers
        self.cohort_size = cohort_size
        self.cohort_floor = cohort_floor
        self.reselect = reselect
        self.prevalence = prevalence
        self.alpha = alpha
        self.scale = scale

    def fit(self, X: Any, y: Any, groups: Any = None, metadata: pd.DataFrame | None = None) -> Self:
        """`groups` names each row's subject; `metadata` has covariates, `site` and `instrument`."""
        values, y = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan")
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y has one class; a task needs two or more")
        settings = self._settings()
        if self.prevalence:
            settings["prevalence"] = {str(name): share for name, share in self.prevalence.items()}
        task = Task(name="estimator", label="y", classes=tuple(map(str, self.classes_)), **settings)
        return self._fit(task, values, labels, groups, metadata)

    def predict_proba(self, X: Any, metadata: pd.DataFrame | None = None) -> Floats:
        """(samples, classes), in the order of `classes_`."""
        found = self._answers(X, metadata)
        return np.where(np.isnan(found), self.model_.priors, found)

    def predict(self, X: Any, metadata: pd.DataFrame | None = None) -> Any:
        """The likeliest class. A refused row gets a warning, and a label that is no class.

        That is -1 among numbers, as for scikit-learn's outliers, and "no_call" among texts.
        """
        found = self._answers(X, metadata)
        refused = np.isnan(found[:, 0])
        if not refused.any():
            return self.classes_[found.argmax(axis=1)]
        classes = self.classes_.tolist()
        label: Any = "no_call" if isinstance(classes[0], str) else -1
        while label in classes:
            label += "_" if isinstance(label, str) else -1
        warnings.warn(
            f"{refused.sum()} of {len(found)} rows cannot be scored and are labelled {label!r}; "
            "`outcomes` gives the reasons",
            stacklevel=2,
        )
        return np.array([*classes, label])[np.where(refused, -1, found.argmax(axis=1))]


def _as_text(metadata: pd.DataFrame | None, rows: int) -> list[Metadata]:
    if metadata is None:
        return [{}] * rows
    return [
        {fold(str(column)): str(value) for column, value in row.items() if pd.notna(value)}
        for row in metadata.to_dict("records")
    ]
