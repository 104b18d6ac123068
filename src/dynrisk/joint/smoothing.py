"""The baseline's roughness, and how much of it a maximum-likelihood fit is allowed."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from dynrisk.cohort.histories import Changes
from dynrisk.joint.search import Problem
from dynrisk.numerics.optimise import Maximum, Objective, climb, derivatives, finish, inverse_root, maximise

_FIRST_PRECISION = 100.0
_LOG_PRECISIONS = np.arange(-4, 16, 0.02)  # from a second difference with an SD of 7 to a straight line
_MEAN_SD = 0.1  # of a second difference: a hump needs about 0.2, and a steady rise 0.05
# Where most events lie in intervals, little or nothing tells the hazard's course within one. Laplace's approximation
# fails there, and would choose spikes. So the SD of a second difference is held to 0.3.
_LEAST_WITH_INTERVALS = 0.3**-2
_ROUNDS = 8
_SAME_INFORMATION = 0.25  # a squared distance in standard errors, nearly all of it in the baseline
_SETTLED = 0.02  # a gain in the log marginal likelihood


def typical_baselines(problem: Problem) -> list[np.ndarray]:
    """For each cause, what takes theta to the spline coefficients of a typical patient: (strata, splines, parameters).

    That patient has mean covariates and flat markers at their means. Priors and penalties go on their log hazard, as
    the baseline's own would change with the origin of a covariate or a marker.
    """
    structure, trajectory, baseline = problem.structure, problem.structure.trajectory, problem.structure.baseline
    flat = []
    for number, (path, at) in enumerate(zip(trajectory.paths, trajectory.spans)):
        x = path.matrices(problem.histories.of_marker(number))[0]
        flat.append(np.linalg.solve(x.T @ x, x.sum(axis=0) * np.mean(x @ problem.start[at.beta])))
    some = replace(problem.histories.take(problem.probed()), changes=Changes())
    paths = trajectory.coefficients(some, np.concatenate(flat), np.zeros(trajectory.n_effects))
    times = baseline.nodes(baseline.breaks[:-1], baseline.breaks[1:], 4)[0].ravel()
    functions, coefficients = structure.links.on_grid(some, times), structure.links.coefficients(some, paths)
    if len(functions) == 1:
        coefficients = coefficients.mean(axis=0, keepdims=True)
    mean = np.tensordot(functions, coefficients, ((0, 2), (0, 2))) / len(functions)
    as_splines, identity = np.linalg.lstsq(baseline.splines(times), mean)[0], np.eye(len(problem.start))
    result = []
    for k, slots in enumerate(structure.spline_slots):
        own = structure.links.cause == k
        result.append(identity[np.unique(slots, axis=0)] + as_splines[:, own] @ identity[structure.column_slots[own]])
    return result


class Penalty:
    """The sum over causes of precision x |second differences of the typical patient's coefficients|^2 / 2.

    Given knots have none.
    """

    def __init__(self, problem: Problem) -> None:
        structure, size = problem.structure, len(problem.start)
        self.typical, self._bends, self._slots = [], [], []
        if structure.baseline.bend is not None:
            differences = structure.baseline.level_rise_and_bends()[2:]
            self.typical = typical_baselines(problem)
            self._bends = [(differences @ typical).reshape(-1, size) for typical in self.typical]
            self._slots = [np.flatnonzero([label.cause == c for label in structure.labels]) for c in structure.causes]
        cause, vague = problem.outcomes.cause, problem.outcomes.clear < problem.outcomes.stop
        mostly_vague = 2 * np.bincount(cause, vague)[1:] > np.bincount(cause)[1:]
        self._least = np.where(mostly_vague, _LEAST_WITH_INTERVALS, 0)
        self.precisions, self.matrix = np.full(len(self._bends), _FIRST_PRECISION), np.zeros((size, size))
        self._update()

    def _update(self) -> None:
        self.matrix[:] = sum(precision * bends.T @ bends for precision, bends in zip(self.precisions, self._bends))

    def on(self, log_likelihood: Objective) -> Objective:
        """The penalised log-likelihood, which follows any later change of the precisions."""

        def penalised(thetas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            values, scores = log_likelihood(thetas)
            for precision, bends in zip(self.precisions, self._bends):
                differences = thetas @ bends.T
                values, scores = (
                    values - precision * (differences**2).sum(axis=1) / 2,
                    scores - precision * differences @ bends,
                )
            return values, scores

        return penalised

    def choose(self, log_likelihood: Objective, theta: np.ndarray, information: np.ndarray) -> np.ndarray:
        """Set the precisions, and return theta with the hazards' coefficients to match. `information` may be rough.

        Each maximises Laplace's approximation to the marginal likelihood of its cause's coefficients, in turn with
        those coefficients (Wood, 2017, Generalized Additive Models, 6.6). The markers' parameters stay where they are.
        """
        objective, theta, roots = self.on(log_likelihood), theta.copy(), []
        for slots in self._slots:
            block = np.ix_(slots, slots)
            roots.append(np.eye(len(theta))[:, slots] @ inverse_root(information[block] + self.matrix[block])[0])
        gain = np.inf
        for count in range(_ROUNDS if roots else 0):
            last_gain, gain = gain, 0.0
            for k, root in enumerate(roots):
                _, gradient, curvature = derivatives(objective, theta, root)
                root = root @ inverse_root(curvature)[0]
                profile = _Profile(self.precisions[k], self._bends[k], theta, gradient, root)
                self.precisions[k], rise, roots[k] = profile.best(self._least[k])
                gain += rise
            self._update()
            theta = climb(objective, theta, np.hstack(roots), goal=0.05)
            if gain < _SETTLED or (count > 2 and gain > last_gain):  # the latter is going round in circles
                break
        return theta

    def settle(self, log_likelihood: Objective, best: Maximum, least: np.ndarray) -> Maximum:
        """The same once more at the maximum, with all of its information, so that the way there leaves no trace."""
        if best.problem or not self._bends:
            return best
        objective, theta, root = self.on(log_likelihood), best.point, best.root
        for k, bends in enumerate(self._bends):
            gradient = objective(theta[None])[1][0]
            self.precisions[k], _, root = _Profile(self.precisions[k], bends, theta, gradient, root).best(
                self._least[k]
            )
        self._update()
        found = finish(objective, theta, root, _SAME_INFORMATION)
        return maximise(objective, found.point, root, least) if found.problem else found

    def widened(self, best: Maximum) -> np.ndarray:
        """The root of a covariance that allows for not knowing the precisions. Else limits are too narrow."""
        if best.problem or not self._bends:
            return best.root
        root = best.root
        for precision, bends, least in zip(self.precisions, self._bends, self._least):
            root = _Profile(precision, bends, best.point, np.zeros(len(root)), root).averaged_root(least)
        # The axes came from an SVD, whose signs and order can jump with rounding. Draws from the root should not.
        return best.root @ _symmetric_root(np.linalg.solve(best.root, root))

    def effective_parameters(self, root: np.ndarray) -> float:
        """The trace of (penalised information)^-1 x information, where `root` root' is that inverse."""
        return len(root) - float(np.sum(root * (self.matrix @ root)))


