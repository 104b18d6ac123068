"""How high a fit's draws may take a baseline hazard where it has next to no events.

There the log-likelihood is flat downwards and falls off a cliff upwards, which no normal distribution can follow. Its
draws would give a rare cause a hazard that nobody could have survived, and spoil the limits of every other cause too.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from dynrisk.joint.search import Problem

_SDS = 3.0  # of a count of events


@dataclass(frozen=True)
class Ceilings:
    """In a draw, the coefficient at each of `slots` is lowered until `rows` (draw - estimate) is within `limits`."""

    slots: np.ndarray
    rows: np.ndarray
    limits: np.ndarray

    @classmethod
    def of(cls, problem: Problem, typicals: list[np.ndarray], theta: np.ndarray, root: np.ndarray) -> "Ceilings":
        """A B-spline that accounts for E of a cause's events may gain a share that is worth 3 sqrt(E) + 1 more."""
        structure, outcomes, probed = problem.structure, problem.outcomes, problem.probed()
        times, weights = structure.baseline.nodes(outcomes.entry[probed], outcomes.stop[probed], structure.time_nodes)
        exposure = np.tensordot(weights, structure.baseline.splines(times), 2) + 1e-300
        stratum = structure.stratum(problem.histories, np.arange(len(outcomes.stop)), outcomes.stop)
        found = []
        for k, (of_strata, typical) in enumerate(zip(structure.spline_slots, typicals)):
            for slots, rows in zip(np.unique(of_strata, axis=0), typical):
                n_events = np.sum((outcomes.cause == k + 1) & (of_strata[stratum, 0] == slots[0]))
                log_rates = rows @ theta + np.log(exposure)
                shares = np.exp(log_rates - logsumexp(log_rates))
                events = np.maximum(n_events * shares, 1e-100)
                found.append((slots, rows - shares @ rows, np.log1p((_SDS * np.sqrt(events) + 1) / events)))
        slots, rows, limits = map(np.concatenate, zip(*found))
        in_reach = limits < _SDS * np.linalg.norm(rows @ root, axis=1)
        return cls(slots[in_reach], rows[in_reach], limits[in_reach])

    def applied(self, moves: np.ndarray) -> np.ndarray:
        """Draws less the estimate, held under the ceilings."""
        result = moves.copy()
        result[:, self.slots] -= np.maximum(moves @ self.rows.T - self.limits, 0)
        return result
