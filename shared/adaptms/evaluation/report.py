"""A study's summary as files: its JSON, a self-contained page, and the figures and tables."""

from pathlib import Path

from adaptms.evaluation.experiments import TEST_SUBJECTS
from adaptms.evaluation.figures import figures_of
from adaptms.evaluation.summary import Evaluation
from adaptms.evaluation.tables import MEASURES, tables_of
from adaptms.reports import pages
from adaptms.reports.exports import write_exports

pages.add_templates(Path(__file__).parent / "templates")


def write_report(summary: Evaluation, folder: Path) -> Path:
    """Write them all into a folder that exists, and return the page."""
    (folder / "evaluation.json").write_text(summary.model_dump_json(indent=1), encoding="utf-8")
    (folder / "methods.txt").write_text(f"{summary.methods}\n", encoding="utf-8")
    figures, tables = figures_of(summary), tables_of(summary)
    page = pages.render(
        "evaluation/report.html",
        **dict(summary),
        figures=figures,
        tables=tables,
        names=MEASURES,
        test_limit=TEST_SUBJECTS,
    )
    path = folder / "evaluation.html"
    path.write_text(page, encoding="utf-8")
    write_exports(folder, {one.name: one.figure for own in figures.values() for one in own}, tables)
    return path
