"""A joint model whose parameters are known."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dynrisk.arguments import finite_numbers
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.inputs import Inputs
from dynrisk.cohort.layout import Layout
from dynrisk.errors import InputError
from dynrisk.joint.baseline import Baseline
from dynrisk.joint.prediction import JointPredictor
from dynrisk.joint.specification import Specification
from dynrisk.joint.structure import MOST_TIME_NODES, Structure
from dynrisk.markers.path import Path
from dynrisk.markers.summary import labelled, reported
from dynrisk.markers.trajectory import Trajectory

_BASELINE_ERROR = 1e-3  # relative; the time before a landmark only tilts the random effects


@dataclass(frozen=True, eq=False, repr=False)
class Truth(JointPredictor):
    """Made by `JointModel.with_parameters`. Its risks have no uncertainty from the parameters."""

    model: Specification
    structure: Structure
    theta: np.ndarray
    problem: str = ""

    def summary(self, interval: float = 0.95) -> pd.DataFrame:
        """The parameters, in the table that a fit gives.

        Parameters
        ----------
        interval
            It changes nothing, as the parameters are known.

        Returns
        -------
        DataFrame
            part, marker, cause, term, estimate, and an se of 0 with limits to match.

        Examples
        --------
        >>> truth.summary().query("part == 'hazard'").estimate.item()
        -0.3
        """
        values = reported(self.structure.trajectory, self.theta)
        return labelled(self.structure.labels, estimate=values, se=np.zeros_like(values), lower=values, upper=values)


def known_structure(
    model: Specification, layout: Layout, varying: tuple[str, ...], causes: tuple[str, ...], start: float, end: float
) -> Structure:
    """The terms with no cohort to learn from."""
    readings = [marker.reading for marker in model.markers]
    if unlabelled := [r.name for r in readings if r.family == "ordinal" and len(r.levels) < 2]:
        raise InputError(f"With no data to learn from, the ordinal marker {unlabelled[0]} needs Marker(..., levels=).")
    readings = [replace(r, levels=r.levels or ("0", "1")) if r.family == "binomial" else r for r in readings]
    inputs = Inputs.numeric(layout, readings, model.terms())
    if unknown := set(varying) - set(inputs.levels):
        raise InputError(f"varying names {sorted(unknown)}, which no formula reads.")
    if not causes:
        raise InputError("The model needs at least one cause in baseline.")
    nobody = Histories(np.zeros(0), {name: np.zeros(0) for name in inputs.levels})
    baseline = Baseline.given(model.baseline_knots or [], start, end)
    return model.structure_on(replace(inputs, varying=varying), nobody, np.zeros(0), causes, baseline)


def with_values(
    model: Specification,
    structure: Structure,
    marker: Mapping[str, Any],
    shapes: Mapping[str, Any],
    covariance: Any,
    hazard: Mapping[str, Mapping[str, float]],
    association: Mapping[str, Mapping[str, float]],
    baseline: Mapping[str, Any],
) -> Truth:
    """Put named values in their places in theta."""
    trajectory, theta = structure.trajectory, np.zeros(len(structure.labels))
    if unknown := (set(hazard) | set(association)) - set(structure.causes):
        raise InputError(f"hazard and association go by cause, and baseline has no cause {sorted(unknown)}.")
    by_marker = _in_order("marker", trajectory.names, marker) if model.listed else [marker]
    for path, at, given in zip(trajectory.paths, trajectory.spans, by_marker):
        theta[at.beta] = _in_order(f"marker[{path.name!r}]" if model.listed else "marker", path.fixed.names, given)
        theta[at.shapes] = _shapes(path, shapes)
    theta[trajectory.blocks.root] = _root(trajectory, np.array(covariance, dtype=float, ndmin=2))
    for cause, terms, slots in zip(structure.causes, structure.hazards, structure.spline_slots):
        for part, values in ("hazard", hazard), ("association", association):
            names = [structure.labels[i].term for i in structure.slots(part, cause)]
            theta[structure.slots(part, cause)] = _in_order(f"{part}[{cause!r}]", names, values.get(cause, {}))
        strata, given = structure.strata.names(terms.strata), baseline[cause]
        by_stratum = _in_order(f"baseline[{cause!r}]", strata, given) if terms.strata else [given] * len(strata)
        for splines, coefficients in zip(slots, by_stratum):
            if np.size(coefficients) not in (1, len(splines)):
                raise InputError(f"baseline[{cause!r}] is one log hazard or {len(splines)} spline coefficients.")
            theta[splines] = coefficients
    if not np.isfinite(theta).all():
        raise InputError("The model needs finite parameters.")
    return Truth(model, _with_enough_time_nodes(structure, theta), theta)


def _in_order(argument: str, names: Any, given: Any) -> list[Any]:
    if not isinstance(given, Mapping) or set(given) != set(names):
        raise InputError(f"{argument} needs an entry for each of {list(names)} and no other, not {given!r}.")
    return [given[name] for name in names]


def _shapes(path: Path, arguments: Mapping[str, Any]) -> np.ndarray:
    if not (names := path.family.shape_names(path.levels)):
        return np.zeros(0)
    argument = names[0].split()[0]
    given = arguments[argument].get(path.name) if isinstance(arguments[argument], Mapping) else arguments[argument]
    values = finite_numbers(given, f"The {argument} of {path.name}", positive=True)
    if len(values) != len(names) or (np.diff(values) <= 0).any():
        raise InputError(f"{path.name} needs a value for each of {names}, in rising order; not {given!r}.")
    return path.family.shapes(values)


def _root(trajectory: Trajectory, covariance: np.ndarray) -> np.ndarray:
    free = trajectory.free
    with suppress(np.linalg.LinAlgError):  # unlike eigenvalues, Cholesky's test does not depend on the effects' units
        if covariance.shape == free.shape and np.allclose(covariance * (free | free.T), covariance.T, atol=0):
            return np.linalg.cholesky(covariance)[free]
    raise InputError(
        f"covariance must be a symmetric, positive definite {len(free)} x {len(free)} matrix, "
        f"of the model's form {trajectory.covariance!r}."
    )


def _with_enough_time_nodes(structure: Structure, theta: np.ndarray) -> Structure:
    """Double the nodes until that no longer changes the cumulative baseline hazards."""
    baseline, coefficients = structure.baseline, theta[structure.spline_slots].reshape(-1, structure.baseline.size)
    ends = np.linspace(baseline.start, baseline.end, 9)

    def cumulative(n: int) -> np.ndarray:
        times, weights = baseline.nodes(ends[:1], ends[1:], n)
        return weights[:, None] @ np.exp(baseline.splines(times) @ coefficients.T - coefficients.max())

    n = structure.time_nodes
    while n <= MOST_TIME_NODES and not np.allclose(cumulative(n), cumulative(2 * n), rtol=_BASELINE_ERROR, atol=0):
        n *= 2
    return structure.with_time_nodes(n)
