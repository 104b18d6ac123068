"""Where every fit starts: each marker's own mixed model, roughly, once its gross values have been dealt with."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from dynrisk.cohort.histories import Histories
from dynrisk.errors import InputError
from dynrisk.formulas.design import require_independent
from dynrisk.kernels.batch import Batch
from dynrisk.markers.families import NegativeBinomial
from dynrisk.markers.gross_values import screened
from dynrisk.markers.path import Path
from dynrisk.markers.trajectory import Trajectory
from dynrisk.numerics.optimise import Objective, climb, inverse_root

_LARGEST_LEVEL = 2e5  # in residual SDs: the values' cross-products then keep about five digits of the residuals
_LARGEST_LOG_SIZE_SE = 2.0


class Start(NamedTuple):
    """theta with markers that are independent, and the histories without any values that were excluded."""

    theta: np.ndarray
    histories: Histories


def rough_start(trajectory: Trajectory, histories: Histories, outliers: str = "keep") -> Start:
    """Raises `InputError` if a marker's values cannot identify its model. `outliers` is the cohort's option."""
    parts, keep = [], np.ones(len(histories.value), dtype=bool)
    for number, path in enumerate(trajectory.paths):
        alone, mine = Trajectory((path,), trajectory.covariance), histories.marker == number
        own = histories.rows(mine)
        theta, keep[mine] = screened(alone, replace(own, marker=0 * own.marker), _rough_fit, outliers)
        parts.append(alone.split(theta))
    betas, shapes, roots = zip(*parts)
    theta = trajectory.join(np.concatenate(betas), np.concatenate(shapes), block_diag(*roots))
    return Start(theta, histories if keep.all() else histories.rows(keep))


def _rough_fit(alone: Trajectory, own: Histories) -> tuple[np.ndarray, Batch]:
    theta, root = _least_squares(alone, own)
    batch = alone.batch(own)
    batch.use_nodes(batch.least_nodes((1,)))
    objective = with_finite_sizes(alone, batch.totals)
    # That whitening knows the units but not how the variance divides, so it is renewed on the way.
    theta = climb(objective, theta, root, goal=1.0)
    scores = batch.scores(theta) @ root
    return climb(objective, theta, root @ inverse_root(scores.T @ scores + 1e-3 * np.eye(len(root)))[0], 1.0), batch


def _checked_matrices(path: Path, own: Histories) -> tuple[np.ndarray, np.ndarray]:
    x, z = path.matrices(own)
    require_independent(x, path.fixed.names, f"the fixed effects of {path.name}")
    require_independent(z, path.random.names, f"the random effects of {path.name}")
    if own.n_visits.max() < 2:
        raise InputError(
            f"No patient has two visits with {path.name}, so measurement error cannot be told from the random effects."
        )
    if unseen := [level for k, level in enumerate(path.levels) if k not in own.value]:
        raise InputError(f"No value of {path.name} is {unseen[0]!r}, so that level cannot be fitted. Leave it out.")
    return x, z


def _least_squares(alone: Trajectory, own: Histories) -> tuple[np.ndarray, np.ndarray]:
    """Least squares, with the residual variance split between error and effects; and rough standard errors."""
    (path,), n = alone.paths, len(own)
    (x, z), y = _checked_matrices(path, own), path.family.rough_path(own.value)
    x_root, z_root = inverse_root(x.T @ x / len(y))[0], inverse_root(z.T @ z / len(y))[0]
    beta = x_root @ x_root.T @ x.T @ y / len(y)
    spread = float(np.std(y - x @ beta))
    if not spread > 1e-12 * np.abs(y).max():
        raise InputError(
            f"The marker {path.name} does not vary around its fixed effects, so there is nothing to model."
        )
    if np.abs(y).max() > _LARGEST_LEVEL * spread:
        raise InputError(
            f"The marker {path.name} reaches {np.abs(y).max():.6g} but varies by only {spread:.2g} around its fixed "
            "effects, so rounding would spoil the fit. Subtract a constant from it."
        )
    effects = np.linalg.cholesky(z_root @ z_root.T) * spread / np.sqrt(z.shape[1])
    shapes = path.family.rough_shapes(own.value, spread)
    sizes = np.broadcast_to(np.linalg.norm(effects, axis=1)[:, None], effects.shape)
    root = np.diag(alone.join(np.zeros_like(beta), np.full_like(shapes, np.sqrt(n / len(y))), sizes))
    root[alone.blocks.beta, alone.blocks.beta] = x_root * spread
    return alone.join(beta, shapes, effects), root / np.sqrt(n)


def floored_covariance(trajectory: Trajectory, theta: np.ndarray, histories: Histories) -> np.ndarray:
    """D, which is often singular, with no variance below the least that the visits could detect.

    A search that started at a singular D would stay there, since the score of its root vanishes by symmetry.
    """
    detectable = []
    for number, (path, at) in enumerate(zip(trajectory.paths, trajectory.spans)):
        z = path.matrices(histories.of_marker(number))[1]
        noise = np.exp(theta[at.shapes.start]) if path.family.continuous else 1.0
        detectable.append(inverse_root(z.T @ z / len(histories))[0] * noise * (2 / len(histories)) ** 0.25)
    to_effects = block_diag(*detectable)  # the square of each column is the standard error of a variance of zero
    whitened = np.linalg.solve(to_effects, trajectory.split(theta)[2])
    values, vectors = np.linalg.eigh(whitened @ whitened.T)
    floored = to_effects @ vectors * np.sqrt(np.maximum(values, 1.0))
    return floored @ floored.T * (trajectory.free | trajectory.free.T)


def least_information(trajectory: Trajectory, covariance: np.ndarray, size: int) -> np.ndarray:
    """One patient's worth for each entry of L, among `size` parameters. Its scores vanish where D is singular.

    So does a negative binomial's score of its log size, which runs to infinity where counts are as even as Poisson's.
    """
    least = np.zeros(size)
    least[trajectory.blocks.root] = 1 / np.diag(covariance)[np.nonzero(trajectory.free)[0]]
    least[_log_sizes(trajectory)] = _LARGEST_LOG_SIZE_SE**-2
    return least


def _log_sizes(trajectory: Trajectory) -> list[int]:
    pairs = zip(trajectory.paths, trajectory.spans)
    return [at.shapes.start for path, at in pairs if isinstance(path.family, NegativeBinomial)]


def with_finite_sizes(trajectory: Trajectory, log_likelihood: Objective) -> Objective:
    """Less a millionth of each negative binomial's size, which stops it before rounding spoils the score."""
    slots = _log_sizes(trajectory)

    def penalised(thetas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, scores = log_likelihood(thetas)
        costs = 1e-6 * np.exp(np.atleast_2d(thetas)[:, slots])
        scores[:, slots] -= costs
        return values - costs.sum(axis=1), scores

    return penalised if slots else log_likelihood


def rough_information(scores: np.ndarray, least: np.ndarray) -> np.ndarray:
    """The scores' outer product, kept clear of singular."""
    information = scores.T @ scores
    return information + np.diag(least + 1e-4 * np.diag(information))
