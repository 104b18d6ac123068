"""The joint model by maximum likelihood."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.histories import Histories
from dynrisk.joint.model import JointModel
from dynrisk.joint.prediction import JointPredictor
from dynrisk.joint.search import approach, floored_covariance, starting_point
from dynrisk.joint.structure import Structure
from dynrisk.kernels.batch import Batch
from dynrisk.markers.mixed import fit_mixed
from dynrisk.markers.summary import wald_summary
from dynrisk.numerics.optimise import climb, inverse_root, maximise
from dynrisk.numerics.rules import quasi_normals
from dynrisk.numerics.splines import b_splines
from dynrisk.runtime import progress_bar

_QUADRATURE_ERROR = 1e-5  # in each patient's log-likelihood, along each axis
_ATTEMPTS = 3
_FAR = 0.005  # a rise in the log-likelihood, for each patient, since the quadrature was chosen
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


def _outer_product_root(scores: np.ndarray, covariance: np.ndarray, p: int) -> np.ndarray:
    """A rough root of theta's covariance. L gets one patient's worth more, as its scores vanish where D is singular."""
    information = scores.T @ scores
    extra, rows = 1e-4 * np.diag(information), np.tril_indices(len(covariance))[0]
    extra[p + 1 : p + 1 + len(rows)] += 1 / np.diag(covariance)[rows]
    return inverse_root(information + np.diag(extra))[0]


def fit_joint(model: JointModel, structure: Structure, histories: Histories, cohort: Cohort, progress: bool) -> Fit:
    """See `JointModel.fit`."""
    mixed = fit_mixed(structure.trajectory, histories, reml=False)
    covariance = floored_covariance(mixed, histories)
    theta = starting_point(structure, mixed, covariance, cohort)
    with progress_bar("Fitting", progress, unit=" likelihoods") as bar:

        def objective(batch: Batch, thetas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            bar.update(len(thetas))
            return batch.totals(thetas)

        def rough_root(batch: Batch) -> np.ndarray:
            return _outer_product_root(batch.scores(theta), covariance, len(structure.index.fixed))

        def improve(batch: Batch) -> np.ndarray:
            theta[:] = climb(partial(objective, batch), theta, rough_root(batch), goal=1.0)
            return theta

        # In a small cohort the maximum can lie far from where the quadrature was chosen, so it is chosen again there.
        for attempt in range(_ATTEMPTS):
            move = (lambda _: theta) if attempt else improve
            # With fewer than 3 nodes the score strays from the log-likelihood's derivative.
            structure, batch = approach(structure, histories, cohort, move, _QUADRATURE_ERROR / 10**attempt, least=3)
            before = batch.totals(theta)[0][0]
            best = maximise(partial(objective, batch), theta, rough_root(batch))
            runaway = _runaway(structure, histories, cohort, best.root)
            settled = best.value - before < _FAR * len(cohort) and not best.problem
            if settled or runaway or not np.isfinite(best.value):
                break
            theta[:] = best.point
    problem = runaway or best.problem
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
