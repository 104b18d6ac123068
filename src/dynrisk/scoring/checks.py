"""Checks of a joint model's fit to a cohort."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import exprel, ndtri

from dynrisk.arguments import check_interval, finite_number, whole_number
from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.covariates import typed
from dynrisk.cohort.follow_up import FollowUp
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.time import after, at_or_before
from dynrisk.errors import InputError, first_few
from dynrisk.io.privacy import SMALLEST_GROUP
from dynrisk.joint.forecast import risk_draws
from dynrisk.joint.prediction import DRAWS, JointPredictor, fixed_seed
from dynrisk.markers.path import Path
from dynrisk.prediction.predictor import Estimate
from dynrisk.runtime import in_threads
from dynrisk.scoring.hindsight import drawn_paths, instant, read_with_outcomes
from dynrisk.scoring.incidence import aalen_johansen
from dynrisk.scoring.intervals import spread_evenly

MOST_POINTS = 1000
_CELL_NODES = 3  # a hazard that falls fiftyfold within a cell is then integrated to 0.1%


def marker_residuals(fit: JointPredictor, cohort: Cohort, seed: int | None = 0) -> pd.DataFrame:
    """Randomised quantile residuals, around one draw of each patient's path given their values and outcome.

    If the model is true, that draw is distributed like the patient's real path. So `standardised` is independent and
    standard normal, whatever the fitted value, the time or the drop-out. Residuals around a mean path are not.

    Parameters
    ----------
    fit, cohort
        A joint model, and the patients to check it on.
    seed
        Of the draws. A pattern that goes away with another seed is chance.

    Returns
    -------
    DataFrame
        A row for each value: id, marker, time, observed, censoring (-1 below a limit, 1 above), fitted (as in
        `predict_marker`), residual (observed less fitted, unless censored) and standardised.

    Examples
    --------
    >>> from dynrisk.simulation.example import example
    >>> residuals = marker_residuals(*example())
    >>> round(float(residuals.standardised.std()), 1)
    1.0
    """
    histories, outcomes = read_with_outcomes(fit, cohort)
    trajectory, rng = fit.structure.trajectory, np.random.default_rng(fixed_seed(seed))
    coefficients = drawn_paths(fit, histories, outcomes, 1, rng)[:, 0]
    fitted, standardised = np.empty((2, len(histories.value)))
    for number, (path, at) in enumerate(zip(trajectory.paths, trajectory.spans)):
        mine, shapes = histories.marker == number, fit.theta[at.shapes]
        own = histories.rows(mine)
        m = (path.at_values(own) * coefficients[own.patient, at.functions]).sum(axis=1)
        fitted[mine], standardised[mine] = path.family.mean(m, shapes), _quantile_residuals(path, own, m, shapes, rng)
    return pd.DataFrame(
        {
            "id": histories.ids[histories.patient],
            "marker": np.array([reading.expression for reading in fit.inputs.markers], dtype=object)[histories.marker],
            "time": histories.time,
            "observed": histories.value,
            "censoring": histories.censoring,
            "fitted": fitted,
            "residual": np.where(histories.censoring == 0, histories.value - fitted, np.nan),
            "standardised": standardised,
        }
    )


def _quantile_residuals(
    path: Path, own: Histories, m: np.ndarray, shapes: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The normal quantile of a uniform point between the probabilities of lying below a value, and at or below it."""
    y = own.value
    below = up_to = path.family.cdf(y, m, shapes)
    if not path.family.continuous:
        below = np.where(y > 0, path.family.cdf(np.maximum(y - 1, 0), m, shapes), 0)
    share = rng.uniform(np.where(own.censoring < 0, 0, below), np.where(own.censoring > 0, 1, np.maximum(up_to, below)))
    result = ndtri(np.clip(share, 2.0**-53, 1 - 2.0**-53))
    if path.family_name == "gaussian":  # probabilities round to 1 at 8 SDs, and a gross value should show its size
        return np.where(own.censoring == 0, (y - m) / path.family.reported(shapes), result)
    return result


