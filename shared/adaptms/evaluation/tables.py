"""A study's tables, by the name of their file."""

from collections.abc import Mapping, Sequence

from adaptms.domain.task import Task
from adaptms.evaluation.cohort import cohort_table
from adaptms.evaluation.summary import (
    Counting,
    DesignResult,
    Diagnostic,
    Evaluation,
    Group,
    Measures,
)
from adaptms.reports.exports import Cell, Table, slug

NAMES = {
    "auto": "auto",
    "paper": "paper",
    "fixed_panel": "Fixed panel, no refit",
    "xgboost_imputed": "XGBoost, imputed",
    "xgboost_zero": "XGBoost, zero-filled",
    "xgboost_native": "XGBoost, native gaps",
    "ttest": "t-test",
    "anova": "ANOVA",
    "forest": "Random forest",
    "linear": "Discriminant",
    "logistic": "Logistic",
    "xgboost": "XGBoost",
}
MEASURES = {
    "auc": "AUC",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "spearman": "Spearman",
    "mean_error": "Mean absolute error",
    "bias": "Bias",
    "coverage": "Coverage",
}
_COUNTINGS: dict[Counting, str] = {
    "called": "Calls only",
    "likeliest": "Uncertain by its likeliest class",
    "strict": "Uncertain as an error",
}


def tables_of(summary: Evaluation) -> dict[str, Table]:
    tables = {"cohort": cohort_table(summary.reference.cohort, "The reference")}
    for number, (name, counts) in enumerate(summary.external.items(), 1):
        title = "Runs with a live result" if summary.model else f"External set: {name}"
        tables[f"cohort-{number}-{slug(name)}".rstrip("-")] = cohort_table(counts.cohort, title)
    for name, design in summary.designs.items():
        own = design_tables(design, summary)
        tables |= {f"{name}-{key}": table for key, table in own.items()}
    if summary.repeatability:
        tables["repeatability"] = repeatability_table(summary)
    if summary.tripod:
        rows = [(one.item, one.topic, one.where, one.left or "Nothing") for one in summary.tripod]
        headings = "Item", "Topic", "Answered in", "Left for the authors"
        tables["tripod"] = Table("TRIPOD+AI items that this report answers", headings, rows, 4)
    return tables


def design_tables(design: DesignResult, summary: Evaluation) -> dict[str, Table]:
    task, runs = summary.task, summary.plan.calibration_runs
    calibrated = f"After site calibration from {runs} labelled subjects, over several draws"
    tables = {
        "pipelines": _measures("All tested runs", "Pipeline", design.pipelines, NAMES),
        "diagnostic": _diagnostic("By subject", design.diagnostic),
        "calls": _calls(design, task),
        "subgroups": _groups("Results by subgroup", design.groups, task),
        "sets": _measures("Each held-out set", "Held out", design.splits, {}),
        "calibrated": _groups(calibrated, design.qualified, task),
        "calibrated-diagnostic": _diagnostic(
            "After site calibration, by subject", design.qualified_diagnostic
        ),
    }
    if len(design.splits) < 2 or set(design.splits) <= {group.name for group in design.groups}:
        del tables["sets"]
    return {name: table for name, table in tables.items() if table.rows}


def _measures(
    title: str, heading: str, found: Mapping[str, Measures], names: Mapping[str, str]
) -> Table:
    rows = [
        (
            names.get(name, name),
            m.n,
            m.bounded_auc,
            *(m.brier, m.balanced_accuracy, m.uncertain, m.no_call),
        )
        for name, m in found.items()
    ]
    headings = heading, "Runs", "AUC", "Brier", "Balanced accuracy", "Uncertain", "No call"
    return Table(title, headings, rows)


def _diagnostic(title: str, found: Mapping[str, Diagnostic]) -> Table:
    rows = [
        (name, words, r.answered, r.sensitivity, r.specificity, one.prevalence, r.ppv, r.npv)
        for name, one in found.items()
        for how, words in _COUNTINGS.items()
        for r in [one.rates[how]]
    ]
    stated = all(one.prevalence_stated for one in found.values())
    title += f", at {'the stated prevalence' if stated else 'the prevalence as tested'}"
    rates = "Sensitivity", "Specificity", "Prevalence", "PPV", "NPV"
    return Table(title, ("Class", "Counting", "Answered", *rates), rows, texts=2)


def _calls(design: DesignResult, task: Task) -> Table:
    rows = [
        (
            label,
            *(int(n) if n % 1 == 0 else n for n in (*c.called.values(), c.uncertain, c.no_call)),
        )
        for label, c in design.calls.items()
    ]
    mean = ", as a mean over the repeats" * bool(design.predictions[-1].repeat)
    called = (f"Called {name}" for name in task.classes)
    return Table(f"Runs by result{mean}", ("True label", *called, "Uncertain", "No call"), rows)


def _groups(title: str, groups: Sequence[Group], task: Task) -> Table:
    rows: list[list[Cell]] = [
        [
            *(g.by.capitalize(), g.name),
            *[g.subjects, *g.per_class.values(), g.runs],
            *g.measures.values(),
            *[g.width] * bool(task.numeric),
            *(g.called, g.no_call),
        ]
        for g in groups
    ]
    measures = [MEASURES[name] for group in groups[:1] for name in group.measures]
    measures += ["Median width"] * bool(task.numeric)
    headings = "By", "Group", "Subjects", *task.classes, "Runs", *measures, "Called", "No call"
    return Table(title, headings, rows, texts=2)


def repeatability_table(summary: Evaluation) -> Table:
    calls = not summary.task.numeric
    rows: list[tuple[Cell, ...]] = [
        (
            *(r.of, r.materials, r.runs, r.no_calls, r.sd, r.sd_between_subjects),
            *[r.same_result, r.opposite_calls] * calls,
            r.protein_cv,
        )
        for r in summary.repeatability
    ]
    headings = (
        *("Repeats of", "Materials", "Runs", "No calls", "SD within", "SD between subjects"),
        *["Same result", "Opposite calls"] * calls,
        "Protein CV",
    )
    score = "estimate" if summary.task.numeric else "score, in log-odds"
    return Table(f"Repeatability of the {score}", headings, rows)
