"""Ridge logistic regression, solved to its optimum by Newton's method.

The objective is scikit-learn's at C = 1: weighted log-loss plus half the squared coefficients.
Another penalty is a rescaling of the columns. A design's last column is ones, and its
coefficient, the intercept, is free. K classes have K - 1 margins, which `contrasts` turns into
logits.
"""

from functools import cache
from itertools import combinations_with_replacement

import numpy as np

from adaptms.domain.types import Floats, Ints

# Convergence is quadratic: after a step this small, margins are within about 1e-8.
_LAST_STEP = 1e-4
_MAX_STEPS = 500
# Beyond this many coefficients the Hessian of a multiclass task is too large to form.
_MAX_HESSIAN = 1000
# Keeps a factorisation defined when rows repeat or every row is fitted perfectly.
_JITTER = 1e-12


@cache
def contrasts(classes: int) -> Floats:
    """(classes, classes - 1), scaled so that the penalty is scikit-learn's."""
    if classes == 2:
        return np.array([[-0.5], [0.5]])
    helmert = np.triu(np.ones((classes, classes - 1)))
    helmert[np.arange(1, classes), np.arange(classes - 1)] = -np.arange(1, classes)
    return np.asarray(helmert / np.linalg.norm(helmert, axis=0))


def softmax(logits: Floats, axis: int = -1) -> Floats:
    odds = np.exp(logits - logits.max(axis=axis, keepdims=True))
    odds /= odds.sum(axis=axis, keepdims=True)
    return np.asarray(odds)


class Loss:
    """The log-loss as a function of margins shaped (..., classes - 1, rows).

    `derivatives` gives the gradient and a `state`, from which the other methods give curvature.
    """

    def __init__(self, labels: Ints, weights: Floats, classes: int) -> None:
        self.contrasts = contrasts(classes)
        self.weights = weights  # (rows,), or (problems, 1, rows)
        self.truth = self.contrasts[labels].T

    def value(self, margins: Floats) -> float:
        normaliser = np.logaddexp.reduce(self.contrasts @ margins, axis=0)
        return float(self.weights @ (normaliser - (self.truth * margins).sum(axis=0)))

    def derivatives(self, margins: Floats) -> tuple[Floats, Floats]:
        probabilities = softmax(self.contrasts @ margins, axis=-2)
        return self.weights * (self.contrasts.T @ probabilities - self.truth), probabilities

    def curve(self, state: Floats, move: Floats) -> Floats:
        """The Hessian with respect to the margins, times `move`."""
        change = state * (self.contrasts @ move)
        change -= state * change.sum(axis=-2, keepdims=True)
        return self.weights * (self.contrasts.T @ change)

    def hessian(self, state: Floats, design: Floats) -> Floats:
        """With respect to the coefficients, flattened margin by margin; without the penalty."""
        margins, columns = self.contrasts.shape[1], design.shape[1]
        mean = self.contrasts.T @ state
        hessian = np.empty((margins, columns, margins, columns))
        for i, j in combinations_with_replacement(range(margins), 2):
            spread = (self.contrasts[:, i] * self.contrasts[:, j]) @ state - mean[i] * mean[j]
            hessian[i, :, j] = hessian[j, :, i] = (design.T * (self.weights * spread)) @ design
        return hessian.reshape(margins * columns, -1)

    def mean_hessian(self, state: Floats, design: Floats) -> Floats:
        """The mean of the Hessian's diagonal blocks: one small stand-in for each of them."""
        spread = (1 - (state**2).sum(axis=0)) / self.contrasts.shape[1]
        return np.asarray((design.T * (self.weights * spread)) @ design)


class BinaryLoss(Loss):
    """The same for two classes, in a third of the passes over the rows."""

    def __init__(self, labels: Ints, weights: Floats, classes: int = 2) -> None:
        super().__init__(labels, weights, classes)
        self._target = weights * self.truth

    def derivatives(self, margins: Floats) -> tuple[Floats, Floats]:
        centred = np.tanh(0.5 * margins)
        centred *= 0.5  # the probability less one half
        gradient = self.weights * centred
        gradient -= self._target
        centred *= centred
        curvature = np.subtract(0.25, centred, out=centred)
        curvature *= self.weights
        return gradient, curvature

    def curve(self, state: Floats, move: Floats) -> Floats:
        return state * move

    def hessian(self, state: Floats, design: Floats) -> Floats:
        scaled = design.T * np.sqrt(state)
        return np.asarray(scaled @ scaled.T)

    mean_hessian = hessian


