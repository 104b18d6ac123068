"""How much Monte Carlo effort one patient's gains get."""

from collections.abc import Callable

import numpy as np

from dynrisk.errors import ConvergenceWarning, warn
from dynrisk.scheduling.information import Budget, Gains
from dynrisk.scheduling.search import Candidates

_EFFORTS = (Budget(), Budget(particles=2048, measurements=1024), Budget(particles=8192, measurements=2048))
_LARGEST_ERROR = (0.0008, 0.016)  # in nats or as a share of the gain; above both, the effort is raised
_CROWDED = (0.1, 0.2)  # below the first, no bias could be measured; at the second it reached 3 to 5%
_MOST_WORK = 1e10  # pairs of a particle and a draw of the values, over all candidates: about 20 seconds


def standard_error(replicates: np.ndarray) -> np.ndarray:
    """Of the mean along the last axis."""
    return replicates.std(axis=-1, ddof=1) / np.sqrt(replicates.shape[-1])


def with_enough_effort(
    make: Callable[[Budget], Gains], candidates_of: Callable[[Gains], Candidates]
) -> tuple[Gains, Candidates]:
    """Raise the effort until the candidates' gains are precise and unbiased, or the next step would take too long."""
    count = 0
    for budget in _EFFORTS:
        if count * budget.replicates * budget.particles * budget.measurements > _MOST_WORK:
            break
        gains = make(budget)
        found = candidates_of(gains)
        count, allowed = (
            found.gain.shape[1],
            np.maximum(_LARGEST_ERROR[0], _LARGEST_ERROR[1] * found.gain.mean(axis=-1)),
        )
        if (standard_error(found.gain) <= allowed).all() and gains.crowding <= _CROWDED[0]:
            break
    if gains.crowding > _CROWDED[1]:
        warn(
            "These visits measure so many values that are not Gaussian, or measure them so precisely, that the gains "
            "may be too high by 5% or more. Plan fewer visits at once, or name fewer markers.",
            ConvergenceWarning,
        )
    return gains, found
