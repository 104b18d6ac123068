"""Judging Markov chains."""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np
from scipy.special import logsumexp

from dynrisk.joint.structure import Structure

MOST_R_HAT = 1.01
LEAST_EFFECTIVE_SIZE = 400
MOST_DIVERGING = 0.005
# The SD, over the draws, of what a finer quadrature adds to the log posterior. No mean moves by more of its own SD.
MOST_QUADRATURE_ERROR = 0.05
_TAILS = (0.05, 0.95)


def _statistics() -> Any:
    """ArviZ's array functions. They load much of SciPy, so that happens on use."""
    from arviz_stats.base import array_stats

    return array_stats


def effective_size(draws: np.ndarray) -> np.ndarray:
    """The bulk effective size of each parameter in draws (chains, draws, ...)."""
    return _statistics().ess(draws, chain_axis=0, draw_axis=1)


def least_effective_size(draws: np.ndarray) -> np.ndarray:
    """The smaller of the bulk and tail sizes. Draws that alternate serve a mean far better than they do its limits."""
    tail = _statistics().ess(draws, chain_axis=0, draw_axis=1, method="tail", prob=_TAILS)
    return np.minimum(effective_size(draws), tail)


def r_hat(draws: np.ndarray) -> np.ndarray:
    """The rank-normalised split R-hat of each parameter in draws (chains, draws, ...)."""
    return _statistics().rhat(draws, chain_axis=0, draw_axis=1)


def highest_density(draws: np.ndarray, interval: float) -> np.ndarray:
    """The shortest interval that holds a share of the pooled draws (draws, ...): shape (2, ...), lower and upper."""
    return np.moveaxis(_statistics().hdi(draws, interval, axis=0), -1, 0)


def pareto_smoothed(log_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row of importance weights, Pareto-smoothed and summing to 1, as logs; and the shape k of its tail.

    A row to which no tail can be fitted, as when its largest weights are all equal, is not smoothed and has k = inf.
    """
    smoothed = log_weights - logsumexp(log_weights, axis=1, keepdims=True)
    pareto_k = np.full(len(log_weights), np.inf)
    with np.errstate(all="ignore"):
        for i, row in enumerate(log_weights):
            with suppress(ValueError):
                smoothed[i], pareto_k[i] = _statistics().psislw(-row)  # it takes log-likelihoods, the weights' inverses
    return smoothed, np.where(np.isnan(pareto_k), np.inf, pareto_k)


def inference_data(**groups: Any) -> Any:
    """ArviZ's `InferenceData`. Nothing else imports ArviZ, which is slow and writes to the home folder."""
    # Its notice of a coming release. `catch_warnings` would also silence the folds running on other threads.
    warnings.filterwarnings("ignore", r"\s*ArviZ is undergoing", FutureWarning)
    import arviz

    return arviz.from_dict(**groups)


def diagnose(
    structure: Structure, ess: np.ndarray, rhat: np.ndarray, diverging: np.ndarray, quadrature_error: float
) -> str:
    """What is wrong with the chains, if anything."""
    names = [" ".join(filter(None, label)) for label in structure.labels]
    faults = []
    if not rhat.max() < MOST_R_HAT:
        faults.append(f"R-hat is {rhat.max():.3f} for {names[rhat.argmax()]}")
    if not ess.min() >= LEAST_EFFECTIVE_SIZE:
        faults.append(f"the effective size is {ess.min():.0f} for {names[ess.argmin()]}")
    if diverging.mean() > MOST_DIVERGING:
        faults.append(f"{diverging.sum()} transitions diverged")
    if not quadrature_error < MOST_QUADRATURE_ERROR:
        faults.append(f"the quadrature is off by {quadrature_error:.2g}")
    return f"{'; '.join(faults)}. Take more draws, or simplify the model" if faults else ""