def log_loss(labels: Ints, weights: Floats, classes: int) -> Loss:
    return (BinaryLoss if classes == 2 else Loss)(labels, weights, classes)


def penalised(hessian: Floats, columns: int) -> Floats:
    """Add the penalty's curvature to a Hessian, in place."""
    hessian.reshape(-1)[:: len(hessian) + 1] += _ridge(columns, len(hessian) // columns)
    return hessian


def solve(design: Floats, loss: Loss, start: Floats | None = None) -> Floats:
    """The optimal coefficients, (classes - 1, columns), searched for from `start`."""
    from scipy.linalg import lapack

    rows, columns = design.shape
    if start is None:
        start = np.zeros((len(loss.truth), columns))
    if columns <= rows + 1:
        return _newton(design, loss, start)
    # The optimum lies in the span of the rows, so a wide design is replaced by a square one
    # with the same inner products.
    features = design[:, :-1]
    kernel = features @ features.T
    kernel.reshape(-1)[:: rows + 1] += _JITTER * (1 + kernel.trace() / rows)
    square = np.ones((rows, rows + 1))
    square[:, :-1] = factor = lapack.dpotrf(kernel.T, lower=True, overwrite_a=True)[0]
    reduced = np.empty((len(start), rows + 1))
    reduced[:, :-1] = lapack.dtrtrs(factor, features @ start[:, :-1].T, lower=True)[0].T
    reduced[:, -1] = start[:, -1]
    reduced = _newton(square, loss, reduced)
    per_row = lapack.dtrtrs(factor, reduced[:, :-1].T, lower=True, trans=1)[0]
    return np.concatenate([per_row.T @ features, reduced[:, -1:]], axis=1)


@cache
def _ridge(columns: int, margins: int = 1) -> Floats:
    return np.tile(np.append(np.ones(columns - 1), _JITTER), margins)


def _newton(design: Floats, loss: Loss, coefficients: Floats) -> Floats:
    ridge = _ridge(design.shape[1])
    margins = coefficients @ design.T

    def objective(length: float) -> float:
        squares = (coefficients - length * step) ** 2
        return loss.value(margins - length * move) + 0.5 * float(squares[:, :-1].sum())

    for _ in range(_MAX_STEPS):
        residuals, state = loss.derivatives(margins)
        step = _step(design, loss, state, residuals @ design + ridge * coefficients)
        move = step @ design.T
        size = np.abs(move).max()
        if size < _LAST_STEP:
            return coefficients - step
        if size > 1:
            # Curvature changes little while margins move by less than one, so such a step always
            # descends. A longer one is halved until it does.
            length, before = 1.0, objective(0)
            while length * size > 1 and objective(length) > before:
                length /= 2
            step, move = length * step, length * move
        coefficients, margins = coefficients - step, margins - move
    raise ArithmeticError("the refit did not converge")


def _step(design: Floats, loss: Loss, state: Floats, gradient: Floats) -> Floats:
    from scipy.linalg import lapack

    if len(gradient) > 1 and gradient.size > _MAX_HESSIAN:
        return _step_without_hessian(design, loss, state, gradient)
    hessian = penalised(loss.hessian(state, design), design.shape[1])
    step = lapack.dposv(hessian.T, gradient.reshape(-1, 1), lower=True, overwrite_a=True)[1]
    return np.reshape(step, gradient.shape)


def _step_without_hessian(design: Floats, loss: Loss, state: Floats, gradient: Floats) -> Floats:
    from scipy.sparse.linalg import LinearOperator, cg

    ridge, shape = _ridge(design.shape[1]), (gradient.size, gradient.size)
    inverse = np.linalg.inv(penalised(loss.mean_hessian(state, design), design.shape[1]))

    def times_hessian(flat: Floats) -> Floats:
        step = flat.reshape(gradient.shape)
        return (loss.curve(state, step @ design.T) @ design + ridge * step).ravel()

    def precondition(flat: Floats) -> Floats:
        return (flat.reshape(gradient.shape) @ inverse).ravel()

    step, _ = cg(
        LinearOperator(shape, times_hessian, dtype=np.float64),
        gradient.ravel().astype(np.float64),
        rtol=1e-4,
        M=LinearOperator(shape, precondition, dtype=np.float64),
    )
    return np.asarray(step).reshape(gradient.shape)
