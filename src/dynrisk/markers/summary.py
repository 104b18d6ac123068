"""Tables of estimates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from dynrisk.arguments import check_interval
from dynrisk.markers.trajectory import Trajectory


class Label(NamedTuple):
    """A row of a summary."""

    part: str
    cause: str | None
    term: str
    marker: str | None = None


def marker_labels(trajectory: Trajectory) -> list[Label]:
    """The names of what `reported` gives for the mixed model. An entry of D between two markers names both."""
    paths = trajectory.paths
    whose = [path.name for path in paths for _ in path.random.names]
    labels = [Label("marker", None, term, path.name) for path in paths for term in path.fixed.names]
    labels += [Label("variance", None, term, p.name) for p in paths for term in p.family.shape_names(p.levels)]
    for i, j in zip(*np.nonzero(trajectory.free)):
        labels.append(Label("variance", None, f"D[{i + 1}, {j + 1}]", ", ".join(dict.fromkeys([whose[i], whose[j]]))))
    return labels


def distinct_terms(labels: Sequence[Label]) -> list[str]:
    """The terms, each after its marker where several markers would share it."""
    several = len({label.marker for label in labels if label.part == "marker"}) > 1
    shared = (several and label.cause is None and not label.term.startswith("D[") for label in labels)
    return [f"{label.marker}: {label.term}" if prefix else label.term for label, prefix in zip(labels, shared)]


def reported(trajectory: Trajectory, thetas: np.ndarray) -> np.ndarray:
    """theta with the shapes on their own scale, and D in place of its root."""
    result, root = thetas.copy(), trajectory.split(thetas)[2]
    for path, at in zip(trajectory.paths, trajectory.spans):
        result[..., at.shapes] = path.family.reported(thetas[..., at.shapes])
    result[..., trajectory.blocks.root] = (root @ np.swapaxes(root, -1, -2))[..., trajectory.free]
    return result


def from_reported(trajectory: Trajectory, values: np.ndarray) -> np.ndarray:
    """The inverse of `reported`, for one set of values with a positive definite D."""
    theta, lower = values.copy(), trajectory.split(values)[2]
    for path, at in zip(trajectory.paths, trajectory.spans):
        theta[at.shapes] = path.family.shapes(values[at.shapes])
    theta[trajectory.blocks.root] = np.linalg.cholesky(lower + np.tril(lower, -1).T)[trajectory.free]
    return theta


def reported_root(trajectory: Trajectory, theta: np.ndarray, root: np.ndarray) -> np.ndarray:
    """The delta method: from a root of theta's covariance to one of that of `reported`."""
    step = 1e-4
    return (reported(trajectory, theta + step * root.T) - reported(trajectory, theta - step * root.T)).T / (2 * step)


def labelled(labels: Sequence[tuple], **columns: np.ndarray) -> pd.DataFrame:
    """A summary table."""
    table = pd.DataFrame([Label(*label) for label in labels], columns=Label._fields)
    return table[["part", "marker", "cause", "term"]].assign(**columns)


def wald_summary(
    trajectory: Trajectory, labels: Sequence[Label], theta: np.ndarray, root: np.ndarray, interval: float
) -> pd.DataFrame:
    """Estimates with delta-method errors. Limits for the shapes and the variances are found on the log scale."""
    check_interval(interval)
    estimate, se = reported(trajectory, theta), np.linalg.norm(reported_root(trajectory, theta, root), axis=1)
    positive = np.zeros(len(theta), dtype=bool)
    positive[trajectory.blocks.shapes] = True
    positive[trajectory.blocks.root] = np.equal(*np.nonzero(trajectory.free))
    margins = ndtri((1 + interval) / 2) * se * np.array([[-1], [1]])
    limits = estimate + margins
    with np.errstate(all="ignore"):  # a variance on the boundary has no upper limit
        limits[:, positive] = estimate[positive] * np.exp(margins[:, positive] / estimate[positive])
        p_values = 2 * ndtr(-np.abs(estimate / se))
    p_values[positive] = np.nan
    return labelled(labels, estimate=estimate, se=se, lower=limits[0], upper=limits[1], p=p_values)