def fitted_incidence(
    fit: JointPredictor, cohort: Cohort, points: int = 12, interval: float = 0.95, *, start: float | None = None
) -> pd.DataFrame:
    """The Aalen-Johansen estimate of each cause's incidence, beside what the model expects of it.

    The model's curve comes from its mean hazard among those at risk at each time, given their marker values up to
    entry and their covariates so far. It is taken at the parameters' estimate or posterior mean.

    Parameters
    ----------
    fit, cohort
        A joint model, and the patients to check it on.
    points
        The number of times, up to where 5% are still followed. With interval-censored events they move to the end of
        the nearest interval.
    interval
        The level of the limits.
    start
        Both curves are of those event-free at this time. By default it is when ten patients have entered.

    Returns
    -------
    DataFrame
        cause, start, time, n_at_risk, observed, lower, upper, fitted. With strata there is a column stratum, and
        patients count in the one that they entered.

    Examples
    --------
    >>> from dynrisk.simulation.example import example
    >>> table = fitted_incidence(*example())
    >>> bool(((table.fitted - table.observed).abs() < 0.1).all())
    True
    """
    histories, outcomes = read_with_outcomes(fit, cohort)
    points, structure = whole_number(points, "points", 1, MOST_POINTS), fit.structure
    check_interval(interval)
    histories = histories.rows(at_or_before(histories.time, outcomes.entry[histories.patient]))
    if not structure.strata.factors:
        return _incidence(fit, histories, outcomes, points, interval, start)
    stratum = structure.strata.of(histories.covariates_at(np.arange(len(histories)), outcomes.entry), histories.ids)
    names, tables = structure.strata.names(structure.strata.factors), []
    for number in np.unique(stratum):
        own = stratum == number
        tables.append(_incidence(fit, histories.take(own), outcomes.take(own), points, interval, start))
        tables[-1].insert(1, "stratum", names[number])
    return pd.concat(tables).sort_values("cause", kind="stable", ignore_index=True)


def _incidence(
    fit: JointPredictor, histories: Histories, outcomes: FollowUp, points: int, interval: float, start: float | None
) -> pd.DataFrame:
    end = np.quantile(outcomes.stop, 0.95)
    if start is None:
        start = np.sort(outcomes.entry[after(end, outcomes.entry)])[:SMALLEST_GROUP][-1]
    if not fit.start <= (start := finite_number(start, "start")) < end:
        raise InputError(f"start must lie from {fit.start:.6g} to before {end:.6g}, where few are still followed.")
    times, exact = np.linspace(start, end, points + 1)[1:], spread_evenly(outcomes)
    later = after(exact.stop, start)
    if len(ends := np.unique(outcomes.stop[later & (outcomes.clear < outcomes.stop)])):
        nearest = ends[np.abs(ends - times[:, None]).argmin(axis=1)]
        width = (outcomes.stop - outcomes.clear).max()
        times = np.unique(np.where(np.abs(nearest - times) < width, nearest, times))
    observed = aalen_johansen(outcomes.take(later), times, len(fit.causes), interval)
    n_at_risk = [np.sum(after(time, outcomes.entry) & at_or_before(time, outcomes.stop)) for time in times]
    columns = {
        "cause": np.repeat(fit.causes, len(times)),
        "start": start,
        "time": np.tile(times, len(fit.causes)),
        "n_at_risk": np.tile(n_at_risk, len(fit.causes)),
        **{name: values.ravel() for name, values in zip(("observed", "lower", "upper"), observed)},
        "fitted": _expected_incidence(fit, histories, exact, start, times).ravel(),
    }
    return pd.DataFrame(columns).sort_values(["cause", "time"], ignore_index=True)


def _expected_incidence(
    fit: JointPredictor, histories: Histories, outcomes: FollowUp, start: float, times: np.ndarray
) -> np.ndarray:
    """Aalen-Johansen's formula, with the risk set's mean hazards in place of its events: shape (causes, times)."""
    structure, step = fit.structure, instant(fit)

    def mean_hazards(time: float) -> np.ndarray:
        if not (at_risk := outcomes.at_risk(time)).any():
            return np.zeros(len(fit.causes))
        known = histories.take(at_risk).until(time)
        return risk_draws(structure, known, time, np.array([step]), fit.theta[None], True).mean(axis=(0, 2, 3)) / step

    edges = np.concatenate([[start], times, structure.baseline.breaks, structure.corners])
    edges = np.unique(edges.clip(start, times[-1]))
    nodes, weights = structure.baseline.nodes(edges[:-1], edges[1:], _CELL_NODES)
    hazards = np.reshape(in_threads(mean_hazards, nodes.ravel().tolist()), (*nodes.shape, -1))
    cells = np.einsum("cn,cnk->kc", weights, hazards)
    total = cells.sum(axis=0)
    incidence = np.cumsum(np.exp(total - total.cumsum()) * exprel(-total) * cells, axis=1)
    return incidence[:, np.searchsorted(edges[1:], times)]


