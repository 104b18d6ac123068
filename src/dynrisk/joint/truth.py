"""A joint model whose parameters are known."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dynrisk.arguments import finite_number
from dynrisk.errors import InputError
from dynrisk.joint.model import JointModel
from dynrisk.joint.prediction import JointPredictor
from dynrisk.joint.structure import MOST_TIME_NODES, Structure
from dynrisk.markers.summary import labelled, reported
from dynrisk.numerics.rules import legendre
from dynrisk.numerics.splines import b_splines

_BASELINE_ERROR = 1e-3  # relative; the time before a landmark only tilts the random effects


@dataclass(frozen=True, eq=False, repr=False)
class Truth(JointPredictor):
    """Made by `JointModel.with_parameters`. Its risks have no uncertainty from the parameters."""

    model: JointModel
    structure: Structure
    theta: np.ndarray
    problem: str = ""

    @classmethod
    def of(
        cls,
        model: JointModel,
        structure: Structure,
        marker: Mapping[str, float],
        sigma: float,
        covariance: Any,
        hazard: Mapping[str, Mapping[str, float]],
        association: Mapping[str, Mapping[str, float]],
        baseline: Mapping[str, float | Sequence[float]],
    ) -> "Truth":
        """Put named values in their places in theta."""
        trajectory, theta = structure.trajectory, np.zeros(len(structure.labels))

        def named(part: str, cause: str | None, given: Any) -> list[float]:
            terms = [structure.labels[i][2] for i in structure.slots(part, cause)]
            if not isinstance(given, Mapping) or set(given) != set(terms):
                whose = f"{part}[{cause!r}]" if cause else part
                raise InputError(f"{whose} needs a coefficient for each of {terms} and no other, not {given!r}.")
            return [given[term] for term in terms]

        if unknown := (set(hazard) | set(association)) - set(structure.causes):
            raise InputError(f"hazard and association go by cause, and baseline has no cause {sorted(unknown)}.")
        root = _root(np.array(covariance, dtype=float, ndmin=2), len(trajectory.random.names))
        start = trajectory.join(
            np.array(named("marker", None, marker)), finite_number(sigma, "sigma", positive=True), root
        )
        theta[: len(start)] = start
        for cause in structure.causes:
            theta[structure.slots("hazard", cause)] = named("hazard", cause, hazard.get(cause, {}))
            theta[structure.slots("association", cause)] = named("association", cause, association.get(cause, {}))
            splines = structure.slots("baseline", cause)
            if np.size(baseline[cause]) not in (1, len(splines)):
                raise InputError(f"baseline[{cause!r}] is one log hazard or {len(splines)} spline coefficients.")
            theta[splines] = baseline[cause]
        if not structure.causes or not np.isfinite(theta).all():
            raise InputError("The model needs at least one cause in baseline, and finite parameters.")
        return cls(model, _with_enough_time_nodes(structure, theta), theta)

    def summary(self, interval: float = 0.95) -> pd.DataFrame:
        """part, cause, term, estimate, and an se of 0 with limits to match."""
        values = reported(self.structure.trajectory, self.theta)
        return labelled(self.structure.labels, estimate=values, se=np.zeros_like(values), lower=values, upper=values)


def _root(covariance: np.ndarray, q: int) -> np.ndarray:
    with suppress(np.linalg.LinAlgError):  # unlike eigenvalues, Cholesky's test does not depend on the effects' units
        if covariance.shape == (q, q) and np.allclose(covariance, covariance.T, atol=0):
            return np.linalg.cholesky(covariance)
    raise InputError(f"covariance must be a symmetric, positive definite {q} x {q} matrix.")


def _with_enough_time_nodes(structure: Structure, theta: np.ndarray) -> Structure:
    """Double the nodes until that no longer changes the cumulative baseline hazards."""
    ends, baseline = structure.follow_up * np.linspace(0, 1, 9)[1:], structure.coefficients(theta)[2]

    def cumulative(n: int) -> np.ndarray:
        nodes, weights, _ = legendre(n)
        return weights @ np.exp(b_splines(np.outer(ends, nodes), structure.knots) @ baseline.T - baseline.max())

    n = structure.time_nodes
    while n <= MOST_TIME_NODES and not np.allclose(cumulative(n), cumulative(2 * n), rtol=_BASELINE_ERROR, atol=0):
        n *= 2
    return replace(structure, time_nodes=n)
