"""What a reader wants to know of a model, without loading it."""

from adaptms.domain.standing import SiteStanding
from adaptms.domain.types import Value


class Feature(Value):
    protein: str
    gene: str
    stability: float  # the share of the reference's subsets that chose it


class RecipeSummary(Value):
    """How the feature list is chosen and the classifier fitted."""

    method: str
    selector: str
    classifier: str
    top: int  # proteins kept per subset
    c: float  # scikit-learn's inverse penalty
    weighting: int  # each protein is scaled by its effect size to this power
    refits: int = 1  # that are averaged; the three fields above are the first one's
    factors: int = 0  # nuisance factors, which some of them take out


class EstimateAccuracy(Value):
    """Of a numeric task's estimates against its labels. None where the data cannot give it."""

    spearman: float | None = None
    mean_error: float | None = None  # absolute, in the label's unit
    bias: float | None = None  # estimate less label
    coverage: float | None = None  # the share of intervals that hold the label
    width: float | None = None  # of the median interval


class Metrics(EstimateAccuracy):
    """Held out, with every class counting alike. None for a model that was not cross-fitted."""

    auc: float | None = None
    brier: float | None = None
    balanced_accuracy: float | None = None


class ModelSummary(Value):
    feature_list: str  # its hash
    features: tuple[Feature, ...]  # the most stable first
    recipe: RecipeSummary
    samples: int
    subjects: int
    per_class: dict[str, int]  # samples
    metrics: Metrics
    quantity: str
    columns: tuple[str, ...]  # of the metadata, which a what-if may match on
    notes: tuple[str, ...] = ()
    at_chance: bool = False  # out of fold; such a model makes no call
    sites: tuple[SiteStanding, ...] = ()  # those of the reference, the largest first

    @property
    def knows_sites(self) -> bool:
        """A model of format 1 does not, and calls a run from anywhere as if it were from home."""
        return bool(self.sites)