def baseline_hazard(
    fit: JointPredictor,
    points: int = 100,
    interval: float = 0.95,
    seed: int | None = 0,
    *,
    at: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """The hazard over time of a typical patient whose markers stay level.

    That patient has the learning cohort's mean of each covariate, or its commonest category. Each marker stays where
    their mean path lies at the mean time of a visit.

    Parameters
    ----------
    fit
        A joint model.
    points, interval, seed
        The number of times, the level of the pointwise limits, and the seed of the draws behind them.
    at
        Other values for some covariates, or for markers by name, on the scale of the marker's formula and link.

    Returns
    -------
    DataFrame
        cause, time, hazard, lower, upper; and with strata, stratum. `.attrs["at"]` has the patient's values.

    Examples
    --------
    >>> from dynrisk.simulation.example import example
    >>> table = baseline_hazard(example()[0], at={"drug": 0, "y": 0})
    >>> round(float(np.log(table.hazard[0])), 6)
    -3.0
    """
    if not isinstance(fit, JointPredictor):
        raise InputError("Expected one fitted joint model.")
    fit.warn_unless_converged()
    check_interval(interval)
    structure, baseline = fit.structure, fit.structure.baseline
    first, last = baseline.scaled(np.array([fit.start, fit.follow_up]))
    times = baseline.unscaled(np.linspace(first, last, whole_number(points, "points", 1, MOST_POINTS)))
    patient, path, values = _typical_patient(fit, at or {}, np.linspace(fit.start, fit.follow_up, 50))
    columns, splines = structure.links.columns(patient, path, times)[0], baseline.splines(times)
    thetas, tables = np.vstack([fit.theta, fit.uncertain_thetas(DRAWS, fixed_seed(seed))]).T, []
    for k, (cause, hazard) in enumerate(zip(fit.causes, structure.hazards)):
        own = structure.links.cause == k
        terms = columns[:, own] @ thetas[structure.column_slots[own]]
        for stratum, slots in dict(zip(structure.strata.names(hazard.strata), structure.spline_slots[k])).items():
            logs = terms + splines @ thetas[slots]
            with np.errstate(over="ignore"):  # far from any event, an upper limit can be beyond any float
                limits = np.exp(Estimate.from_draws(logs[:, 0], logs[:, 1:], interval))
            keys = {"cause": cause, "stratum": stratum or "all", "time": times}
            tables.append(pd.DataFrame(keys | dict(zip(("hazard", "lower", "upper"), limits))))
    table = pd.concat(tables, ignore_index=True).drop(columns=[] if structure.strata.factors else "stratum")
    table.attrs = {"at": values}
    return table


def _typical_patient(
    fit: JointPredictor, at: Mapping[str, Any], times: np.ndarray
) -> tuple[Histories, np.ndarray, dict[str, Any]]:
    """Their covariates, the coefficients (1, K) of paths that are level over `times`, and all of their values."""
    inputs, trajectory, ids = fit.inputs, fit.structure.trajectory, np.array(["typical"])
    if unknown := [name for name in at if name not in (*inputs.levels, *trajectory.names)]:
        known = first_few([*inputs.levels, *trajectory.names], 25)
        raise InputError(f"at names {first_few(unknown)}, but the model's covariates and markers are {known}.")
    values = {}
    for name, levels in inputs.levels.items():
        # Known parameters and files of earlier formats have no means.
        middle = levels[0] if levels else float(np.mean(inputs.ranges.get(name, 0.0)))
        values[name] = at.get(name, inputs.typical.get(name, middle))
    covariates = {name: typed(pd.Series([values[name]], name=name), ids, inputs.levels[name]) for name in values}
    patient, beta = Histories(ids, covariates), fit.theta[trajectory.blocks.beta]
    path = trajectory.coefficients(patient, beta, np.zeros(trajectory.n_effects))
    usual_time = np.array([inputs.typical.get(inputs.layout.time, fit.start)], dtype=float)
    means = trajectory.at(patient, path[:, None], usual_time).ravel()
    for marker, span, mean in zip(trajectory.paths, trajectory.spans, means.tolist()):
        level = values[marker.name] = at.get(marker.name, mean)
        if not isinstance(level, int | float | np.number) or not np.isfinite(level):
            raise InputError(f"at needs a number for the marker {marker.name}, not {level!r:.80}.")
        basis = marker.basis(times, whose=(patient, np.zeros(len(times), dtype=int)))
        path[0, span.functions] = np.linalg.lstsq(basis, np.full(len(times), level))[0]
    return patient, path, values
