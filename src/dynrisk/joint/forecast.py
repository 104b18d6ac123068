"""One joint model's forecasts from a landmark, as arrays over patients and draws of theta."""

from typing import NamedTuple

import numpy as np

from dynrisk.cohort.histories import Histories
from dynrisk.errors import ConvergenceWarning, first_few, warn
from dynrisk.joint.likelihood import event_free, log_likelihoods
from dynrisk.joint.structure import Structure
from dynrisk.joint.time_nodes import forecast_batch
from dynrisk.numerics.rules import quasi_normals

RISK_ERROR = 5e-5
"""Nodes are added, along an axis or over time, while they change a patient's risk by more than this."""

_WITH_VALUES, _SCATTERED = 1e-4, 5e-4  # the same where measured values are terms: on a grid, and scattered
_DOUBTFUL = 2e-3  # what the largest rule may leave without a warning
_PANELS = 8  # at first no panel is longer than this share of follow-up, nor than two segments of the baseline
_PANEL_NODES = 4
_MOST_HALVINGS = 4
_PROBES = 4


def panel_edges(
    structure: Structure, landmark: float | np.ndarray, horizons: np.ndarray, halvings: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Edges from the landmark through the rising horizons, with a row for each landmark; and those horizons' ends.

    Each of the `halvings` also adds edges ever closer to the landmark, where all happens under an extreme hazard.
    """
    breaks, landmark = structure.baseline.breaks, np.reshape(landmark, (-1, 1))
    lengths = np.diff(breaks) / (breaks[-1] - breaks[0])
    clock = np.append(0, np.maximum(_PANELS * lengths, 0.5).cumsum())  # one unit for each panel
    stops = landmark + np.append(0, horizons)
    reading = np.interp(stops, breaks, clock)
    pieces = np.ceil(np.diff(reading).max(axis=0) - 1e-9).clip(1).astype(int) * 2**halvings
    inner = [np.linspace(reading[:, j], reading[:, j + 1], n + 1).T[:, 1:-1] for j, n in enumerate(pieces)]
    edges = np.sort(np.hstack([stops, np.interp(np.hstack(inner), clock, breaks)]), axis=1)
    first = edges[:, 1 + (horizons[0] == 0) :][:, :1] - landmark
    corners = np.clip(structure.corners, landmark, stops[:, -1:])
    return np.sort(np.hstack([edges, corners, landmark + first / 4.0 ** np.arange(1, 2 * halvings + 1)])), stops[:, 1:]


def _by_horizon(panels: np.ndarray, edges: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """(patients, draws, panels, causes) -> cumulative (patients, causes, horizons, draws)."""
    within = edges[:, None, None, 1:] <= ends[:, None, :, None]
    return np.clip(within.astype(float) @ panels.transpose(0, 3, 2, 1), 0, 1)


def risk_draws(
    structure: Structure,
    histories: Histories,
    landmark: float | np.ndarray,
    horizons: np.ndarray,
    thetas: np.ndarray,
    marginal: bool,
    halvings: int = 0,
) -> np.ndarray:
    """Cumulative incidences (patients, causes, horizons, draws), integrated over the effects or at their mode.

    Patients for whom twice the time nodes give another answer are done again with those.
    """
    rules = [panel_edges(structure, landmark, horizons, halvings + more) for more in (0, 1)]
    finer = structure.with_time_nodes(2 * structure.time_nodes)
    batch, check = (forecast_batch(s, histories, rule[0], _PANEL_NODES) for s, rule in zip((structure, finer), rules))
    probes, error = thetas[:: -(-len(thetas) // _PROBES)], RISK_ERROR
    batch.mode_tolerance = check.mode_tolerance = 1e-3 if marginal else 1e-12  # nodes make up for 0.03 SD off the mode
    if batch.has_values:
        error = _SCATTERED if batch.scattered else _WITH_VALUES
    if marginal:
        # Two coarse rules can agree by accident. Several probes rule that out, as does a finer start for one theta.
        least = (4, 2, 1) if len(thetas) >= _PROBES else (8, 4, 3, 2, 1)
        batch.calibrate(lambda: _by_horizon(batch.incidence(probes), *rules[0]), error, least)
        check.use_nodes(batch.nodes)
    else:
        batch.scattered = check.scattered = False
    risks = _by_horizon(batch.incidence(thetas), *rules[0])
    change = np.abs(_by_horizon(check.incidence(thetas[:1]), *rules[1])[..., 0] - risks[..., 0]).max(axis=(1, 2))
    rough = (change > error) & (halvings < _MOST_HALVINGS)
    if (doubtful := ~rough & (change + batch.error > _DOUBTFUL)).any():
        warn(
            f"Even the largest quadrature leaves the risks of patients {first_few(histories.ids[doubtful])} off by up "
            f"to {(change + batch.error)[doubtful].max():.1g}.",
            ConvergenceWarning,
        )
    if rough.any():
        own = landmark if np.size(landmark) == 1 else np.asarray(landmark)[rough]
        risks[rough] = risk_draws(finer, histories.take(rough), own, horizons, thetas, marginal, halvings + 1)
    return risks


class Particles(NamedTuple):
    """Weighted draws of (theta, random effects) given each patient's history."""

    weight: np.ndarray  # (patients, particles), summing to 1
    path: np.ndarray  # coefficients of the markers' paths (patients, particles, K)
    incidence: np.ndarray  # (patients, particles, panels, causes)
    shapes: np.ndarray  # of the markers' families, as in `Trajectory.split` (particles, shapes)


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
    log_weight, path, incidence = forecast_batch(structure, histories, edges, per_panel).particles(thetas, normals)
    if len(thetas) > 1:  # a patient's history does not reweight theta
        log_weight -= log_likelihoods(structure, histories, event_free(len(histories), edges[..., 0]), centre, thetas)[
            ..., None
        ]
    flat = (len(histories), len(thetas) * each)
    weight = np.exp(log_weight - log_weight.max(axis=(1, 2), keepdims=True)).reshape(flat)
    return Particles(
        weight / weight.sum(axis=1, keepdims=True),
        path.reshape(*flat, -1),
        incidence.reshape(*flat, *incidence.shape[3:]),
        np.repeat(thetas[:, structure.trajectory.blocks.shapes], each, axis=0),
    )


def patient_risk_draws(
    structure: Structure,
    histories: Histories,
    landmark: float | np.ndarray,
    horizons: np.ndarray,
    centre: np.ndarray,
    thetas: np.ndarray,
    size: int,
    seed: int | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Incidences (patients, causes, horizons, particles) given drawn random effects, and their weights."""
    edges, ends = panel_edges(structure, landmark, horizons)
    normals = quasi_normals(size, structure.trajectory.n_effects, seed)
    drawn = particles(structure, histories, edges, centre, thetas, normals)
    return _by_horizon(drawn.incidence, edges, ends), drawn.weight
