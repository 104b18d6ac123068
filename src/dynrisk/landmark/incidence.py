"""From cause-specific hazards that are constant in pieces of time to the cumulative incidence, and its limits."""

import numpy as np
from scipy.special import exprel, ndtri

from dynrisk.landmark.pseudo_values import inverse_link
from dynrisk.prediction.predictor import Estimate


def incidence_by_piece(hazards: np.ndarray) -> np.ndarray:
    """The probability of an event of each cause in each piece, from the cumulative hazards (..., pieces, causes).

    With H the causes' total, it is (survival up to the piece) h (1 - exp(-H)) / H.
    """
    total = hazards.sum(axis=-1, keepdims=True)
    return np.exp(-_sums_before(total)) * hazards * exprel(-total)


def incidence_gradient(hazards: np.ndarray) -> np.ndarray:
    """Each cause's incidence over all pieces, differentiated by each log hazard: (..., causes, pieces, causes)."""
    total, within = hazards.sum(axis=-1, keepdims=True), incidence_by_piece(hazards)
    later = _sums_before(within[..., ::-1, :])[..., ::-1, :]
    by_total = np.exp(-total.cumsum(axis=-2)) * hazards - within
    by_total = by_total / np.where(total > 0, total, 1) - later
    gradient = by_total[..., None] * hazards[..., None, :] + within[..., None] * np.eye(hazards.shape[-1])
    return np.swapaxes(gradient, -3, -2)


def _sums_before(values: np.ndarray) -> np.ndarray:
    """Over the earlier pieces. Subtracting from a running sum would lose them beside a huge hazard."""
    sums = np.zeros_like(values)
    sums[..., 1:, :] = values[..., :-1, :].cumsum(axis=-2)
    return sums


def wald_limits(risk: np.ndarray, se: np.ndarray, interval: float) -> Estimate:
    """Limits that are symmetric on the complementary log-log scale, and so stay between 0 and 1."""
    inside = np.clip(risk, 1e-300, 1 - 1e-15)
    hazard = -np.log1p(-inside)
    margin = ndtri((1 + interval) / 2) * se / ((1 - inside) * hazard)
    return Estimate(risk, inverse_link(np.log(hazard) - margin), inverse_link(np.log(hazard) + margin))
