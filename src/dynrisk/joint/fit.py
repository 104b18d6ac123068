"""The joint model by maximum likelihood."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from dynrisk.cohort.cohort import Cohort
from dynrisk.joint.ceilings import Ceilings
from dynrisk.joint.likelihood import Likelihood
from dynrisk.joint.prediction import JointPredictor
from dynrisk.joint.search import Problem
from dynrisk.joint.smoothing import Penalty
from dynrisk.joint.specification import Specification
from dynrisk.joint.structure import Structure
from dynrisk.markers.quadrature import FIT_ERROR, shortfall
from dynrisk.markers.start import least_information, rough_information, with_finite_sizes
from dynrisk.markers.summary import reported_root, wald_summary
from dynrisk.numerics.optimise import climb, inverse_root, maximise
from dynrisk.numerics.rules import quasi_normals
from dynrisk.runtime import progress_bar

_ATTEMPTS = 3
_FAR = 0.005  # a rise in the log-likelihood, for each patient, since the quadrature was chosen
_RUNAWAY = 50.0  # a standard error this large, on the log hazard across a covariate's range, means no finite maximum


@dataclass(frozen=True, eq=False, repr=False)
class Fit(JointPredictor):
    """A maximum-likelihood fit. `root` root' is the covariance of theta; `fingerprint` identifies the data.

    `loglik` leaves out the baseline's penalty, and `n_parameters` counts a penalised baseline by its effective number.
    """

    model: Specification
    structure: Structure
    theta: np.ndarray
    root: np.ndarray
    loglik: float
    n_parameters: float
    problem: str
    fingerprint: str
    ceilings: Ceilings | None = None

    @property
    def aic(self) -> float:
        """Akaike's criterion; lower is better."""
        return 2 * (self.n_parameters - self.loglik)

    def summary(self, interval: float = 0.95) -> pd.DataFrame:
        """The estimates, with Wald limits. Those of a variance or a family's shape are found on the log scale.

        Parameters
        ----------
        interval
            The level of the limits.

        Returns
        -------
        DataFrame
            part, marker, cause, term, estimate, se, lower, upper, p.

        Examples
        --------
        >>> row = fit.summary().set_index("term").loc["value"]
        >>> bool(row.lower < 0.8 < row.upper)  # the true association
        True
        """
        self.warn_unless_converged()
        return wald_summary(self.structure.trajectory, self.structure.labels, self.theta, self.root, interval)

    def vcov(self) -> pd.DataFrame:
        """The covariance of the estimates.

        Returns
        -------
        DataFrame
            Rows and columns are those of `summary()`, by part, cause and term.

        Examples
        --------
        >>> np.allclose(np.diag(fit.vcov()), fit.summary().se ** 2)
        True
        """
        self.warn_unless_converged()
        root = reported_root(self.structure.trajectory, self.theta, self.root)
        return pd.DataFrame(root @ root.T, self.parameter_index(), self.parameter_index())

    def uncertain_thetas(self, n: int, seed: int | None) -> np.ndarray:
        """Draws from the estimate's normal distribution, held under any ceilings."""
        moves = quasi_normals(n, len(self.theta), seed) @ self.root.T
        return self.theta + (moves if self.ceilings is None else self.ceilings.applied(moves))


def fit_joint(model: Specification, cohort: Cohort, progress: bool) -> Fit:
    """See `JointModel.fit`."""
    problem = Problem.of(model, cohort)
    structure, theta, penalty = problem.structure, problem.start.copy(), Penalty(problem)
    least = least_information(structure.trajectory, problem.covariance, len(theta))
    with progress_bar("Fitting", progress, unit=" likelihoods") as bar:

        def counted(likelihood: Likelihood, thetas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            bar.update(len(thetas))
            return with_finite_sizes(structure.trajectory, likelihood.totals)(thetas)

        def information(likelihood: Likelihood) -> np.ndarray:
            return rough_information(likelihood.scores(theta), least)

        def improve(likelihood: Likelihood) -> np.ndarray:
            objective = partial(counted, likelihood)
            root = inverse_root(information(likelihood) + penalty.matrix)[0]
            theta[:] = climb(penalty.on(objective), theta, root, goal=0.5)
            if penalty.precisions.size:
                theta[:] = penalty.choose(objective, theta, information(likelihood))
            return theta

        # In a small cohort the maximum can lie far from where the quadrature was chosen, so it is chosen again there.
        for attempt in range(_ATTEMPTS):
            structure, likelihood, fault = problem.approach(structure, improve, FIT_ERROR, strictness=4**attempt)
            objective = penalty.on(partial(counted, likelihood))
            before = objective(theta[None])[0][0]
            best = maximise(objective, theta, inverse_root(information(likelihood) + penalty.matrix)[0], least)
            rise, best = best.value - before, penalty.settle(partial(counted, likelihood), best, least)
            runaway = _runaway(problem, best.root)
            settled = rise < _FAR * len(cohort) and not best.problem
            if settled or runaway or fault or shortfall(likelihood.batch) or not np.isfinite(best.value):
                break
            theta[:] = best.point
    if likelihood.batch.scattered:  # the estimate needs fewer points than its log-likelihood does
        likelihood = likelihood.calibrated(best.point, FIT_ERROR, strictness=8)
    loglik = float(likelihood.log_likelihoods(best.point).sum())
    fault = runaway or best.problem or fault or shortfall(likelihood.batch)
    size, root = penalty.effective_parameters(best.root), penalty.widened(best)
    ceilings = Ceilings.of(problem, penalty.typical, best.point, root) if penalty.typical else None
    fit = Fit(model, structure, best.point, root, loglik, size, fault, problem.fingerprint, ceilings)
    fit.warn_unless_converged()
    return fit


def _runaway(problem: Problem, root: np.ndarray) -> str:
    """Why a coefficient has no finite maximum, if one has none. The score vanishes there too."""
    structure, histories, outcomes = problem.structure, problem.histories, problem.outcomes
    stratum = structure.stratum(histories, np.arange(len(histories)), outcomes.stop)
    for k, (cause, hazard) in enumerate(zip(structure.causes, structure.hazards)):
        names = np.array(structure.strata.names(hazard.strata))
        for name in dict.fromkeys(names):
            events = outcomes.stop[(outcomes.cause == k + 1) & (names[stratum] == name)]
            if not len(events):
                return f"the stratum {name} has no event of {cause}. Merge strata, or use sample()"
            if structure.baseline.bend is None and not structure.baseline.splines(events).any(axis=0).all():
                return f"a stretch between the baseline knots has no event of {cause}. Use fewer knots, or sample()"
    no_path = np.zeros((len(histories), structure.trajectory.n_functions))
    ranges = np.ptp(structure.links.columns(histories, no_path, outcomes.stop[:, None])[:, 0], axis=0)
    errors = np.linalg.norm(root[structure.column_slots], axis=1) * ranges
    if (errors > _RUNAWAY).any():
        label = structure.labels[structure.column_slots[errors.argmax()]]
        return (
            f"the coefficient of {label.term!r} for {label.cause} runs to infinity, as when a group has no events. "
            "Merge groups, drop the term, or use sample()"
        )
    return ""
