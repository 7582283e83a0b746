"""A task's site calibrations, and which of them a run is scored with."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from adaptms.domain.events import SiteCalibrated
from adaptms.domain.standing import Origin

_Key = tuple[Origin, str | None]  # with the model that a version is for; None suits any


def key_of(origin: Origin) -> str:
    """As one text, which without an instrument is the site, as in format 1."""
    return "\t".join(origin).rstrip("\t")


@dataclass(slots=True, frozen=True)
class Calibrations:
    """The latest version for each origin and model, and for each span of runs between drifts."""

    _spans: Mapping[_Key, tuple[SiteCalibrated, ...]] = field(default_factory=dict)
    chosen: Mapping[Origin, SiteCalibrated] = field(default_factory=dict)  # by a person, last

    def for_run(self, origin: Origin, model_id: str, seq: float) -> SiteCalibrated | None:
        """For a run measured in entry `seq`. A drift leaves the runs before it as they were."""
        own, general = (
            next((v for v in reversed(self._spans.get((origin, key), ())) if v.since <= seq), None)
            for key in (model_id, None)
        )
        if own and general and not (own.calibration_id and own.since >= general.since):
            return general
        return own or general

    def latest(self, origin: Origin, model_id: str | None = None) -> SiteCalibrated | None:
        """For one model or, without one, the last that suits any: a drift, say."""
        return next(reversed(self._spans.get((origin, model_id), ())), None)

    def under(self, model_id: str | None) -> Iterator[SiteCalibrated]:
        """All that bear on one model's results."""
        return (v for (_, key), own in self._spans.items() if key in (model_id, None) for v in own)

    def __bool__(self) -> bool:
        return bool(self._spans)

    def after(self, made: SiteCalibrated) -> "Calibrations":
        """A version replaces those for the same runs: under its model or, without one, all."""
        origin, spans = made.origin, dict(self._spans)
        for key, own in self._spans.items():
            if key[0] == origin and made.model_id in (None, key[1]):
                spans[key] = tuple(version for version in own if version.since < made.since)
        spans[origin, made.model_id] = (*spans.get((origin, made.model_id), ()), made)
        return Calibrations(spans, {**self.chosen, origin: made} if made.by_hand else self.chosen)

    def without(self, sample_ids: Collection[str], seq: int) -> "Calibrations":
        """Those that were made from any of these samples have lapsed."""
        gone, lapsed = set(sample_ids), {"calibration_id": None, "seq": seq}
        spans = {
            key: tuple(
                v if gone.isdisjoint(v.samples) else v.model_copy(update=lapsed) for v in own
            )
            for key, own in self._spans.items()
        }
        return Calibrations(spans, self.chosen)