def _symmetric_root(root: np.ndarray) -> np.ndarray:
    left, singular, _ = np.linalg.svd(root)
    return left * singular @ left.T


class _Profile:
    """What other precisions would give for one cause, were the log-likelihood quadratic.

    `gradient` and `root` are the penalised ones at the present `precision`. In the penalty's principal `axes`, another
    precision only scales the information. Arrays have a row for each candidate, and a last one for the present.
    """

    def __init__(
        self, precision: float, bends: np.ndarray, theta: np.ndarray, gradient: np.ndarray, root: np.ndarray
    ) -> None:
        left, singular, axes = np.linalg.svd(bends @ root)
        along, weights = np.zeros((2, len(axes)))
        along[: len(singular)] = singular * (bends @ theta @ left)
        weights[: len(singular)] = np.minimum(singular**2, 1 / precision)  # more would mean negative information
        self.axes, self.precisions = root @ axes.T, np.append(np.exp(_LOG_PRECISIONS), precision)
        change = (self.precisions - precision)[:, None]
        self.scales, slopes = 1 + change * weights, gradient @ self.axes - change * along
        self.moves = slopes / self.scales
        twice = (slopes * self.moves - np.log(self.scales)).sum(axis=1) - change[:, 0] * np.sum((bends @ theta) ** 2)
        self.log_marginal = (twice + len(bends) * np.log(self.precisions)) / 2

    def _from(self, least: float) -> np.ndarray:
        return np.where(self.precisions < least, -np.inf, self.log_marginal)[:-1]

    def best(self, least: float) -> tuple[float, float, np.ndarray]:
        """The best precision from `least` on, its gain, and the root of the covariance that it gives."""
        best = self._from(least).argmax()
        gain = self.log_marginal[best] - self.log_marginal[-1]
        return self.precisions[best], gain, self.axes / np.sqrt(self.scales[best])

    def averaged_root(self, least: float) -> np.ndarray:
        """The root of theta's mean squared error over the precision's posterior, whose SD has an exponential prior."""
        sds = self.precisions[:-1] ** -0.5
        weights = np.append(softmax(self._from(least) + np.log(sds) - sds / _MEAN_SD), 0)
        return self.axes @ np.linalg.cholesky(
            np.diag(weights @ (1 / self.scales)) + self.moves.T * weights @ self.moves
        )
