"""The joint model by maximum likelihood."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dynrisk.data.cohort import Cohort
from dynrisk.data.histories import Histories
from dynrisk.data.splines import b_splines
from dynrisk.joint.model import JointModel
from dynrisk.joint.prediction import JointPredictor
from dynrisk.joint.structure import Structure
from dynrisk.mixed.model import MixedFit, fit_mixed
from dynrisk.mixed.optimise import climb, inverse_root, maximise
from dynrisk.mixed.summary import quasi_normals, wald_summary
from dynrisk.runtime import progress_bar

_QUADRATURE_ERROR = 1e-5  # in each patient's log-likelihood, along each axis
_RUNAWAY = 50.0  # a standard error this large, on the log hazard across a covariate's range, means no finite maximum


@dataclass(frozen=True, eq=False, repr=False)
class Fit(JointPredictor):
    """A maximum-likelihood fit. `root` root' is the covariance of theta; `fingerprint` identifies the data."""

    model: JointModel
    structure: Structure
    theta: np.ndarray
    root: np.ndarray
    loglik: float
    problem: str
    fingerprint: str

    @property
    def aic(self) -> float:
        """Akaike's criterion; lower is better."""
        return 2 * (len(self.theta) - self.loglik)

    def summary(self, interval: float = 0.95) -> pd.DataFrame:
        """part, cause, term, estimate, se, lower, upper, p."""
        self.warn_unless_converged()
        return wald_summary(self.structure.trajectory, self.structure.labels, self.theta, self.root, interval)

    def uncertain_thetas(self, n: int, seed: int | None) -> np.ndarray:
        """Draws from the estimate's normal distribution."""
        return self.theta + quasi_normals(n, len(self.theta), seed) @ self.root.T


def starting_point(structure: Structure, mixed: MixedFit, cohort: Cohort) -> np.ndarray:
    """The mixed model, with constant hazards that ignore the marker."""
    theta = np.zeros(len(structure.labels))
    theta[: len(mixed.theta)] = mixed.theta
    for k, cause in enumerate(structure.causes, 1):
        theta[structure.slots("baseline", cause)] = np.log(np.sum(cohort.cause == k) / cohort.event_time.sum())
    return theta


def _outer_product_root(scores: np.ndarray) -> np.ndarray:
    information = scores.T @ scores
    return inverse_root(information + 1e-4 * np.diag(np.diag(information)))[0]


def fit_joint(model: JointModel, structure: Structure, histories: Histories, cohort: Cohort, progress: bool) -> Fit:
    """Climb on a coarse quadrature, then choose each patient's nodes by measured error and finish on those."""
    theta = starting_point(structure, fit_mixed(structure.trajectory, histories, reml=False), cohort)
    batch = structure.likelihood(histories, cohort.event_time, cohort.cause)
    batch.use_nodes(np.full((len(histories), len(structure.index.random)), 3))
    with progress_bar("Fitting", progress, unit=" likelihoods") as bar:

        def objective(thetas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            bar.update(len(thetas))
            return batch.totals(thetas)

        theta = climb(objective, theta, _outer_product_root(batch.scores(theta)), goal=1.0)
        batch.calibrate(lambda: batch.log_likelihoods(theta), _QUADRATURE_ERROR, least=3)
        best = maximise(objective, theta, _outer_product_root(batch.scores(theta)))
    problem = _runaway(structure, histories, cohort, best.root) or best.problem
    fit = Fit(model, structure, best.point, best.root, best.value, problem, histories.fingerprint(cohort))
    fit.warn_unless_converged()
    return fit


def _runaway(structure: Structure, histories: Histories, cohort: Cohort, root: np.ndarray) -> str:
    """Why a coefficient has no finite maximum, if one has none. The score vanishes there too."""
    errors = structure.coefficients(np.linalg.norm(root, axis=1))[0] * np.ptp(structure.covariates(histories), axis=0)
    for k, cause in enumerate(structure.causes):
        if not b_splines(cohort.event_time[cohort.cause == k + 1], structure.knots).any(axis=0).all():
            return f"a stretch between the baseline knots has no event of {cause}. Use fewer knots, or sample()"
        if (errors[k] > _RUNAWAY).any():
            term = structure.covariate_names[errors[k].argmax()]
            return (
                f"the coefficient of {term!r} for {cause} runs to infinity, as when a group has no events. "
                "Merge groups, drop the term, or use sample()"
            )
    return ""
