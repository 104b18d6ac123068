"""Choosing a scenario's baseline hazards so that its expected counts match published ones."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from dynrisk.simulation.scenarios import VALIDATION, Scenario

_CELLS = 200
_FREEDOM = 2.0  # a coefficient that moves this far costs as much as a count that is 1% off


def _counter(scenario: Scenario, n: int) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]:
    """A function from changes in the baselines' coefficients (causes, splines) to the expected counts."""
    protocol, truth = scenario.protocol, scenario.truth
    starts = np.array(protocol.landmarks, dtype=float)
    ends = starts[:, None] + protocol.horizons
    edges = np.unique([*np.linspace(0, ends.max(), _CELLS), *starts, *ends.ravel()])
    middles, first, last = (edges[1:] + edges[:-1]) / 2, edges.searchsorted(starts), edges.searchsorted(ends)
    people = scenario.population(n, scenario.stream(VALIDATION, 1))
    log_hazards = truth.structure.log_hazards(truth.theta, people.histories, people.path, middles)
    steps = np.exp(np.clip(log_hazards, -100, 100)).transpose(2, 0, 1) * np.diff(edges)
    splines = truth.structure.baseline.splines(middles)

    def followed(times: np.ndarray) -> np.ndarray:
        return protocol.subjects * np.interp(times, protocol.censoring, [1, 0])

    def counts(change: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        hazards = steps * np.exp(change @ splines.T)[:, None]
        total = hazards.sum(axis=0)
        survival = np.pad(np.exp(-total.cumsum(axis=1)), ((0, 0), (1, 0)), constant_values=1)
        events = np.einsum("knt,nt->kt", hazards, -np.diff(survival) / total) / n * followed(middles)
        so_far = np.pad(events.cumsum(axis=1), ((0, 0), (1, 0)))
        return survival.mean(axis=0)[first] * followed(starts), so_far[:, last] - so_far[:, first, None]

    return counts


def calibrate_baselines(
    scenario: Scenario, at_risk: ArrayLike, events: Mapping[str, ArrayLike], n: int = 20_000
) -> dict[str, list[float]]:
    """The baseline coefficients, near the scenario's own, whose expected counts are closest to those given.

    `at_risk` has a count for each landmark, and `events` maps some causes to (landmarks, horizons) counts. The
    expectation is over n simulated paths, with censoring and event times integrated out.
    """
    from scipy.optimize import least_squares

    structure, counts = scenario.truth.structure, _counter(scenario, n)
    start, chosen = scenario.truth.theta[structure.spline_slots[:, 0]], [structure.causes.index(c) for c in events]
    target = np.concatenate([np.ravel(at_risk), *map(np.ravel, events.values())])

    def residuals(change: np.ndarray) -> np.ndarray:
        remaining, seen = counts(change.reshape(start.shape))
        # Published counts are rounded, hence the half.
        misfit = (np.concatenate([remaining, seen[chosen].ravel()]) - target) / (0.01 * target + 0.5)
        return np.concatenate([misfit, change / _FREEDOM])

    change = least_squares(residuals, np.zeros(start.size), diff_step=1e-6, ftol=1e-4).x
    return dict(zip(structure.causes, (start + change.reshape(start.shape)).round(2).tolist()))
