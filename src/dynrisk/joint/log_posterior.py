"""The density that is sampled, and its mode."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dynrisk.errors import ConvergenceWarning, warn
from dynrisk.joint.likelihood import Likelihood, with_extremes
from dynrisk.joint.priors import Priors, prior_terms
from dynrisk.joint.search import Problem
from dynrisk.joint.structure import Structure
from dynrisk.kernels.prior import PriorTerms, add_log_prior, to_thetas
from dynrisk.markers.quadrature import SAMPLE_ERROR
from dynrisk.numerics.optimise import Maximum, Objective, climb, derivatives, inverse_root, maximise
from dynrisk.runtime import groups, in_threads

_POINTS_AT_ONCE = 50


@dataclass(frozen=True)
class LogPosterior:
    """The unnormalised log posterior and its gradient, at rows of the sampler's coordinates."""

    structure: Structure
    likelihood: Likelihood
    prior: PriorTerms

    def thetas(self, xs: np.ndarray) -> np.ndarray:
        """The same points as theta."""
        return to_thetas(np.array(xs, order="C", ndmin=2), self.prior.rows)

    def __call__(self, xs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        thetas = self.thetas(xs)
        values, gradients = self.likelihood.totals(thetas)
        add_log_prior(self.prior, np.array(xs, order="C", ndmin=2), thetas, values, gradients)
        return values, gradients

    def values(self, xs: np.ndarray, cores: int) -> np.ndarray:
        """The log posterior alone, at many points, for half the cost. It is NaN or -inf where it overflows."""

        def of(rows: np.ndarray) -> np.ndarray:
            thetas = self.thetas(xs[rows])
            with np.errstate(all="ignore"):
                values = self.likelihood.log_likelihoods(thetas).sum(axis=0)
            add_log_prior(self.prior, xs[rows], thetas, values, np.zeros_like(thetas))
            return values

        return np.concatenate(in_threads(of, groups(len(xs), min(_POINTS_AT_ONCE, -(-len(xs) // cores))), cores))

    def stand_ins(self, mode: Maximum) -> Iterator[Objective]:
        """Densities like this one, cheapest first. Where measured values need many nodes, a few come close."""
        yield self._quadratic(mode)
        if self.likelihood.batch.has_values and not self.likelihood.batch.scattered:
            for rule in (3, 2, 2, 1), (4, 3, 2), (6, 4, 2):
                yield replace(self, likelihood=self.likelihood.with_rule(rule))

    def _quadratic(self, mode: Maximum) -> Objective:
        """The same prior, with a log-likelihood that is quadratic around the mode. It costs next to nothing."""

        def log_prior(xs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            values, gradients = np.zeros(len(xs)), np.zeros(xs.shape)
            add_log_prior(self.prior, np.array(xs, order="C"), self.thetas(xs), values, gradients)
            return values, gradients

        at_mode, slope, of_prior = derivatives(log_prior, mode.point, mode.root)
        whiten = np.linalg.inv(mode.root)
        information = whiten.T @ (np.eye(len(whiten)) - of_prior) @ whiten

        def density(xs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            (values, gradients), away = log_prior(xs), xs - mode.point
            falls = away @ information
            return values + mode.value - at_mode - ((slope + falls / 2) * away).sum(axis=1), gradients - slope - falls

        return density

    def calibrated(self, centre: np.ndarray, points: np.ndarray, strictness: float = 1.0) -> "LogPosterior":
        """The same density, with a quadrature that also serves wherever the chains went."""
        probes = with_extremes(self.structure, self.thetas(centre), self.thetas(points))
        return replace(self, likelihood=self.likelihood.calibrated(probes, SAMPLE_ERROR, strictness))


def _coordinates(root: np.ndarray) -> np.ndarray:
    """L as log SDs, on the diagonal, and atanh partial correlations."""
    rest = np.sqrt(np.cumsum(root[:, ::-1] ** 2, axis=1)[:, ::-1])
    partial_correlations = np.divide(root, rest, out=np.zeros_like(root), where=np.tri(len(root), k=-1, dtype=bool))
    return np.arctanh(partial_correlations) + np.diag(np.log(rest[:, 0]))


def posterior_mode(problem: Problem, priors: Priors) -> tuple[LogPosterior, Maximum]:
    """The log posterior, with its quadrature chosen near the mode, and Laplace's approximation."""
    prior, trajectory, x = prior_terms(priors, problem), problem.structure.trajectory, problem.start.copy()
    of_d = trajectory.blocks.root
    x[of_d] = _coordinates(trajectory.split(x)[2])[trajectory.free]
    of_prior = prior.normal.T @ prior.normal + prior.bend_powers.min() / prior.bend_rate * prior.bends.T @ prior.bends

    def rough_root(target: LogPosterior) -> np.ndarray:
        scores = target.likelihood.scores(target.thetas(x))
        scores[:, of_d] = 0
        information = scores.T @ scores + of_prior
        information[of_d, of_d] = np.eye(of_d.stop - of_d.start) * len(scores) / 4
        return inverse_root(information)[0]

    def improve(likelihood: Likelihood) -> np.ndarray:
        target = LogPosterior(problem.structure, likelihood, prior)
        x[:] = climb(target, x, rough_root(target), goal=0.3)
        return target.thetas(x)

    structure, likelihood, fault = problem.approach(problem.structure, improve, SAMPLE_ERROR)
    if fault:
        warn(f"The posterior is not exact: {fault}.", ConvergenceWarning)
    target = LogPosterior(structure, likelihood, prior)
    mode = maximise(target, x, rough_root(target), rounds=1)
    likelihood.batch.mode_tolerance = 1e-2  # the nodes make up for a centre 0.1 SD off the mode
    return target, mode
