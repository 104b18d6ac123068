"""From cause-specific Cox models to the cumulative incidence, in product-limit form."""

import numpy as np
from scipy.special import ndtri

from dynrisk.kernels.lanes import WIDTH, pack, unpack
from dynrisk.kernels.product_limit import product_limit, product_limit_errors
from dynrisk.landmark.pseudo_values import inverse_link
from dynrisk.prediction.predictor import Estimate


def incidence(relative: np.ndarray, jumps: np.ndarray) -> np.ndarray:
    """F_k = sum over steps of survival just before x h_k, where h_k = relative hazard x the baseline's jump.

    `relative` and the result are (patients, draws, causes), and `jumps` is (draws, steps, causes).
    """
    blocks = pack(relative)
    out = np.zeros_like(blocks)
    product_limit(blocks, np.array(jumps, order="C"), out)
    return np.minimum(unpack(out)[: len(relative)], 1.0)


def standard_error(
    relative: np.ndarray,
    columns: np.ndarray,
    jumps: np.ndarray,
    variances: np.ndarray,
    means: np.ndarray,
    roots: np.ndarray,
) -> np.ndarray:
    """The delta method's error of each incidence (patients, causes), from two independent sources.

    Breslow's `jumps` (steps, causes) have `variances` given the coefficients. The coefficients, with covariance
    roots (causes, p, p), move each hazard by itself times the patient's `columns` (patients, p) less their weighted
    `means` among those at risk (steps, causes, p).
    """
    n, n_causes = relative.shape
    moves = jumps[..., None] * np.insert(means, 0, 1.0, axis=-1)
    blocks = pack(relative)
    noise, slopes = np.zeros_like(blocks), np.zeros((len(blocks), n_causes, *moves.shape[1:], WIDTH))
    product_limit_errors(blocks, *(np.array(a, order="C") for a in (jumps, variances, moves)), noise, slopes)
    slopes = unpack(slopes)[:n]
    gradient = slopes[..., :1] * columns[:, None, None] - slopes[..., 1:]
    return np.sqrt(unpack(noise)[:n] + (np.einsum("nkcp,cpq->nkcq", gradient, roots) ** 2).sum(axis=(2, 3)))


def wald_limits(risk: np.ndarray, se: np.ndarray, interval: float) -> Estimate:
    """Limits that are symmetric on the complementary log-log scale, and so stay between 0 and 1."""
    inside = np.clip(risk, 1e-300, 1 - 1e-15)
    hazard = -np.log1p(-inside)
    margin = ndtri((1 + interval) / 2) * se / ((1 - inside) * hazard)
    return Estimate(risk, inverse_link(np.log(hazard) - margin), inverse_link(np.log(hazard) + margin))
