"""Judging Markov chains."""

import warnings
from functools import cache
from typing import Any

import numpy as np

from dynrisk.joint.structure import Structure

MOST_R_HAT = 1.01
LEAST_EFFECTIVE_SIZE = 400
MOST_DIVERGING = 0.005
# The SD, over the draws, of what a finer quadrature adds to the log posterior. No mean moves by more of its own SD.
MOST_QUADRATURE_ERROR = 0.05


@cache
def arviz() -> Any:
    """The ArviZ module. It takes over a second to import, so that happens on use."""
    # Its notice of a coming release. `catch_warnings` would also silence the folds running on other threads.
    warnings.filterwarnings("ignore", r"\s*ArviZ is undergoing", FutureWarning)
    import arviz

    return arviz


def effective_size(draws: np.ndarray) -> float:
    """The bulk effective size of draws (chains, draws)."""
    return float(arviz().ess(draws))


def least_effective_size(draws: np.ndarray) -> float:
    """The smaller of the bulk and tail sizes. Draws that alternate serve a mean far better than they do its limits."""
    return min(effective_size(draws), float(arviz().ess(draws, method="tail")))


def r_hat(draws: np.ndarray) -> float:
    """The rank-normalised split R-hat of draws (chains, draws)."""
    return float(arviz().rhat(draws))


def diagnose(
    structure: Structure, ess: np.ndarray, rhat: np.ndarray, diverging: np.ndarray, quadrature_error: float
) -> str:
    """What is wrong with the chains, if anything."""
    names = [" ".join(filter(None, label)) for label in structure.labels]
    faults = [
        f"R-hat is {rhat.max():.3f} for {names[rhat.argmax()]}" * (not rhat.max() < MOST_R_HAT),
        f"the effective size is {ess.min():.0f} for {names[ess.argmin()]}" * (not ess.min() >= LEAST_EFFECTIVE_SIZE),
        f"{diverging.sum()} transitions diverged" * bool(diverging.mean() > MOST_DIVERGING),
        f"the quadrature is off by {quadrature_error:.2g}" * (not quadrature_error < MOST_QUADRATURE_ERROR),
    ]
    return f"{'; '.join(filter(None, faults))}. Take more draws, or simplify the model" if any(faults) else ""
