"""The marginal likelihood p(cohort | model)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from dynrisk.joint.diagnostics import effective_size


@dataclass(frozen=True)
class Evidence:
    """The log marginal likelihood by bridge sampling, its Monte Carlo error, and Laplace's value for comparison."""

    value: float
    se: float
    laplace: float


def bridge_sampling(
    log_posterior: Callable[[np.ndarray], np.ndarray], draws: np.ndarray, values: np.ndarray, rng: np.random.Generator
) -> tuple[float, float]:
    """Meng and Wong's (1996) estimate of log integral exp(log_posterior), with Frühwirth-Schnatter's (2004) error.

    `draws` (chains, draws, parameters) have the log densities `values`. The first half of each chain shapes a
    normal proposal and the second half meets it, since using the same draws for both biases the estimate.
    """
    half, size = draws.shape[1] // 2, draws.shape[2]
    shaping = draws[:, :half].reshape(-1, size)
    mean, root = shaping.mean(axis=0), np.linalg.cholesky(np.cov(shaping.T))

    def log_proposal(normals: np.ndarray) -> np.ndarray:
        return -0.5 * (np.sum(normals**2, axis=-1) + size * np.log(2 * np.pi)) - np.log(np.diag(root)).sum()

    from_posterior = values[:, half:] - log_proposal((draws[:, half:] - mean) @ np.linalg.inv(root).T)
    normals = rng.standard_normal((from_posterior.size, size))
    from_proposal = np.nan_to_num(log_posterior(mean + normals @ root.T), nan=-np.inf) - log_proposal(normals)
    estimate = float(np.median(from_posterior))
    for _ in range(200):
        above, below = -np.logaddexp(0, estimate - from_proposal), -np.logaddexp(0, from_posterior - estimate)
        change = logsumexp(above) - logsumexp(below)
        estimate += change
        if abs(change) < 1e-8:
            break
    above, below = np.exp(above), np.exp(below)
    variance = above.var() / above.mean() ** 2 / above.size + below.var() / below.mean() ** 2 / effective_size(below)
    return float(estimate), float(np.sqrt(variance))
