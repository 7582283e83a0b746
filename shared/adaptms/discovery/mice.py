"""Multiple imputation by chained equations, for thousands of features.

scikit-learn's `IterativeImputer` would fit 150 `BayesianRidge` models per feature, one at a time.
Here each feature is regressed on its closest few, and a block of regressions is solved at once.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from adaptms.discovery.missing import Imputer
from adaptms.domain.types import Floats, Ints, Mask

_PRIOR = 1e-6  # BayesianRidge's default for both gamma priors
_BLOCKS = 8  # per iteration; each sees the values that those before it have drawn
_CHUNK = 512  # features compared with all others at once, which bounds the memory


class Regressions(NamedTuple):
    """Bayesian ridge regressions, one a row."""

    coefficients: Floats  # (regressions, predictors)
    intercepts: Floats
    noise: Floats  # the precision of the residuals
    weights: Floats  # the precision of the coefficients' prior


def bayesian_ridge(
    predictors: Floats, targets: Floats, seen: Mask, noise: Floats, weights: Floats, steps: int
) -> Regressions:
    """Fit `BayesianRidge`'s model to many problems, each on its `seen` samples.

    `predictors` is (regressions, predictors, samples); `targets` and `seen` are (regressions,
    samples). The evidence is maximised for `steps` steps from the given precisions.
    """
    count = seen.sum(axis=1)
    centres = (predictors @ seen[:, :, None].astype(float)) / count[:, None, None]
    level = (targets * seen).sum(axis=1) / count
    x, y = (predictors - centres) * seen[:, None, :], (targets - level[:, None]) * seen
    spectrum, basis = np.linalg.eigh(x @ x.mT)
    spectrum = np.maximum(spectrum, 0)
    projected = (basis.mT @ (x @ y[:, :, None]))[:, :, 0]
    total = (y**2).sum(axis=1)
    for _ in range(steps):
        damped = spectrum + (weights / noise)[:, None]
        rotated = projected / damped
        freedom = (spectrum / damped).sum(axis=1)
        residual = np.maximum(total - (rotated * (2 * projected - spectrum * rotated)).sum(1), 0)
        weights = (freedom + 2 * _PRIOR) / ((rotated**2).sum(axis=1) + 2 * _PRIOR)
        noise = (count - freedom + 2 * _PRIOR) / (residual + 2 * _PRIOR)
    rotated = projected / (spectrum + (weights / noise)[:, None])
    coefficients = (basis @ rotated[:, :, None])[:, :, 0]
    return Regressions(
        coefficients, level - (coefficients * centres[:, :, 0]).sum(1), noise, weights
    )


@dataclass(eq=False, repr=False)
class MiceImputer(Imputer):
    """The mean of `draws` independent chains of `iterations` rounds of Bayesian ridge regression.

    While fitting, a chain draws each gap from its regression plus residual noise. `transform` runs
    each chain's last regressions without noise, so a sample's result depends on no other new
    sample. A feature that was complete in training gets its median.
    """

    max_missing: float = 0.5
    draws: int = 5
    iterations: int = 30
    neighbours: int = 10
    random_state: int | None = 0

    def _learn(self, values: Floats) -> None:
        super()._learn(values)
        self.scale_ = np.maximum(np.nanstd(values, axis=0), 1e-9)
        standard, seen = self._standardise(values)
        self.low_, self.high_ = standard.min(axis=1), standard.max(axis=1)
        self.targets_ = np.flatnonzero(~seen.all(axis=1))
        self.chains_ = []
        if len(self.targets_) and len(standard) > 1:
            self.predictors_ = _closest(standard, seen, self.targets_, self.neighbours)
            streams = np.random.default_rng(self.random_state).spawn(self.draws)
            self.chains_ = [self._chain(standard.copy(), seen, rng) for rng in streams]

    def _standardise(self, values: Floats) -> tuple[Floats, Mask]:
        """(features, samples), with gaps at zero, and where there were none."""
        standard = np.ascontiguousarray(((values - self.fill_) / self.scale_).T)
        return np.nan_to_num(standard), ~np.isnan(standard)

    def _chain(self, state: Floats, seen: Mask, rng: np.random.Generator) -> Regressions:
        count = len(self.targets_)
        chain = Regressions(np.zeros(self.predictors_.shape), *np.ones((3, count)))
        blocks = min(count, max(_BLOCKS, count // _CHUNK))
        for _ in range(self.iterations):
            for block in np.array_split(rng.permutation(count), blocks):
                targets, inputs = self.targets_[block], state[self.predictors_[block]]
                # The precisions carry over between iterations, so a few steps keep them settled.
                start = chain.noise[block], chain.weights[block]
                fit = bayesian_ridge(inputs, state[targets], seen[targets], *start, steps=3)
                for whole, part in zip(chain, fit, strict=True):
                    whole[block] = part
                drawn = (fit.coefficients[:, None, :] @ inputs)[:, 0] + fit.intercepts[:, None]
                drawn += rng.standard_normal(drawn.shape) / np.sqrt(fit.noise)[:, None]
                drawn = np.clip(drawn, self.low_[targets, None], self.high_[targets, None])
                state[targets] = np.where(seen[targets], state[targets], drawn)
        return chain

    def _fill(self, values: Floats) -> Floats:
        filled = super()._fill(values)
        if not self.chains_:
            return filled
        state, seen = self._standardise(values)
        regression, sample = np.nonzero(~seen[self.targets_])
        feature = self.targets_[regression]
        inputs = self.predictors_[regression] * len(values) + sample[:, None]
        low, high = self.low_[feature], self.high_[feature]
        mean = np.zeros(len(feature))
        for chain in self.chains_:
            slopes, intercepts = chain.coefficients[regression], chain.intercepts[regression]
            state[feature, sample] = 0
            for _ in range(self.iterations):
                expected = np.einsum("ij,ij->i", slopes, state.take(inputs)) + intercepts
                # Half steps: two gaps that predict each other would otherwise swap for ever.
                state[feature, sample] = (state[feature, sample] + expected.clip(low, high)) / 2
            mean += state[feature, sample] / len(self.chains_)
        filled[sample, feature] += mean * self.scale_[feature]
        return filled


def _closest(standard: Floats, seen: Mask, targets: Ints, count: int) -> Ints:
    """For each target, the features that correlate with it and are measured where it is not."""
    count = min(count, len(standard) - 1)
    known = seen.astype(np.float32)
    centred = (standard - (standard.sum(axis=1) / seen.sum(axis=1))[:, None]) * seen
    unit = (centred / np.maximum(np.linalg.norm(centred, axis=1), 1e-9)[:, None]).astype(np.float32)
    closest = []
    for chunk in np.array_split(targets, -(-len(targets) // _CHUNK)):
        # In TMT whole plexes go missing together: a predictor with the same gaps is of no use.
        gaps = 1 - known[chunk]
        use = np.abs(unit[chunk] @ unit.T) * (0.1 + gaps @ known.T / gaps.sum(axis=1)[:, None])
        use[np.arange(len(chunk)), chunk] = -1
        closest.append(np.argpartition(-use, count - 1, axis=1)[:, :count])
    return np.concatenate(closest)
