"""A joint model whose parameters are known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dynrisk.data.columns import finite_number
from dynrisk.errors import InputError
from dynrisk.joint.model import JointModel
from dynrisk.joint.prediction import JointPredictor
from dynrisk.joint.structure import Structure
from dynrisk.mixed.summary import labelled, reported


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
        return cls(model, structure, theta)

    def summary(self) -> pd.DataFrame:
        """part, cause, term, estimate, and an se of 0 with limits to match."""
        values = reported(self.structure.trajectory, self.theta)
        return labelled(self.structure.labels, estimate=values, se=np.zeros_like(values), lower=values, upper=values)


def _root(covariance: np.ndarray, q: int) -> np.ndarray:
    if (
        covariance.shape != (q, q)
        or not np.allclose(covariance, covariance.T)
        or np.linalg.eigvalsh(covariance)[0] <= 0
    ):
        raise InputError(f"covariance must be a symmetric, positive definite {q} x {q} matrix.")
    return np.linalg.cholesky(covariance)
