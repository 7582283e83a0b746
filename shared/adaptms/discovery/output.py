"""A study's folder: its report, tables, summary and saved folds."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from adaptms.discovery.analysis import Analysis
from adaptms.discovery.panel import SUMMARY
from adaptms.discovery.performance import predictions, score_folds
from adaptms.discovery.report import draw, render_report
from adaptms.discovery.runner import write_whole
from adaptms.discovery.summary import Marker, Performance, StratifiedSummary, Summary
from adaptms.domain.errors import InputError
from adaptms.formats.formulas import inert
from adaptms.reports.exports import slug, write_exports

REPORT = "report.html"
SAVED_FOLDS = "saved-folds"
STRATA_FOLDER = "strata"

Rows = list[dict[str, object]]


def claim_folder(out: Path) -> Path:
    """Make the folder, and return where folds are saved. Only a study's files are ever replaced."""
    saved = out / SAVED_FOLDS
    try:
        names = (SUMMARY, REPORT, STRATA_FOLDER, *TABLES)
        if not saved.is_dir() and (taken := [name for name in names if (out / name).exists()]):
            raise InputError(
                f"{out} has a {taken[0]} that a study would replace. Use another --out."
            )
        saved.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"{out}: cannot write there ({error.strerror}). Use another --out."
        ) from error
    return saved


def stratum_folder(number: int, name: str) -> str:
    """Numbered, and of plain letters: a stratum's name may be anything."""
    return f"{STRATA_FOLDER}/{number}-{slug(name)}".rstrip("-")


def write_results(
    out: Path, summary: Summary | StratifiedSummary, analyses: Mapping[str, Analysis]
) -> None:
    """The summary goes last: where there is one, the other files are of the same study."""
    drawn = {name: draw(one) for name, one in analyses.items()}
    report = render_report(summary, drawn)
    for earlier in (out / SUMMARY, *out.glob(f"{STRATA_FOLDER}/*/{SUMMARY}")):
        earlier.unlink(missing_ok=True)
    write_whole(out / REPORT, report)
    sections = [section for own in drawn.values() for section in own.figures.values()]
    write_exports(
        out,
        {name: figure for section in sections for name, figure in section.items()},
        {name: table for own in drawn.values() for name, table in own.tables.items()},
    )
    for name, rows in TABLES.items():
        parts = {stratum: pd.DataFrame(rows(one)) for stratum, one in analyses.items()}
        table = pd.concat(parts, names=["stratum"]).reset_index("stratum", drop="" in parts)
        if len(table):
            text = table.map(inert).to_csv(
                sep="\t", index=False, float_format="%.6g", lineterminator="\n"
            )
            write_whole(out / name, text)
        else:
            (out / name).unlink(missing_ok=True)
    for folder, one in ({s.folder: s for s in summary.strata.values()} | {"": summary}).items():
        (out / folder).mkdir(parents=True, exist_ok=True)
        write_whole(out / folder / SUMMARY, one.model_dump_json(indent=1) + "\n")


def _performance(models: Performance, **first: object) -> Rows:
    return [
        first | {"model": model, "metric": metric} | dict(interval)
        for model, metrics in models.items()
        for metric, interval in metrics.items()
    ]


def _markers(markers: Sequence[Marker]) -> Rows:
    return [
        one.model_dump(include={"marker"})
        | one.model_dump(exclude={"groups", "dunn"})
        | {f"{key}_{group}": value for group, level in one.groups.items() for key, value in level}
        for one in markers
    ]


def _dunn(summary: Summary) -> Rows:
    markers = (*summary.candidates, *summary.runners_up, *summary.established)
    tests = {one.feature: one.dunn for one in markers}
    return [{"feature": name, **dict(pair)} for name, pairs in tests.items() for pair in pairs]


def _predictions(analysis: Analysis) -> Rows:
    ids, classes = analysis.data.reference.sample_ids, analysis.summary.settings.classes
    return [
        {"repeat": fold.repeat, "fold": fold.number, "model": model, "sample_id": ids[row]}
        | {"class": classes[fold.truth[row]]}
        | {f"probability_{name}": p for name, p in zip(classes, shares, strict=True)}
        for fold, model, table in predictions(analysis.folds, analysis.results)
        for row, shares in zip(fold.test, table, strict=True)
    ]


def _folds(analysis: Analysis) -> Rows:
    ids = np.array(analysis.data.reference.proteins)
    return [
        {"repeat": fold.repeat, "fold": fold.number, "train": len(fold.train)}
        | {"test": len(fold.test), "selected": " ".join(ids[result.selected])}
        | {f"{m}_{k}": v for m, best in result.parameters.items() for k, v in best.items()}
        for fold, result in zip(analysis.folds, analysis.results, strict=True)
    ]


TABLES: Mapping[str, Callable[[Analysis], Rows | pd.DataFrame]] = {
    "performance.tsv": lambda a: _performance(a.summary.models),
    "comparison.tsv": lambda a: [
        row for cell in a.summary.comparison for row in _performance(**dict(cell))
    ],
    "candidates.tsv": lambda a: _markers(a.summary.candidates),
    "established.tsv": lambda a: _markers(a.summary.established),
    "dunn.tsv": lambda a: _dunn(a.summary),
    "features.tsv": lambda a: a.markers.features,
    "flow.tsv": lambda a: [*map(dict, a.summary.flow)],
    "missingness.tsv": lambda a: [*map(dict, a.summary.missingness)],
    "folds.tsv": _folds,
    "fold_scores.tsv": lambda a: score_folds(a.folds, a.results),
    "predictions.tsv": _predictions,
}
