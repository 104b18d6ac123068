"""From a cell as it was fitted to what a file may hold of it: nothing from which one patient's values follow."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from dynrisk.errors import warn
from dynrisk.landmark.baseline import Breslow, Phases
from dynrisk.landmark.cells import Cell, CoxCell
from dynrisk.landmark.regression import ONE_EVENT, relative_hazard

NOT_SAVED = "it could not be saved without giving its patients away"

_PROMISED = 1e-3  # how far saving may move a risk without a warning
_TOLERATED = 1e-2  # and with one, in a cell so small that this is far below its risks' errors

AnyCell = TypeVar("AnyCell", bound=Cell)


def uncentred(cell: AnyCell) -> AnyCell:
    """The centre is an exact mean, and those of two landmarks give away who left between them. Levels can absorb it."""
    return cell.centred_at(np.zeros_like(cell.centre)) if cell.centre.any() else cell


def summarised(cell: Cell, flagged: np.ndarray, events: np.ndarray, thetas: np.ndarray | None, name: str) -> Cell:
    """Nothing is kept of the `flagged` causes. `events` counts each cause's, and `thetas` are the first stage's."""
    lone = (events == 1) & ~flagged  # formats 1 and 2 hold coefficients fitted to one event
    cell = replace(cell, flags=tuple(ONE_EVENT if one else flag for one, flag in zip(lone, cell.flags)))
    cell = cell.without(flagged | lone)
    if not isinstance(cell, CoxCell):
        return uncentred(cell)
    return cell if isinstance(cell.baselines[0], Phases) else _in_phases(cell, events, thetas, name)


def _in_phases(cell: CoxCell, events: np.ndarray, thetas: np.ndarray | None, name: str) -> CoxCell:
    """With a rounded centre, and phases in place of Breslow's steps."""
    se = np.linalg.norm(cell.roots, axis=-1)
    # A step as long as can be while no relative hazard moves by more than a factor of e^(1/2) for each column.
    effect = (np.abs(cell.coefficients) + se).max(axis=0)
    step = 2.0 ** -np.ceil(np.log2(np.where(effect > 0, effect, 1)))
    centre = np.where(effect > 0, np.round(cell.centre / step) * step, 0.0)
    # With d events, the information is d times the columns' covariance among those at risk.
    spreads = 1 / np.where(se > 0, se * np.sqrt(events)[:, None], np.inf)
    whitened = [np.linalg.lstsq(root, beta)[0] for root, beta in zip(cell.roots, cell.coefficients)]
    predictor_spread = np.linalg.norm(whitened, axis=1) / np.sqrt(np.maximum(events, 1))
    draws = None
    if cell.draws is not None and thetas is not None:
        draws = np.array([np.column_stack([own, thetas, _distances(own)]) for own in cell.draws])

    baselines, error = [], 0.0
    for baseline, supported in zip(cell.baselines, cell.supported):
        exact = baseline.steps.moved(centre - cell.centre, cell.coefficients, cell.draws)
        exact = exact if supported.any() else exact.emptied()
        probes = _probes(exact, cell.coefficients, predictor_spread)
        baselines.append(Phases.of(exact, probes, spreads, draws))
        error = max(error, np.abs(baselines[-1].risk(probes) - exact.risk(probes)).max())
    if error > _TOLERATED:
        warn(f"The cell {name} is left out, as {NOT_SAVED}. Its risks will be NaN; try a shorter window.")
        withheld = replace(cell, flags=(NOT_SAVED,) * len(events)).without(np.ones(len(events), dtype=bool))
        return _in_phases(withheld, events, thetas, name)
    if error > _PROMISED:
        warn(
            f"The cell {name} has too few patients to be saved closely. Extreme risks there move by up to {error:.2g}."
        )
    return replace(cell, centre=centre, baselines=tuple(baselines))


def _distances(draws: np.ndarray) -> np.ndarray:
    """Each draw's squared Mahalanobis distance. The log of a sum at risk grows with it, to second order."""
    centred = draws - draws.mean(axis=0)
    return np.einsum("dp,pd->d", centred, np.linalg.pinv(centred))


def _probes(exact: Breslow, coefficients: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Relative hazards from 3 SDs below to 4 above those of the patients with events, in every combination of causes.

    They stop where a cause's first jump alone would be a risk of a half.
    """
    from scipy.stats import qmc

    middle = (exact.means[:1] * coefficients).sum(axis=(0, 2))
    first = np.where(exact.jumps > 0, exact.jumps, np.inf).min(axis=0, initial=np.inf)
    reach = np.maximum(spread, 0.1)
    highest = np.minimum(middle + 4 * reach, np.where(first < np.inf, -np.log(2 * first), np.inf))
    lowest = np.minimum(middle - 3 * reach, highest)
    return relative_hazard(lowest + (highest - lowest) * qmc.Halton(len(spread), scramble=False).random(256))
