"""Which runs a study learns from: as in the hub, patients' runs that have not failed."""

from collections.abc import Sequence

from adaptms.domain.reference import Reference
from adaptms.domain.rules.failed_runs import failed_among
from adaptms.domain.run_types import run_type
from adaptms.domain.sample import Sample
from adaptms.domain.standing import origin_of
from adaptms.monitoring.screening import unlike_peers


def controls(samples: Sequence[Sample]) -> list[Sample]:
    return [sample for sample in samples if run_type(sample.id, sample.metadata) != "patient"]


def patients(samples: Sequence[Sample]) -> list[Sample]:
    return [sample for sample in samples if run_type(sample.id, sample.metadata) == "patient"]


def failed_runs(samples: Sequence[Sample]) -> dict[str, str]:
    """Sample id -> why. No label is looked at."""
    origins = [origin_of(sample.metadata) for sample in samples]
    shallow = failed_among([sample.measurement.depth for sample in samples], origins)
    failed = unlike_peers(Reference.of(samples).values, origins) | shallow
    return {samples[row].id: reason for row, reason in sorted(failed.items())}
