"""AUC, Brier score, IPA, observed over expected risk and net benefit, each with its influence function.

Cases have the cause within the window; all others, competing events included, are controls.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dynrisk.errors import InputError
from dynrisk.scoring.censoring import WindowOutcomes

_ROUNDING = 1e-20  # a Brier score this small is the square of a rounding error: all had the same outcome


class Statistic(NamedTuple):
    """An estimate whose error is, to first order, the mean of the patients' `influence`."""

    estimate: float
    influence: np.ndarray

    @property
    def se(self) -> float:
        """The standard error."""
        n = len(self.influence)
        return float(self.influence.std(ddof=1) / np.sqrt(n)) if n > 1 else np.nan

    def minus(self, other: "Statistic") -> "Statistic":
        """The paired difference from a statistic of the same patients."""
        return Statistic(self.estimate - other.estimate, self.influence - other.influence)

    @classmethod
    def mean(cls, each: Sequence["Statistic"]) -> "Statistic":
        """The mean of statistics of the same patients, such as the repeats of a cross-validation."""
        estimates, influences = zip(*each)
        return cls(sum(estimates) / len(each), np.mean(influences, axis=0))


UNDEFINED = Statistic(np.nan, np.array([np.nan]))


def _share_below(rank: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """For each patient, the share of the weight that has a lower rank, with half of that of the same rank."""
    at = np.bincount(rank, weight) / weight.sum()
    return (np.cumsum(at) - at / 2)[rank]


def auc(risk: np.ndarray, case_weight: np.ndarray, control_weight: np.ndarray) -> float:
    """The weighted chance that a case has a higher risk than a control; a tie counts half.

    The weights may be indicators, censoring weights, or known probabilities of being a case and a control.
    All pairs count, a patient with itself included. NaN if a risk is NaN or either weight sums to 0.

    >>> auc([0.1, 0.4, 0.4, 0.8], [0, 0, 1, 1], [1, 1, 0, 0])
    0.875
    """
    risk, cases, controls = (np.asarray(x, dtype=float) for x in (risk, case_weight, control_weight))
    if risk.ndim != 1 or not risk.shape == cases.shape == controls.shape or (np.fmin(cases, controls) < 0).any():
        raise InputError("auc takes three arrays of one length, and no negative weight.")
    if np.isnan(risk).any() or not (cases.sum() > 0 and controls.sum() > 0):
        return np.nan
    return float(np.average(_share_below(np.unique(risk, return_inverse=True)[1], controls), weights=cases))


def censored_auc(risk: np.ndarray, case: np.ndarray, window: WindowOutcomes) -> Statistic:
    """The AUC under censoring weights."""
    cases, controls = window.weight * case, window.weight * ~case
    if np.isnan(estimate := auc(risk, cases, controls)):
        return UNDEFINED
    rank = np.unique(risk, return_inverse=True)[1]
    as_case = cases / cases.mean() * (_share_below(rank, controls) - estimate)
    as_control = controls / controls.mean() * (1 - _share_below(rank, cases) - estimate)
    direct = as_case + as_control
    return Statistic(estimate, direct + window.influence_of_weights(direct))


def weighted_mean(values: np.ndarray, window: WindowOutcomes) -> Statistic:
    """The mean of values that censoring hides. That of the case indicator is the Aalen-Johansen estimate."""
    terms = window.weight * values
    return Statistic(float(terms.mean()), terms - terms.mean() + window.influence_of_weights(terms))


def brier(risk: np.ndarray, case: np.ndarray, window: WindowOutcomes) -> Statistic:
    """The mean squared difference between risk and outcome."""
    return weighted_mean((case - risk) ** 2, window)


def null_brier(case: np.ndarray, window: WindowOutcomes) -> Statistic:
    """The Brier score of giving everyone the Aalen-Johansen estimate.

    That estimate minimises the score, so its own error adds nothing to first order.
    """
    return brier(np.full(len(case), np.mean(window.weight * case)), case, window)


def ipa(model: Statistic, null: Statistic) -> Statistic:
    """The index of prediction accuracy, 1 - Brier score / null Brier score."""
    if not null.estimate > _ROUNDING:
        return UNDEFINED
    ratio = model.estimate / null.estimate
    return Statistic(1 - ratio, (ratio * null.influence - model.influence) / null.estimate)


def net_benefit(treated: np.ndarray, threshold: float, cause: int, window: WindowOutcomes) -> Statistic:
    """P(treated) (F - (1 - F) threshold / (1 - threshold)), with F the Aalen-Johansen estimate among the treated."""
    terms = np.zeros(len(treated))
    if not treated.any():
        return Statistic(0.0, terms)
    if not (own := window.among(treated)).observable:
        return UNDEFINED
    incidence = weighted_mean(own.cause == cause, own)
    terms[treated] = (incidence.estimate + incidence.influence - threshold) / (1 - threshold)
    estimate = float(treated.mean() * (incidence.estimate - threshold) / (1 - threshold))
    return Statistic(estimate, terms - estimate)


def observed_over_expected(risk: np.ndarray, case: np.ndarray, window: WindowOutcomes) -> Statistic:
    """The cumulative incidence over the mean risk."""
    observed, expected = weighted_mean(case, window), float(risk.mean())
    if expected == 0:
        return UNDEFINED
    ratio = observed.estimate / expected
    return Statistic(ratio, (observed.influence - ratio * (risk - expected)) / expected)
