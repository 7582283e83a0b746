"""What sets the methods apart, as data. No other module looks at a method's name.

Stored models replay through these: a released method's settings never change.
"""

from dataclasses import dataclass

from adaptms.domain.task import Task


@dataclass(frozen=True, kw_only=True)
class Settings:
    normalises: bool  # each run is shifted onto the reference's profile
    robust: bool  # proteins are standardised and clipped, not just centred
    balanced: bool  # subjects, classes and sites are weighted alike; otherwise every row counts 1
    imputes: bool  # the reference's gaps are filled from the nearest rows, not with the centre
    # A protein is tested if each class has it in this share of its rows, and in this many.
    min_seen_share: float
    min_seen_rows: int
    # The recipes to choose among. The first of each is the default.
    tops: tuple[int, ...]
    weightings: tuple[int, ...]
    penalties: tuple[float, ...]
    shares_top: bool  # among the pairs of classes, each of which adds its own proteins
    holds_out_sites: bool  # inner folds are whole sites, so a recipe is judged on how it travels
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
        tops=(50,),
        weightings=(0,),
        penalties=(1.0,),
        shares_top=False,
        holds_out_sites=False,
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
        tops=(100, 30, 10),  # a long list averages out what a new site adds to each protein
        weightings=(1, 0, 2),
        penalties=(0.1, 0.01, 1.0),
        shares_top=True,
        holds_out_sites=True,
        rescales=True,
        discounts_distance=True,
    ),
}


def settings_of(task: Task) -> Settings:
    return METHODS[task.method]
