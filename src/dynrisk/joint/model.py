"""The joint model: what a user calls."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dynrisk.arguments import finite_number
from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.layout import Layout
from dynrisk.joint.fit import Fit, fit_joint
from dynrisk.joint.posterior import Posterior
from dynrisk.joint.priors import Priors
from dynrisk.joint.sampling import sample_joint
from dynrisk.joint.specification import Specification
from dynrisk.joint.truth import Truth, known_structure, with_values


@dataclass(frozen=True)
class JointModel(Specification):
    """A mixed model for one marker or several, joined to a hazard for each cause.

        marker k has the path m_k(t) = x_k(t)'beta_k + z_k(t)'b_k,   with all b together N(0, D)
        log hazard(t) = cubic B-spline(t) + w(t)'gamma + alpha'(features of the paths at t)

    See Rizopoulos (2012), Joint Models for Longitudinal and Time-to-Event Data.

    Parameters
    ----------
    marker
        A formula such as `"log(bili) ~ ns(year, df=2) + age"`, a `Marker`, or a list of those.
    random
        The random effects of each marker that states none, such as `"~ year"`.
    hazard
        A formula of covariates, or a dict of them by cause. A covariate may interact with a function of time, and
        `strata(centre)` gives each centre its own baseline.
    association
        A formula such as `"~ value(bili) + slope(bili):drug"`, with the features `value`, `slope`, `area`, `mean` and
        `change(bili, over=1)`. Or a list of features, which then applies to every marker. Or a dict of those by cause.
    baseline_knots
        The interior knots of the log baseline hazard. None gives a penalised spline that adapts to the data.
    association_factor
        A function of time, such as `"log(1 + time)"`, that multiplies every association term.
    covariance
        The form of D: "full", "by_marker" (markers are independent) or "diagonal".

    Examples
    --------
    >>> model = JointModel(["log(bili) ~ year", "albumin ~ year + age"], random="~ year", hazard="~ age",
    ...                    association="~ value(bili) + slope(bili) + value(albumin)")
    """

    def fit(self, cohort: Cohort, *, progress: bool = True) -> Fit:
        """Maximum likelihood, with the default baseline's smoothing chosen by marginal likelihood.

        Parameters
        ----------
        cohort
            The patients to learn from.
        progress
            Whether to show a bar if it takes over two seconds.

        Returns
        -------
        Fit
            It predicts, plans and saves, and has `.summary()`, `.vcov()`, `.loglik`, `.aic` and `.converged`.

        Examples
        --------
        >>> dr.JointModel("y ~ time + time:drug", hazard="~ drug").fit(cohort).converged
        True
        """
        return fit_joint(self, cohort, progress)

    def sample(
        self,
        cohort: Cohort,
        seed: int | None = 0,
        *,
        priors: Priors | None = None,
        chains: int = 4,
        draws: int = 1000,
        cores: int | None = None,
        progress: bool = True,
    ) -> Posterior:
        """The posterior, by Hamiltonian Monte Carlo with the random effects integrated out.

        Parameters
        ----------
        cohort
            The patients to learn from.
        seed
            None is random.
        priors
            By default they are weak, and no change of unit affects them.
        chains, draws
            The `draws` of each chain are doubled, up to three times, until every parameter has R-hat below 1.01 and
            an effective size of at least 400.
        cores
            By default all. The result does not depend on it.
        progress
            Whether to show a bar if it takes over two seconds.

        Returns
        -------
        Posterior
            It predicts, plans and saves, and has `.summary()`, `.parameters()`, `.evidence` and `.converged`.

        Examples
        --------
        >>> model.sample(cohort, seed=1, chains=2).converged
        True
        """
        return sample_joint(self, cohort, priors, seed, chains, draws, cores, progress)

    def with_parameters(
        self,
        *,
        marker: Mapping[str, Any],
        covariance: Sequence[Sequence[float]] | np.ndarray,
        baseline: Mapping[str, Any],
        follow_up: float,
        association: Mapping[str, Mapping[str, float]],
        hazard: Mapping[str, Mapping[str, float]] | None = None,
        sigma: float | Mapping[str, float] | None = None,
        size: float | Mapping[str, float] | None = None,
        cuts: Sequence[float] | Mapping[str, Sequence[float]] | None = None,
        start: float = 0.0,
        varying: Sequence[str] = (),
        id: str = "id",
        time: str = "time",
    ) -> Truth:
        """The model with known parameters, to predict with or to simulate from.

        With no data to learn from, splines need their knots and bounds, and categories their levels:
        `C(sex, levels=['f', 'm'])`, `strata(centre, levels=['a', 'b'])`.

        Parameters
        ----------
        marker
            Term -> coefficient. With a list of markers, one such dict for each marker's name.
        covariance
            D, over the markers' random effects in turn.
        baseline
            Cause -> a constant log hazard, or the coefficients of the cubic B-splines on (`start`, `baseline_knots`,
            `follow_up`). With strata, a dict of those by stratum.
        hazard, association
            Cause -> term -> coefficient, with the terms named as in `summary()`.
        sigma, size, cuts
            Of Gaussian and Student markers, of negative binomial ones, and of ordinal ones after the first cut, which
            is 0. Each is a dict by marker, or serves them all.
        start, follow_up
            The times between which the hazards hold.
        varying
            The covariates that may change within a patient.
        id, time
            The names of those columns.

        Returns
        -------
        Truth

        Examples
        --------
        >>> truth = JointModel("y ~ time", "~ 1").with_parameters(
        ...     marker={"Intercept": 1, "time": 0.2}, sigma=0.3, covariance=[[1]],
        ...     association={"death": {"value": 0.8}}, baseline={"death": -4}, follow_up=10)
        >>> truth.summary().query("part == 'association'").estimate.item()
        0.8
        """
        times = finite_number(start, "start"), finite_number(follow_up, "follow_up", positive=True)
        structure = known_structure(self, Layout(id, time), tuple(varying), tuple(baseline), *times)
        shapes = {"sigma": sigma, "size": size, "cut": cuts}
        return with_values(self, structure, marker, shapes, covariance, hazard or {}, association, baseline)
