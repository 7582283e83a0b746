"""The methods paragraph, from what a study really did. Each sentence knows its TRIPOD+AI items."""

from collections.abc import Iterator

from adaptms.domain.folds import FOLDS
from adaptms.domain.task import Task
from adaptms.evaluation.summary import Evaluation, SampleCounts
from adaptms.evaluation.tripod import items_of
from adaptms.method.calibration import PLAUSIBLE
from adaptms.method.settings import classifier_of, recipes_of, settings_of

Sentences = Iterator[tuple[str, str]]  # the items that it speaks to, and its text

_SELECTORS = {"ttest": "t-tests", "anova": "ANOVA", "forest": "random forest importance"}
_CLASSIFIERS = {
    "linear": "a ridge-penalised linear discriminant",
    "logistic": "an L2-penalised logistic regression",
    "forest": "a random forest",
    "xgboost": "XGBoost",
}


def with_methods(summary: Evaluation) -> Evaluation:
    parts = _data(summary), _model(summary), _designs(summary), _measures(summary)
    sentences = [sentence for part in parts for sentence in part]
    said = {item for items, _ in sentences for item in items.split()}
    text = " ".join(text for _, text in sentences)
    return summary.model_copy(update={"methods": text, "tripod": items_of(said, summary)})


def _data(summary: Evaluation) -> Sentences:
    task = summary.task
    outcome = f'"{task.label}"' + (
        f" ({', '.join(task.classes)})" if task.classes else ", a number"
    )
    if task.horizon:
        outcome += (
            f" by {task.horizon.column} {task.horizon.time:g}, without those lost before then"
        )
    filters = "".join(f", where {column} is {value}" for column, value in task.where.items())
    yield "8a", f"The outcome was {outcome}{filters}."
    yield "", f"The reference held {_counted(summary.reference)}."
    for name, counts in summary.external.items():
        whose = "Live results were of" if summary.model else f'The external set "{name}" held'
        yield "", f"{whose} {_counted(counts)}."
    if summary.model:
        return
    failed = len(summary.failed_runs)
    yield (
        "7 11 20a",
        f"Any pools and blanks were set aside. From the reference, {failed} failed runs were "
        f"excluded regardless of label, and {summary.reference.left_out - failed} that had no "
        "label, one that a repeat contradicted, or another quantity, or were outside the task.",
    )
    if summary.plan.shuffle_labels:
        yield "", "As a control, labels were shuffled between subjects."


def _counted(counts: SampleCounts) -> str:
    classes = ", ".join(f"{n} {name}" for name, n in counts.per_class.items())
    return f"{counts.samples} runs{f' ({classes})' * bool(classes)} of {counts.subjects} subjects"


def _model(summary: Evaluation) -> Sentences:
    task, settings = summary.task, settings_of(summary.task)
    if summary.model and not summary.model.current:
        yield "", "The model was built by an earlier release, whose manual describes its method."
        return
    levelled = (
        ", each run was shifted to a profile of the reference's most complete proteins, and "
        "proteins were robustly scaled and clipped"
    )
    yield "7 12b", f"Intensities were log10-transformed{levelled * settings.normalises}."
    if settings.learns_sites:
        yield "12d", "Offsets between any sites or instruments in the training data were removed."
    yield from _refits(task)
    fill = (
        "from the five nearest runs" if settings.imputes else "with a value that favours no label"
    )
    yield (
        "11 27a",
        f"Gaps in the training data were filled {fill}; a tested run was never imputed. A run with "
        "too few proteins, on another scale or far from the reference was given no call.",
    )
    if matched := sorted({*task.match, *task.exact, *task.calipers}):
        again = ", and proteins were selected again among them" * task.reselect
        yield "", f"Each refit used the training runs that matched on {', '.join(matched)}{again}."
    if task.covariates:
        yield "", f"It also had {', '.join(task.covariates)} as predictors, where they were known."
    yield from _estimates(task) if task.numeric else _calls(task)


def _refits(task: Task) -> Sentences:
    recipes = recipes_of(task)
    ranking = "correlation with the label" if task.numeric else _SELECTORS[task.selector]
    if task.panel:
        yield "9a", f"The predictors were a given panel of {len(task.panel)} proteins."
    else:
        tops = " or ".join(dict.fromkeys(str(recipe.top) for recipe in recipes))
        yield (
            "9a",
            f"Of all measured proteins, a feature list was the union of the best {tops} by "
            f"{ranking} in each of ten 80% subsets of the training subjects.",
        )
    name = classifier_of(task)
    learner = (
        "a ridge regression of the label's normal scores"
        if task.numeric
        else _CLASSIFIERS.get(name, f'"{name}"')
    )
    text = f"For each tested run, {learner} was refitted on the listed proteins that the run had"
    if len(recipes) > 1:
        adjusted = sum(recipe.adjusts for recipe in recipes)
        text += (
            f"; the score was a weighted average of {len(recipes)} such refits, which differ in "
            f"list, penalty and scaling, {adjusted} of them after removal of any nuisance factors"
        )
    yield "12c", f"{text}. No setting was tuned on these data."


