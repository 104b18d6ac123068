"""One joint model's forecasts from a landmark, as arrays over patients and draws of theta."""

from typing import NamedTuple

import numpy as np

from dynrisk.cohort.histories import Histories
from dynrisk.joint.structure import Structure
from dynrisk.kernels.batch import Batch
from dynrisk.numerics.rules import quasi_normals

RISK_ERROR = 5e-5
"""Nodes are added along an axis while they change a patient's risk by more than this."""
LIKELIHOOD_ERROR = 1e-4
"""The same for a patient's log-likelihood, where Monte Carlo error is far larger."""

_EXTREME_ERROR = 1e-3  # and that at the rare draws far from the centre
_PANELS = 8  # no panel is longer than this share of follow-up
_PANEL_NODES = 4
_PROBES = 4


def panel_edges(structure: Structure, landmark: float, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Edges from the landmark through the rising `ends`, and the panel that closes at each end."""
    knots = structure.knots[1:]
    close = knots[np.diff(structure.knots) < structure.follow_up / (2 * _PANELS)]  # the baseline can move fast there
    stops = np.union1d([landmark, *ends], close[(close > landmark) & (close < ends[-1])])
    pieces = np.ceil(np.diff(stops) / structure.follow_up * _PANELS - 1e-9).clip(1).astype(int)
    edges = np.interp(np.arange(pieces.sum() + 1), [0, *pieces.cumsum()], stops)
    if ends[0] == landmark:  # a horizon of 0 gets an empty panel
        edges = np.concatenate([[landmark], edges])
    return edges, np.searchsorted(edges, ends, side="right") - 2


def _by_horizon(panels: np.ndarray, closing: np.ndarray) -> np.ndarray:
    """(patients, draws, panels, causes) -> cumulative (patients, causes, horizons, draws)."""
    within = np.arange(panels.shape[2]) <= closing[:, None]
    return np.clip(within.astype(float) @ panels.transpose(0, 3, 2, 1), 0, 1)


def risk_draws(
    structure: Structure,
    histories: Histories,
    landmark: float,
    horizons: np.ndarray,
    thetas: np.ndarray,
    marginal: bool,
) -> np.ndarray:
    """Cumulative incidences (patients, causes, horizons, draws), integrated over the effects or at their mode."""
    edges, closing = panel_edges(structure, landmark, landmark + horizons)
    batch = structure.forecast(histories, edges, _PANEL_NODES)
    if marginal:
        # Two coarse rules can agree by accident. Several probes rule that out, as does a finer start for one theta.
        probes, least = thetas[:: -(-len(thetas) // _PROBES)], (4, 2) if len(thetas) >= _PROBES else (8, 4, 3)
        batch.mode_tolerance = 1e-3  # the nodes make up for a centre 0.03 SD off the mode
        batch.calibrate(lambda: _by_horizon(batch.incidence(probes), closing), RISK_ERROR, least)
    else:
        batch.mode_tolerance = 1e-12
    return _by_horizon(batch.incidence(thetas), closing)


def with_extremes(structure: Structure, centre: np.ndarray, thetas: np.ndarray) -> np.ndarray:
    """Probes for `calibrate_likelihood`: the centre, and the draws with the extremes of each association.

    The integrand is least normal where the marker weighs most on a hazard. If an association is poorly known that is
    far from the centre, and errors there add up over a cohort.
    """
    alphas = structure.coefficients(thetas)[1].reshape(len(thetas), -1)
    return np.vstack([centre, thetas[np.unique([alphas.argmin(axis=0), alphas.argmax(axis=0)])]])


def calibrate_likelihood(batch: Batch, probes: np.ndarray, strictness: float = 1.0) -> None:
    """Choose the nodes at one theta, or at the rows of `with_extremes`. `strictness` divides the tolerances."""
    weights = strictness * np.where(np.arange(len(np.atleast_2d(probes))), LIKELIHOOD_ERROR / _EXTREME_ERROR, 1)
    batch.calibrate(lambda: batch.log_likelihoods(probes) * weights, LIKELIHOOD_ERROR)


def log_likelihoods(
    structure: Structure,
    histories: Histories,
    time: float | np.ndarray,
    cause: int | np.ndarray,
    probes: np.ndarray,
    thetas: np.ndarray,
) -> np.ndarray:
    """log p(visits, follow-up to `time`, `cause` | theta): shape (patients, draws)."""
    batch = structure.likelihood(histories, time, cause)
    batch.mode_tolerance = 1e-3
    calibrate_likelihood(batch, probes)
    return batch.log_likelihoods(thetas)


class Particles(NamedTuple):
    """Weighted draws of (theta, random effects) given each patient's history."""

    weight: np.ndarray  # (patients, particles), summing to 1
    path: np.ndarray  # coefficients of m(t) (patients, particles, K)
    incidence: np.ndarray  # (patients, particles, panels, causes)
    sigma: np.ndarray  # (particles)


def particles(
    structure: Structure,
    histories: Histories,
    edges: np.ndarray,
    centre: np.ndarray,
    thetas: np.ndarray,
    normals: np.ndarray,
    per_panel: int = _PANEL_NODES,
) -> Particles:
    """One particle for each row of `normals`, which `thetas` share out equally and in order, for all patients."""
    each = len(normals) // len(thetas)
    normals = normals[: len(thetas) * each].reshape(len(thetas), each, -1)
    log_weight, path, incidence = structure.forecast(histories, edges, per_panel).particles(thetas, normals)
    if len(thetas) > 1:  # a patient's history does not reweight theta
        log_weight -= log_likelihoods(structure, histories, edges[..., 0], 0, centre, thetas)[..., None]
    flat = (len(histories), len(thetas) * each)
    weight = np.exp(log_weight - log_weight.max(axis=(1, 2), keepdims=True)).reshape(flat)
    return Particles(
        weight / weight.sum(axis=1, keepdims=True),
        path.reshape(*flat, -1),
        incidence.reshape(*flat, *incidence.shape[3:]),
        np.repeat(structure.trajectory.split(thetas)[1], each),
    )


def patient_risk_draws(
    structure: Structure,
    histories: Histories,
    landmark: float,
    horizons: np.ndarray,
    centre: np.ndarray,
    thetas: np.ndarray,
    size: int,
    seed: int | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Incidences (patients, causes, horizons, particles) given drawn random effects, and their weights."""
    edges, closing = panel_edges(structure, landmark, landmark + horizons)
    normals = quasi_normals(size, len(structure.index.random), seed)
    drawn = particles(structure, histories, edges, centre, thetas, normals)
    return _by_horizon(drawn.incidence, closing), drawn.weight
