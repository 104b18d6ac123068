"""How closely a patient's log-likelihood is integrated."""

import numpy as np

from dynrisk.kernels.batch import Batch

FIT_ERROR = 1e-5
"""Nodes are added along an axis while they change a patient's log-likelihood by more than this."""
SAMPLE_ERROR = 1e-4
"""The same for a posterior, where Monte Carlo error is far larger."""

# What can be had at a fair cost where measured values are terms of the integral: on a grid, and from scattered points.
# The latter's errors are independent between patients, and move an estimate by about 0.03 standard errors.
_WITH_VALUES, _SCATTERED = 3e-4, 0.02
_EXTREME_SLACK = 10  # at the rare draws far from the centre
_LARGEST_SHORTFALL = 0.01  # for each patient, in the root mean square


def calibrate(batch: Batch, probes: np.ndarray, error: float, strictness: float = 1.0) -> None:
    """Choose the nodes at one theta, or at a centre and then some extremes. `strictness` divides the tolerances."""
    if not batch.d:
        return
    if batch.has_values:
        error = max(error, _SCATTERED if batch.scattered else _WITH_VALUES)
    slack = np.where(np.arange(len(np.atleast_2d(probes))) > 0, _EXTREME_SLACK, 1)
    batch.calibrate(lambda: batch.log_likelihoods(probes) / slack, error / strictness)


def shortfall(batch: Batch) -> str:
    """Why the quadrature cannot be trusted, if it reached its largest rule while still far from settled."""
    if np.sqrt(np.mean(batch.error**2)) < _LARGEST_SHORTFALL and batch.error.max() < 10 * _LARGEST_SHORTFALL:
        return ""
    return (
        f"the largest quadrature still leaves {np.count_nonzero(batch.error)} patients' log-likelihoods off by up to "
        f"{batch.error.max():.2g}. Use fewer random effects or association terms"
    )
