"""The draws behind the two-stage intervals. They are made at the fit, so that no learning data need be kept."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from dynrisk.landmark.cells import Cell, CoxCell
from dynrisk.landmark.cox import Steps
from dynrisk.landmark.regression import relative_hazard
from dynrisk.landmark.risk_set import RiskSet

MOST_RUNS = 512  # of steps, kept for each draw: this bounds a fit's size, whatever the number of events
_CHUNK = 2**16  # patients x draws at a time, which stays in the processor's cache


def chunks(size: int, other: int, least: int = 16) -> Iterator[slice]:
    """Slices of an axis, short enough for arrays whose other axis has length `other`."""
    step = max(least, _CHUNK // max(other, 1) // least * least)
    return (slice(start, start + step) for start in range(0, size, step))


def perturbation_weights(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    """4 x Beta(1/2, 3/2), with mean and variance 1: the squared abscissa of a point in a disc of radius 2."""
    radius, angle = np.moveaxis(rng.random((*shape, 2), dtype=np.float32), -1, 0)
    return (4 * (1 - radius) * np.cos(np.float32(np.pi) * angle) ** 2).astype(float)


def transfers(data: RiskSet, redrawn: np.ndarray) -> np.ndarray:
    """How each cause's [intercept, coefficients] follow a draw of the mixed model: (causes, draws, 1 + p, 1 + p).

    The stages are not independent. A draw that stretches the fitted slopes would have shrunk their coefficient to
    match, and ignoring that makes intervals too wide. So the coefficients move to those that, on the redrawn
    columns, best reproduce the learning patients' linear predictors: to first order, a refit.
    `redrawn` holds the columns less their centre: shape (draws, columns, patients).
    """
    fixed = np.insert(data.columns.standard, 0, 1.0, axis=1)
    moved = np.insert(redrawn / data.columns.scale[:, None], 0, 1.0, axis=1)
    cross, gram = moved @ fixed, moved @ np.swapaxes(moved, 1, 2).copy()
    gram += 1e-10 * len(fixed) * np.eye(fixed.shape[1])  # a drawn variance can be next to nothing
    result = np.zeros((len(data.features.used), *gram.shape))
    for out, own in zip(result, np.insert(data.features.used, 0, True, axis=1)):
        block = (slice(None), *np.ix_(own, own))
        out[block] = np.linalg.solve(gram[block], cross[block])
    scale = np.append(1.0, data.columns.scale)
    return result * scale / scale[:, None]


class _Perturbation:
    """The perturbed Breslow estimators of one window and the `rows` of one stratum, filled in a few draws at a time."""

    def __init__(self, data: RiskSet, horizon: float, rows: slice, draws: int) -> None:
        n_causes, self.rows = len(data.features.used), rows
        self.steps = Steps(data.time[rows], data.causes_within(horizon)[rows], n_causes)
        size = len(self.steps.times)
        self.runs = np.unique(np.arange(MOST_RUNS) * size // MOST_RUNS)[:size]
        self.jumps = np.empty((draws, len(self.runs), n_causes))

    def fill(self, part: slice, cell: Cell, redrawn: np.ndarray, weights: np.ndarray) -> None:
        assert cell.draws is not None
        relative = relative_hazard(np.swapaxes(cell.draws[:, part], 0, 1) @ redrawn[..., self.rows])
        for cause, own in enumerate(relative.transpose(1, 2, 0)):
            jumps = self.steps.breslow(cause, own, weights[self.rows])
            self.jumps[part, :, cause] = np.add.reduceat(jumps, self.runs).T


def resample(
    data: RiskSet, cells: Sequence[Cell], horizons: Sequence[float], draws: int, rng: np.random.Generator
) -> tuple[np.ndarray, list[Cell]]:
    """Normal draws of the mixed model's parameters, and the cells with draws of their own to match.

    For a Cox cell each draw also finds the learning patients' paths again, weights the patients, and redoes
    Breslow's estimator.
    """
    mixed, n = data.features.mixed, len(data.time)
    assert mixed is not None
    sizes = [cell.coefficients.shape[1] for cell in cells]
    thetas = mixed.theta + rng.standard_normal((draws, len(mixed.theta))) @ mixed.root.T
    normals = rng.standard_normal((len(data.features.used), draws, max(sizes)))
    cells = [cell.with_draws(normals[..., -size:]) for cell, size in zip(cells, sizes)]
    perturbed = [
        [_Perturbation(data, horizon, rows, draws) for rows in data.strata]
        for horizon, cell in zip(horizons, cells)
        if isinstance(cell, CoxCell)
    ]
    redraw = data.features.redraw(data.histories)
    for part in chunks(draws, n):
        redrawn = redraw(thetas[part]) - data.columns.centre[:, None]
        transfer = transfers(data, redrawn)[..., 1:]
        for cell in cells:
            assert cell.draws is not None
            levels, slopes = np.split(cell.draws[:, part], [cell.n_levels], axis=-1)
            moved = (transfer @ slopes[..., None])[..., 0]
            cell.draws[:, part] = np.concatenate([levels + moved[..., :1], moved[..., 1:]], axis=-1)
        if perturbed:
            weights = perturbation_weights(rng, (len(redrawn), n)).T
            for cell, strata in zip(cells, perturbed):
                for perturbation in strata:
                    perturbation.fill(part, cell, redrawn, weights)
    for place, (cell, strata) in enumerate(zip(cells, perturbed)):
        assert isinstance(cell, CoxCell)
        drawn = (replace(b.steps, runs=p.runs, jump_draws=p.jumps) for b, p in zip(cell.baselines, strata))
        cells[place] = replace(cell, baselines=tuple(drawn))
    return thetas, cells
