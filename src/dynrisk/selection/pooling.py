"""One model from the fits to imputed cohorts, by Rubin's rules."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from dynrisk.arguments import check_interval
from dynrisk.errors import InputError, first_few
from dynrisk.joint.fit import Fit
from dynrisk.joint.posterior import Posterior
from dynrisk.joint.prediction import JointPredictor
from dynrisk.joint.specification import Specification
from dynrisk.joint.structure import Structure
from dynrisk.markers.summary import labelled, reported
from dynrisk.numerics.rules import quasi_normals

MOST_IMPUTATIONS = 200


@dataclass(frozen=True, eq=False, repr=False)
class Pooled(JointPredictor):
    """Made by `pool`. With m `fits`, the covariance is their mean one plus (1 + 1/m) times that between them."""

    fits: tuple[Fit | Posterior, ...]

    def __post_init__(self) -> None:
        if not 2 <= len(self.fits) <= MOST_IMPUTATIONS or {type(fit) for fit in self.fits} not in ({Fit}, {Posterior}):
            raise InputError(f"pool takes from 2 to {MOST_IMPUTATIONS} fits of a JointModel, or as many posteriors.")
        for other in self.fits[1:]:
            _require_alike(self.fits[0], other)

    @property
    def model(self) -> Specification:  # type: ignore[override]
        """As stated."""
        return self.fits[0].model

    @cached_property
    def structure(self) -> Structure:  # type: ignore[override]
        """The terms that the fits share, with the ranges of all their cohorts."""
        finest = max((fit.structure for fit in self.fits), key=lambda structure: structure.time_nodes)
        each = {name: np.array([fit.inputs.ranges[name] for fit in self.fits]) for name in finest.inputs.ranges}
        ranges = {name: (float(ends.min()), float(ends.max())) for name, ends in each.items()}
        return replace(finest, inputs=replace(finest.inputs, ranges=ranges))

    @cached_property
    def problem(self) -> str:  # type: ignore[override]
        """Why the first doubtful fit should not be trusted, if there is one."""
        return next((f"in imputation {i}, {fit.problem}" for i, fit in enumerate(self.fits, 1) if fit.problem), "")

    @cached_property
    def _signs(self) -> np.ndarray:
        """What turns each fit's theta so that its root of D agrees with the first's. A column's sign is arbitrary."""
        trajectory, thetas = self.structure.trajectory, np.array([fit.theta for fit in self.fits])
        roots, signs = trajectory.split(thetas)[2], np.ones_like(thetas)
        opposed = (roots * roots[0]).sum(axis=1) < 0
        signs[:, trajectory.blocks.root] = np.where(opposed, -1, 1)[:, np.nonzero(trajectory.free)[1]]
        return signs

    @cached_property
    def theta(self) -> np.ndarray:  # type: ignore[override]
        """The mean of the estimates."""
        return np.mean(self._signs * [fit.theta for fit in self.fits], axis=0)

    def thetas(self, n: int) -> np.ndarray:
        """Of posteriors, at most n of their draws, evenly through them all."""
        if isinstance(self.fits[0], Fit):
            return self.theta[None]
        draws = np.vstack([fit.thetas(-(-n // len(self.fits))) for fit in self.fits])
        return draws[np.arange(min(n, len(draws))) * len(draws) // min(n, len(draws))]

    def uncertain_thetas(self, n: int, seed: int | None) -> np.ndarray:
        """Draws from the pooled estimate's normal distribution, or from the posteriors."""
        fits, m = [fit for fit in self.fits if isinstance(fit, Fit)], len(self.fits)
        if not fits:
            return self.thetas(n)
        within = np.hstack([signs[:, None] * fit.root for signs, fit in zip(self._signs, fits)]) / np.sqrt(m)
        between = (self._signs * [fit.theta for fit in fits] - self.theta).T * np.sqrt((1 + 1 / m) / (m - 1))
        root = np.linalg.qr(np.hstack([within, between]).T, mode="r")
        return self.theta + quasi_normals(n, len(root), seed) @ root

    def _moments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """On the summary's scale: the estimate, the mean covariance, and what the imputations add to that."""
        estimates = np.array([reported(self.structure.trajectory, fit.theta) for fit in self.fits])
        within = np.mean([fit.vcov() for fit in self.fits], axis=0)
        return estimates.mean(axis=0), within, (1 + 1 / len(self.fits)) * np.cov(estimates.T)

    def vcov(self) -> pd.DataFrame:
        """The covariance of the estimates.

        Returns
        -------
        DataFrame
            Rows and columns are those of `summary()`, by part, cause and term.

        Examples
        --------
        >>> np.allclose(pool([fit, fit]).vcov(), fit.vcov())
        True
        """
        _, within, added = self._moments()
        return pd.DataFrame(within + added, self.parameter_index(), self.parameter_index())

    def summary(self, interval: float = 0.95) -> pd.DataFrame:
        """The estimates by Rubin's rules. Limits and p are from Student's t, on the log scale for variances.

        Parameters
        ----------
        interval
            The level of the limits.

        Returns
        -------
        DataFrame
            part, marker, cause, term, estimate, se, lower, upper, p, df, and missing_information: the share of the
            variance that the imputations add.

        Examples
        --------
        >>> float(pool([fit, fit]).summary().missing_information.max())
        0.0
        """
        check_interval(interval)
        estimate, within, added = self._moments()
        se = np.sqrt(np.diag(within + added))
        share, trajectory = np.diag(added) / se**2, self.structure.trajectory
        beta, shapes, root = trajectory.split(estimate)
        positive = np.zeros(len(se), dtype=bool)
        positive[: trajectory.blocks.root.stop] = trajectory.join(0 * beta, np.ones_like(shapes), np.eye(len(root)))
        with np.errstate(all="ignore"):  # nothing may be missing, and a variance on the boundary has no upper limit
            df = (len(self.fits) - 1) / share**2
            margins = stdtrit(df, (1 + interval) / 2) * se * np.array([[-1], [1]])
            lower, upper = np.where(positive, estimate * np.exp(margins / estimate), estimate + margins)
        p = np.where(positive, np.nan, 2 * stdtr(df, -np.abs(estimate) / se))
        columns = {"estimate": estimate, "se": se, "lower": lower, "upper": upper, "p": p}
        return labelled(self.structure.labels, **columns, df=df, missing_information=share)


def _learnt(structure: Structure) -> dict[str, Any]:
    """What each formula's functions took from the data, such as a spline's knots."""
    designs = [design for path in structure.trajectory.paths for design in (path.fixed, path.random)]
    designs += [design for hazard in structure.hazards for design in (hazard.covariates, hazard.association.design)]
    found: dict[str, Any] = {}
    for memory in structure.inputs.memory, structure.strata.memory or {}, *(design.memory for design in designs):
        for call, values in memory.items():
            found.setdefault(call, []).append(values)
    return found | {f"the categories of {name}": levels for name, levels in structure.inputs.levels.items()}


def _require_alike(first: Fit | Posterior, other: Fit | Posterior) -> None:
    one, two = first.structure, other.structure
    if first.model != other.model or one.causes != two.causes:
        raise InputError("Only fits of one model, with the same causes, can be pooled.")
    spans = [(s.n_patients, s.n_events, s.baseline.start, s.baseline.end, s.baseline.bend) for s in (one, two)]
    if spans[0] != spans[1]:
        raise InputError("The imputed cohorts must have the same patients, follow-up and events.")
    learnt, others = _learnt(one), _learnt(two)
    if differing := [call for call in learnt if learnt[call] != others.get(call)]:
        raise InputError(
            f"The imputed cohorts differ in what the model learnt for {first_few(differing)}, so its coefficients mean "
            "different things. State it in the formula, as in ns(age, knots=[50], bounds=[20, 80]), I(age - 50) or "
            "C(stage, levels=[1, 2, 3]), and fit again."
        )
    if one.labels != two.labels:
        raise InputError("The imputed cohorts have different strata, or different levels of a marker.")


def pool(fits: Iterable[Fit | Posterior]) -> Pooled:
    """The fits of one joint model to several imputations of a cohort, as one model (Rubin, 1987).

    Parameters
    ----------
    fits
        Results of `JointModel.fit`, or else of `JointModel.sample`, whose draws then serve together in predictions.
        A spline or centring of an imputed covariate must be stated in the formula, so that it is the same in all.

    Returns
    -------
    Pooled
        It predicts, plans and saves, has `.summary()` and `.vcov()`, and serves in `hazard_ratios` and `contrast`.

    Examples
    --------
    >>> np.allclose(pool([fit, fit]).summary().se, fit.summary().se)
    True
    """
    return Pooled(tuple(fits) if isinstance(fits, Iterable) else (fits,))
