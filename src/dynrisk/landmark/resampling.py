"""The draws behind the two-stage intervals. They are made at the fit, so that no learning data need be kept."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from dynrisk.landmark.cells import Cell, CoxCell
from dynrisk.landmark.cox import Steps
from dynrisk.landmark.features import Redrawn
from dynrisk.landmark.regression import relative_hazard
from dynrisk.landmark.risk_set import RiskSet
from dynrisk.mixed.model import MixedFit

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


def draw_parameters(
    mixed: MixedFit, cells: Sequence[Cell], draws: int, rng: np.random.Generator
) -> tuple[np.ndarray, list[Cell]]:
    """Independent normal draws of the mixed model's parameters and of each regression's."""
    thetas = mixed.theta + rng.standard_normal((draws, len(mixed.theta))) @ mixed.root.T
    n_causes, size = cells[0].coefficients.shape
    normals = rng.standard_normal((n_causes, draws, size))
    return thetas, [cell.with_draws(normals) for cell in cells]


def perturb(
    data: RiskSet, cells: Sequence[Cell], horizons: Sequence[float], thetas: np.ndarray, rng: np.random.Generator
) -> list[Cell]:
    """For each draw, find the learning patients' paths again, weight the patients and redo Breslow's estimator."""
    n, n_causes = len(data.time), len(data.features.used)
    all_steps = [Steps(data.time, data.causes_within(horizon), n_causes) for horizon in horizons]
    all_runs = [np.unique(np.arange(MOST_RUNS) * len(s.times) // MOST_RUNS)[: len(s.times)] for s in all_steps]
    all_jumps = [np.empty((len(thetas), len(runs), n_causes)) for runs in all_runs]
    redrawn = Redrawn(data.features, data.histories)
    for part in chunks(len(thetas), n):
        redrawn.use(thetas[part])
        weights = np.ascontiguousarray(perturbation_weights(rng, (len(thetas[part]), n)).T)
        for cell, steps, runs, jumps in zip(cells, all_steps, all_runs, all_jumps):
            assert cell.draws is not None
            for cause, coefficients in enumerate(cell.draws):
                relative = relative_hazard(redrawn.predictor(coefficients[part], cell.centre))
                jumps[part, :, cause] = np.add.reduceat(steps.breslow(cause, relative, weights), runs).T
    return [
        replace(cell, runs=runs, jump_draws=jumps) if isinstance(cell, CoxCell) else cell
        for cell, runs, jumps in zip(cells, all_runs, all_jumps)
    ]
