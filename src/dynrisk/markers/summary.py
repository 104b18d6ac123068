"""Tables of estimates."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from dynrisk.arguments import check_interval
from dynrisk.markers.trajectory import Trajectory

Label = tuple[str, str | None, str]
"""A row's part, cause and term."""


def marker_labels(trajectory: Trajectory) -> list[Label]:
    """The names of what `reported` gives for the mixed model."""
    entries = [f"D[{i + 1}, {j + 1}]" for i, j in zip(*np.tril_indices(len(trajectory.random.names)))]
    fixed: list[Label] = [("marker", None, name) for name in trajectory.fixed.names]
    return fixed + [("variance", None, name) for name in ("sigma", *entries)]


def reported(trajectory: Trajectory, thetas: np.ndarray) -> np.ndarray:
    """theta with sigma in place of its logarithm and D in place of its root."""
    beta, sigma, root = trajectory.split(thetas)
    entries = (root @ np.swapaxes(root, -1, -2))[(..., *np.tril_indices(root.shape[-1]))]
    return np.concatenate([beta, sigma[..., None], entries, thetas[..., trajectory.n_parameters :]], axis=-1)


def labelled(labels: list[Label], **columns: np.ndarray) -> pd.DataFrame:
    """A summary table."""
    return pd.DataFrame(labels, columns=["part", "cause", "term"]).assign(**columns)


def wald_summary(
    trajectory: Trajectory, labels: list[Label], theta: np.ndarray, root: np.ndarray, interval: float
) -> pd.DataFrame:
    """Estimates with delta-method errors. Limits for sigma and the variances are found on the log scale."""
    check_interval(interval)
    estimate, step = reported(trajectory, theta), 1e-4
    se = np.linalg.norm(
        reported(trajectory, theta + step * root.T) - reported(trajectory, theta - step * root.T), axis=0
    ) / (2 * step)
    p = len(trajectory.fixed.names)
    positive = [p, *(p + 1 + np.flatnonzero(np.equal(*np.tril_indices(len(trajectory.random.names)))))]
    margins = ndtri((1 + interval) / 2) * se * np.array([[-1], [1]])
    limits = estimate + margins
    with np.errstate(all="ignore"):  # a variance on the boundary has no upper limit
        limits[:, positive] = estimate[positive] * np.exp(margins[:, positive] / estimate[positive])
        p_values = 2 * ndtr(-np.abs(estimate / se))
    p_values[positive] = np.nan
    return labelled(labels, estimate=estimate, se=se, lower=limits[0], upper=limits[1], p=p_values)
