"""The simulated proteins: how they vary, and which of them the instrument sees. All in log10."""

from collections.abc import Mapping

import numpy as np

from adaptms.domain.sample import Measurement
from adaptms.domain.types import Floats, Ints

# Trait -> (proteins that it moves, mean shift per unit of the trait in standard deviations).
_SIGNATURES = {
    "disease": (40, 0.6),
    "stage": (30, 0.8),
    "subtype": (30, 1.0),
    "risk": (30, 0.4),
    "age": (60, 0.6),
    "sex": (10, 1.0),
}
_PATHWAYS = 12
_DETECTION_BLUR = 1.2  # the width of the range in which a protein is only sometimes seen


class Proteome:
    """Fixed by its seed. `markers[trait]` holds the proteins that a trait truly moves."""

    def __init__(self, seed: int, size: int, effect: float, missing: float) -> None:
        rng = np.random.default_rng([seed, 0])
        self.seed = seed
        self.genes = dict(sorted(_names(i) for i in range(size)))
        self.proteins = np.array(list(self.genes), dtype=object)
        self.abundance = rng.normal(6.8, 0.9, size)
        self.spread = rng.uniform(0.12, 0.24, size)
        # Each protein follows one pathway, and so is correlated with the others in it.
        self.pathway = rng.integers(_PATHWAYS, size=size)
        self.loading = rng.uniform(0.3, 0.7, size)
        self.markers: dict[str, list[str]] = {}
        self._shifts: dict[str, tuple[Ints, Floats]] = {}
        for trait, (most, strength) in _SIGNATURES.items():
            count = min(most, max(size // 5, 1))
            moved = rng.choice(size, count, replace=False)
            scale = strength if trait in ("age", "sex") else strength * effect
            shift = scale * rng.uniform(0.5, 1.5, count) * rng.choice([-1, 1], count)
            self.markers[trait] = sorted(self.proteins[moved])
            self._shifts[trait] = moved, shift
        blurred = self.abundance + _DETECTION_BLUR * (rng.random((20, size)) - 0.5)
        self.detection_limit = np.quantile(blurred, missing) if missing else -np.inf

    def of_subject(self, number: int, traits: Mapping[str, float]) -> Floats:
        """A person's own levels, which all of their visits share."""
        rng = np.random.default_rng([self.seed, 1, number])
        levels = self.loading * rng.standard_normal(_PATHWAYS)[self.pathway]
        levels += 0.65 * rng.standard_normal(len(levels), dtype=np.float32)
        for trait, amount in traits.items():
            moved, shift = self._shifts[trait]
            levels[moved] += amount * shift
        return self.abundance + self.spread * levels

    def of_site(self, site: str) -> Floats:
        """What a site adds: one shift for all proteins, and a smaller one for each."""
        rng = np.random.default_rng([self.seed, 2, *site.encode()])
        return rng.normal(0, 0.15) + rng.normal(0, 0.06, len(self.proteins))

    def of_pool(self, material: str) -> Floats:
        """A pool of many people. Any material but `pool` is another fluid."""
        rng = np.random.default_rng([self.seed, 4, *material.encode()])
        return self.abundance + rng.normal(0, 0.03 if material == "pool" else 0.6, len(self.spread))

    def worn(self, levels: Floats, wear: float) -> Floats:
        """What a dirty instrument sees: less of everything, and of some proteins much less."""
        bias = np.random.default_rng([self.seed, 5]).normal(-0.7, 0.3, len(levels))
        return levels + wear * bias

    def measure(self, levels: Floats, rng: np.random.Generator, noise: float = 0.55) -> Measurement:
        """One run: noise, the amount loaded, and gaps mostly among the faint proteins."""
        size = len(levels)
        levels = levels + noise * self.spread * rng.standard_normal(size, dtype=np.float32)
        limit = self.detection_limit + rng.normal(0, 0.08)  # some runs go deeper than others
        seen = levels + _DETECTION_BLUR * (rng.random(size, dtype=np.float32) - 0.5) > limit
        # Whole numbers survive a text file exactly, so a file and an event give the same hash.
        values = np.ceil(10 ** (levels[seen] + rng.normal(0, 0.05)))
        return Measurement(self.proteins[seen].tolist(), values)


def _names(index: int) -> tuple[str, str]:
    """A made-up group id and its gene names. One group in twenty has two members."""
    accession, gene = f"{'PQO'[index % 3]}{10_000 + index:05d}", f"SIM{index + 1}"
    if index % 20 == 19:
        return f"{accession};A0A{index:07d}", f"{gene};{gene}B"
    return accession, gene