def _calls(task: Task) -> Sentences:
    settings, priors = settings_of(task), zip(task.classes, task.priors, strict=True)
    if task.prevalence:
        prior = f"priors of {', '.join(f'{p:.3g} for {name}' for name, p in priors)}"
    else:
        even = settings.balanced or task.match or task.exact or task.calipers
        prior = "equal priors" if even else "the training data's class shares"
    if settings.balanced:
        yield (
            "13",
            "So that neither case mix nor repeat visits would decide, subjects and classes were "
            f"weighted equally, and scores were calibrated out of fold (Platt) for {prior}.",
        )
    else:
        yield "", f"Probabilities were as fitted, for {prior}."
    yield (
        "15",
        "A result was a call if only one class was plausible, and otherwise uncertain; a class was "
        f"plausible if it was the likeliest, had a probability of {PLAUSIBLE:g} or more, or was in "
        f"the class-conditional conformal set at alpha {task.alpha:g}.",
    )
    yield (
        "12d",
        "At a site that was not qualified, a call had to withstand the site's unknown offset."
        if settings.learns_sites
        else "At a site that was not qualified, no result was a call.",
    )


def _estimates(task: Task) -> Sentences:
    yield (
        "15",
        f"A result was an estimate with a {1 - task.alpha:.0%} conformal interval from out-of-fold "
        "errors by subject, widened for missing proteins and for what was unknown of the site.",
    )


def _designs(summary: Evaluation) -> Sentences:
    plan, designs = summary.plan, summary.designs
    if model := summary.model:
        yield (
            "12a 12c 12g",
            f"Version {model.version} of the model ({model.id[:12]}) was assessed by {FOLDS}-fold "
            "cross-fitting: each reference run was scored by a fit without its subject.",
        )
        if "live" in designs:
            yield (
                "12a",
                "Separately, we assessed the results that had been issued, each by the version "
                "then in use and before any model had learnt from that run.",
            )
        return
    ways = []
    if folded := designs.get("cross_validation"):
        ways.append(f"cross-validation ({folded.description.rstrip('.')})")
    if "leave_one_site_out" in designs:
        ways.append(f"leaving out each {plan.site_column} in turn")
    if "external" in designs:
        ways.append("external validation")
    yield (
        "12a 12c 12g",
        f"Accuracy was estimated by {' and by '.join(ways)}, with every step fitted on the "
        "training side alone and no subject or specimen on both sides.",
    )
    if summary.reference.samples > summary.task.most_rows:
        yield "", f"A model learnt from at most {summary.task.most_rows} runs."
    if any(design.qualified for design in designs.values()):
        yield (
            "12f 24",
            "Held-out sets that were large enough were tested again after site calibration from "
            f"{plan.calibration_runs} of their labelled subjects, drawn repeatedly and not tested.",
        )


def _measures(summary: Evaluation) -> Sentences:
    main = summary.designs[summary.main_design]
    if summary.task.numeric:
        yield (
            "12e",
            "We report Spearman's correlation over runs (Fisher's interval, with Bonett and "
            "Wright's variance for the number of subjects), mean absolute error and bias "
            "(Student's interval) and coverage (Wilson's), the last three with each subject "
            "counting once. A run without a call has no estimate, and is counted apart.",
        )
    else:
        stated = [
            f"{d.prevalence:.3g} for {n}" for n, d in main.diagnostic.items() if d.prevalence_stated
        ]
        prevalence = f"a prevalence of {', '.join(stated)}" if stated else "the tested prevalence"
        yield (
            "12e",
            "Discrimination was measured by the AUC over runs (DeLong's interval, clustered by "
            "subject) and calibration by a plot and the Brier score, a run without a call counting "
            "as equal odds. Sensitivity and specificity (Wilson's interval), predictive values "
            f"(Jeffreys') and, for clinical utility, net benefit, both at {prevalence}, count each "
            "subject once per class. Sensitivity and specificity are given for calls only, with "
            "all other results as errors, and with uncertain results by their likeliest class.",
        )
    columns = dict.fromkeys(g.by for design in summary.designs.values() for g in design.groups[1:])
    split = f" Results are also given by {', '.join(columns)}." * bool(columns)
    yield (
        "",
        f"Intervals are 95%, and cover the choice of tested subjects, not of training ones.{split}",
    )
    if summary.repeatability:
        yield (
            "",
            "Repeatability is the pooled standard deviation of the score among runs of one "
            "specimen or pool, under one model that scores no subject by their own label.",
        )
    if others := list(main.pipelines)[1:]:
        yield "", f"On the same splits, the task was compared with {len(others)} other pipelines."
    seed = "" if summary.model else f"; seed {summary.plan.seed}"
    yield "", f"Software: adaptms {summary.version}{seed}."
