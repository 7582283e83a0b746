"""The items of TRIPOD+AI (Collins et al., BMJ 2024;385:e078378) that a study's report answers."""

from collections.abc import Collection

from adaptms.evaluation.summary import Evaluation, TripodItem

_METHODS, _COHORT, _GROUPS = "Methods", "Cohort", "Results by subgroup"

# Item -> its topic, where it is answered, and the part of it that no program can know.
_ITEMS = {
    "7": ("Data preparation", _METHODS, "The search, and whether quality differed by group"),
    "8a": ("Outcome", _METHODS, "How, when and why it was assessed"),
    "9a": ("Choice of predictors", _METHODS, ""),
    "11": ("Missing data", _METHODS, ""),
    "12a": ("Use and partition of the data", _METHODS, "Sample size requirements"),
    "12b": ("Handling of predictors", _METHODS, ""),
    "12c": ("Model and internal validation", _METHODS, "Why this model"),
    "12d": ("Handling of clusters", _METHODS, ""),
    "12e": ("Measures of performance", _METHODS, "Why these measures"),
    "12f": ("Model updating", _METHODS, ""),
    "12g": ("How predictions were calculated", _METHODS, ""),
    "13": ("Class imbalance", _METHODS, ""),
    "15": ("Model output", _METHODS, "Why this alpha"),
    "20a": ("Flow of participants", f"{_METHODS}; {_COHORT}", "Recruitment and follow-up"),
    "20b": ("Characteristics", _COHORT, "Dates, treatments and follow-up"),
    "20c": ("Evaluation against development data", _COHORT, "Single proteins' distributions"),
    "21": ("Numbers in each analysis", f"{_COHORT}; {_GROUPS}", "Those of each training fold"),
    "23a": ("Performance, with intervals", _GROUPS, ""),
    "23b": ("Performance across clusters", _GROUPS, ""),
    "24": ("Results of updating", "After site calibration", "The updated model"),
    "27a": ("Poor or missing input", _METHODS, ""),
}


def items_of(said: Collection[str], summary: Evaluation) -> list[TripodItem]:
    """`said` are those that the methods paragraph speaks to. A shuffled study answers none."""
    columns = {group.by for design in summary.designs.values() for group in design.groups}
    answered, left = {*said, "20b", "21", "23a"}, {}
    if columns - {"all", "sex", "age"}:
        answered.add("23b")
    else:
        answered.discard("12d")
    if summary.external:
        answered.add("20c")
    if summary.task.panel:
        left["9a"] = "How the panel was chosen"
    if summary.model:
        left["11"] = "Runs that never entered the reference"
    if not {"sex", "age"} <= columns:
        left["23a"] = "Subgroups by sex and age"
    return [
        TripodItem(item=item, topic=topic, where=where, left=left.get(item, rest))
        for item, (topic, where, rest) in _ITEMS.items()
        if item in answered and not summary.plan.shuffle_labels
    ]
