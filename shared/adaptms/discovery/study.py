"""A whole discovery study, from samples to its folder of results."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

import adaptms
from adaptms.discovery.analysis import analyse, compare_strata
from adaptms.discovery.confounding import check_confounding
from adaptms.discovery.dataset import build_dataset, split_strata
from adaptms.discovery.folds import plan_folds
from adaptms.discovery.output import claim_folder, stratum_folder, write_results
from adaptms.discovery.runner import digest, run_folds, software
from adaptms.discovery.settings import Settings
from adaptms.discovery.summary import Heading, Inputs, StratifiedSummary, Summary
from adaptms.domain.errors import InputError
from adaptms.domain.expressions import Where
from adaptms.domain.sample import Sample
from adaptms.domain.types import Json


def discover(
    samples: Sequence[Sample],
    settings: Settings,
    out: Path,
    *,
    genes: Mapping[str, str] | None = None,
    where: Where | None = None,
    jobs: int | None = None,
    progress: Callable[[str, int, int], None] = lambda stratum, done, total: None,
) -> Summary | StratifiedSummary:
    """Run or resume a study, write its report and tables to `out`, and return its summary.

    `where` records how the samples were sliced. `jobs` is all cores unless set, and does not
    change the result. Every stratum is checked before any is analysed.
    """
    samples = sorted(samples, key=lambda sample: sample.id)  # the files' order must not count
    strata, plans = split_strata(samples, settings), {}
    for name, members in strata.items():
        with _naming(name, settings):
            data = build_dataset(members, genes or {}, settings)
            plans[name] = data, check_confounding(data, settings), plan_folds(data, settings)
    cache_folder = claim_folder(out)

    inputs = Inputs(
        samples=len(samples),
        measurements_sha256=digest([s.measurement.hash for s in samples]),
        metadata_sha256=digest([(s.id, s.subject, dict(s.metadata)) for s in samples]),
    )
    heading = partial(
        Heading, notice=adaptms.NOTICE, settings=settings, inputs=inputs, software=software()
    )
    analyses, where = {}, dict(where or {})
    with threadpool_limits(1):
        for number, (name, (data, warnings, folds)) in enumerate(plans.items(), 1):
            with _naming(name, settings):
                shown = partial(progress, name)
                results = run_folds(data, folds, settings, cache_folder, jobs, shown)
            own = heading(where=where | {settings.strata: name} if settings.strata else where)
            folder = name and stratum_folder(number, name)
            analyses[name] = analyse(own, folder, data, warnings, folds, results)
        unplaced = len(samples) - sum(map(len, strata.values()))
        summary = (
            compare_strata(heading(where=where), analyses, unplaced)
            if settings.strata
            else analyses[""].summary
        )
        write_results(out, summary, analyses)
    return summary


def run_study(*args: Any, **options: Any) -> Json:
    """As `discover`, with the summary as `summary.json` holds it."""
    return discover(*args, **options).model_dump(mode="json")


@contextmanager
def _naming(stratum: str, settings: Settings) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if not stratum:
            raise
        raise InputError(f'in {settings.strata} "{stratum}": {error}') from error
