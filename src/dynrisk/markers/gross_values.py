"""Values so far from a patient's others that a Gaussian model cannot hold them, as when one is in another unit."""

from collections.abc import Callable

import numpy as np

from dynrisk.cohort.histories import Histories
from dynrisk.errors import InputError, first_few, warn
from dynrisk.kernels.batch import Batch
from dynrisk.markers.trajectory import Trajectory

GROSS = 10.0
"""A leave-one-out z past this is gross."""
LARGEST_RISE = 1.25
"""In sigma, that gross values may cause."""

# Many gross values inflate sigma until none of them stands out. The other values' z then has a spread below this.
_MASKED_SPREAD = 0.2
_MASKED_GROSS = 2.5
_MASKED_RISE = 4.0

Fitter = Callable[[Trajectory, Histories], tuple[np.ndarray, Batch]]


class GrossValueError(InputError):
    """Gross values would distort the fit."""


def _left_out_z(alone: Trajectory, own: Histories, theta: np.ndarray, batch: Batch) -> np.ndarray:
    """Each value less its prediction from the patient's others, over that difference's SD."""
    means, roots = batch.gaussian_paths(theta)
    basis, sigma = alone.paths[0].at_values(own), np.exp(theta[alone.blocks.shapes])
    leverage = (np.einsum("nk,nkq->nq", basis, roots[own.patient]) ** 2).sum(axis=1) / sigma**2
    residual = own.value - np.einsum("nk,nk->n", basis, means[own.patient])
    return np.where(own.censoring == 0, residual / (sigma * np.sqrt(np.maximum(1 - leverage, 1e-12))), 0.0)


def _gross(alone: Trajectory, own: Histories, theta: np.ndarray, z: np.ndarray, limit: float) -> np.ndarray:
    """A gross value makes its neighbours look so too. So each patient's worst is taken out, until none is left."""
    gross, size = np.zeros(len(z), dtype=bool), np.abs(z)
    while (size > limit).any():
        worst = np.zeros(len(own))
        np.maximum.at(worst, own.patient, size)
        gross |= (size > limit) & (size == worst[own.patient])
        rest, size = own.rows(~gross), np.zeros(len(z))
        size[~gross] = np.abs(_left_out_z(alone, rest, theta, alone.batch(rest)))
    return gross


def screened(alone: Trajectory, own: Histories, fit: Fitter, outliers: str) -> tuple[np.ndarray, np.ndarray]:
    """One marker's theta from `fit`, and which of its values to keep, by the cohort's option `outliers`."""
    (theta, batch), everything = fit(alone, own), np.ones(len(own.value), dtype=bool)
    if outliers == "keep" or own.censoring.all() or alone.paths[0].family_name != "gaussian":
        return theta, everything

    def without(gross: np.ndarray) -> tuple[np.ndarray, float]:
        cleaned = fit(alone, own.rows(~gross))[0] if gross.any() else theta
        return cleaned, np.exp((theta - cleaned)[alone.blocks.shapes]).item()

    z = _left_out_z(alone, own, theta, batch)
    gross = _gross(alone, own, theta, z, GROSS)
    cleaned, rise = without(gross)
    lower, upper = np.quantile(z[own.censoring == 0], [0.25, 0.75])
    if (upper - lower) / 1.35 < _MASKED_SPREAD:
        unmasked, further_rise = without(_gross(alone, own, theta, z, _MASKED_GROSS))
        if further_rise > _MASKED_RISE:
            gross = _gross(alone, own, unmasked, _left_out_z(alone, own, unmasked, batch), GROSS)
            cleaned, rise = without(gross)
    if not gross.any():
        return theta, everything
    found = zip(own.value[gross], own.ids[own.patient[gross]], own.time[gross])
    listed = first_few((f"{value:.4g} (patient {id}, time {time:.4g})" for value, id, time in found), 10)
    what = f"values of {alone.paths[0].name} that lie over {GROSS:g} SDs from the patient's others: {listed}"
    if outliers == "exclude":
        warn(f"Excluded {gross.sum()} {what}.")
        return cleaned, ~gross
    if rise > LARGEST_RISE:
        raise GrossValueError(
            f"There are {what}. They make sigma {rise:.2f} times as large, which would distort every patient's risk. "
            "Correct them (are they in another unit?), transform the marker, give the cohort outliers='exclude' or "
            "'keep', or use Marker(..., family='student')."
        )
    warn(f"There are {what}. They are kept, as they raise sigma by only {rise - 1:.0%}.")
    return theta, everything
