"""What sets the methods apart, as data. No other module looks at a method's name.

Stored models replay through these: what scoring reads of them never changes once released.
"""

from dataclasses import dataclass, replace

from adaptms.domain.task import Task
from adaptms.method.recipe import Recipe


@dataclass(frozen=True, kw_only=True)
class Settings:
    normalises: bool  # each run is shifted onto the reference's profile
    robust: bool  # proteins are standardised and clipped, not just centred
    balanced: bool  # subjects, classes and sites are weighted alike; otherwise every row counts 1
    imputes: bool  # the reference's gaps are filled from the nearest rows, not with the centre
    # A protein is tested if each class has it in this share of its rows, and in this many.
    min_seen_share: float
    min_seen_rows: int
    recipes: tuple[Recipe, ...]  # of the refits that are averaged
    linear: bool  # the default classifier is a linear discriminant, not logistic regression
    shares_top: bool  # among the pairs of classes, each of which adds its own proteins
    learns_sites: bool  # the offsets of the sites in the reference
    rescales: bool  # logits, by Platt's method
    discounts_distance: bool  # a run far from the reference gets smaller logits


METHODS = {
    "paper": Settings(
        normalises=False,
        robust=False,
        balanced=False,
        imputes=True,
        min_seen_share=0,
        min_seen_rows=2,
        recipes=(Recipe(top=50, c=1.0, weighting=0),),
        linear=False,
        shares_top=False,
        learns_sites=False,
        rescales=False,
        discounts_distance=False,
    ),
    "auto": Settings(
        normalises=True,
        robust=True,
        balanced=True,
        imputes=False,
        min_seen_share=1 / 3,  # below it, a protein would mostly be a gap
        min_seen_rows=0,
        # Long lists and strong penalties average out what a new site adds to each protein.
        recipes=(
            Recipe(top=100, c=0.01, weighting=0, standardises=False, limit=6),
            Recipe(top=100, c=0.01, weighting=1, adjusts=True),
            Recipe(top=10, c=0.1, weighting=2),  # for a disease of a few strong markers
        ),
        linear=True,
        shares_top=True,
        learns_sites=True,
        rescales=True,
        discounts_distance=True,
    ),
}


NUMERIC = replace(
    METHODS["auto"],
    # Many proteins follow a score a little, so what moves them together hides more of it.
    recipes=(
        Recipe(top=100, c=0.01, weighting=0),
        Recipe(top=100, c=0.01, weighting=1, adjusts=True),
        Recipe(top=10, c=0.1, weighting=2, adjusts=True),
    ),
    shares_top=False,
    discounts_distance=False,  # the interval widens instead
)


def settings_of(task: Task) -> Settings:
    return NUMERIC if task.numeric else METHODS[task.method]


def classifier_of(task: Task) -> str:
    """`linear` stands for the method's own classifier."""
    plain = task.classifier == "linear" and not settings_of(task).linear
    return "logistic" if plain else task.classifier


def recipes_of(task: Task) -> list[Recipe]:
    settings = settings_of(task)
    recipes = settings.recipes
    if task.classifier not in ("linear", "logistic"):  # one whole fit a sample is slow enough
        recipes = (Recipe(recipes[0].top, c=1.0, weighting=0),)
    pairs = len(task.classes) - 1 if settings.shares_top and task.selector == "ttest" else 1
    longest = len(task.panel) or task.top or max(recipes[0].top // pairs, 1)
    return [
        replace(recipe, top=min(recipe.top, longest) if recipe.top < recipes[0].top else longest)
        for recipe in recipes
    ]
