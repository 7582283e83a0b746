"""When a sample gets no call, and why."""

from math import inf

from adaptms.domain.outcome import NoCall, ReasonCode
from adaptms.domain.sample import UNSPECIFIED, Sample
from adaptms.method.model import Model
from adaptms.method.pipeline import Pipeline
from adaptms.method.profile import MIN_TO_NORMALISE
from adaptms.method.runs import Measures

# Of what a typical reference run has. Honest runs from other sites and searches keep over 0.6.
_MIN_ANCHOR_SHARE = 0.3
_MIN_FEATURE_SHARE = 0.25
_MIN_FEATURES = 3
# Against the reference's narrow and wide runs. A logarithm taken twice shrinks spread over tenfold.
_SPREAD_LIMITS = (1 / 3, 2.0)
# A profile has a shape to compare if abundances differ (TMT ratios do not) and its runs follow it.
_SHAPED_SPREAD, _SHAPED_CORRELATION = 0.35, 0.8
_MIN_CORRELATION = 0.6  # of the typical one. Another site keeps 0.85, another biofluid under 0.5.
_MIN_PANEL_SPREAD = 1 / 8  # a targeted panel is refused for logarithms alone
_MAX_DISTANCE = 5.0  # another site or search reaches 3.5, another biofluid starts at 5.5
_MAX_RAW_SHIFT = 1.5  # log10, for a method that does not normalise; other sites reach 0.75.

_LOGARITHMS = "send linear values of the same quantity, not logarithms"
_RAW = (
    "these look like raw intensities, where the reference has TMT ratios: the plex has no "
    "reference channel yet. Mark it in the sheet's is_reference column, or give "
    "--reference-channels"
)


def wrong_kind(sample: Sample, model: Model) -> NoCall | None:
    """Why the sample is not for this model, whatever its values."""
    quantity = sample.measurement.quantity
    if UNSPECIFIED not in (quantity, model.quantity) and quantity != model.quantity:
        return NoCall(
            ReasonCode.OTHER_QUANTITY,
            f'the sample\'s quantity is "{quantity}" and the reference\'s "{model.quantity}"; '
            "export the same quantity",
        )
    excluded = model.task.excludes(sample.metadata)
    return NoCall(ReasonCode.NOT_APPLICABLE, excluded) if excluded else None


def check_quality(run: Measures, pipeline: Pipeline, quantity: str) -> NoCall | None:
    """Why a run's values cannot be scored, if they cannot. `quantity` is the reference's."""
    return (
        _too_shallow(run, pipeline)
        or _other_material(run, pipeline, quantity)
        or _too_far(run, pipeline)
    )


def _too_shallow(run: Measures, pipeline: Pipeline) -> NoCall | None:
    features, profile = len(pipeline.features), pipeline.profile
    measured = round((1 - run.missing) * features)
    needed = max(_MIN_FEATURE_SHARE * pipeline.usual_share * features, min(_MIN_FEATURES, features))
    if measured < needed:
        return NoCall(
            ReasonCode.TOO_FEW_PROTEINS,
            f"too few usable proteins: {measured} of the {features} in the feature list; "
            "a failed run, another biofluid or other protein ids",
        )
    if run.anchors <= _MIN_ANCHOR_SHARE * profile.share:
        return NoCall(
            ReasonCode.TOO_FEW_PROTEINS,
            f"too few usable proteins: {run.anchors:.0%} of those that the reference's runs "
            "nearly always have; a failed run, another biofluid or other protein ids",
        )
    return None


def _other_material(run: Measures, pipeline: Pipeline, quantity: str) -> NoCall | None:
    profile = pipeline.profile
    if run.anchors * len(profile.anchors) > MIN_TO_NORMALISE - 0.5:
        low, high = profile.low_spread, profile.high_spread
        least, most = (_MIN_PANEL_SPREAD, inf) if profile.targeted else _SPREAD_LIMITS
        raw = quantity == "tmt_ratio" and run.spread > _SPREAD_LIMITS[1] * high
        if raw or run.spread < least * low or run.spread > most * high:
            return NoCall(
                ReasonCode.OTHER_SCALE,
                f"another scale: the values spread over {run.spread:.2f} log10 and the "
                f"reference's over {low:.2f} to {high:.2f}; {_RAW if raw else _LOGARITHMS}",
            )
        shaped = low > _SHAPED_SPREAD and profile.correlation > _SHAPED_CORRELATION
        if (
            shaped
            and not profile.targeted
            and run.correlation < _MIN_CORRELATION * profile.correlation
        ):
            return NoCall(
                ReasonCode.OTHER_PROFILE,
                f"abundances do not follow the reference's (correlation "
                f"{run.correlation:.2f}, typically {profile.correlation:.2f}); "
                "another biofluid or a failed run",
            )
    return None


def _too_far(run: Measures, pipeline: Pipeline) -> NoCall | None:
    if run.distance > _MAX_DISTANCE and not pipeline.profile.targeted:
        return NoCall(
            ReasonCode.FAR_FROM_REFERENCE,
            f"far from the reference: {run.distance:.1f} times the typical distance, "
            f"where the limit is {_MAX_DISTANCE:g}; check the biofluid and the run, "
            "or calibrate the site",
        )
    if not pipeline.settings.normalises and abs(run.shift) > _MAX_RAW_SHIFT:
        return NoCall(
            ReasonCode.OTHER_SCALE,
            f"another scale: the values are {run.shift:+.1f} log10 from the reference's, "
            f'and method "{pipeline.task.method}" does not normalise; use "auto" or calibrate '
            "the site",
        )
    return None
