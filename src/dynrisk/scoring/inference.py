"""For a paper: hazard ratios, a likelihood-ratio test, and a test of proportional hazards."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtri

from dynrisk.arguments import finite_numbers
from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.follow_up import FollowUp
from dynrisk.cohort.histories import Histories
from dynrisk.errors import InputError
from dynrisk.formulas.design import Design, multiply
from dynrisk.joint.fit import Fit
from dynrisk.joint.likelihood import Likelihood
from dynrisk.joint.links import Hazard
from dynrisk.joint.prediction import JointPredictor
from dynrisk.joint.structure import Structure
from dynrisk.joint.truth import Truth
from dynrisk.landmark.fit import LandmarkFit
from dynrisk.landmark.ratios import landmark_ratios, ratio_table, spline_columns
from dynrisk.landmark.supermodel_fit import SupermodelFit
from dynrisk.markers.association import Association
from dynrisk.markers.quadrature import FIT_ERROR
from dynrisk.markers.start import least_information, rough_information
from dynrisk.numerics.optimise import derivatives, inverse_root
from dynrisk.numerics.rules import legendre
from dynrisk.prediction.predictor import Times
from dynrisk.scoring.hindsight import drawn_paths, read_with_outcomes

_PATHS = 16  # drawn for each patient: an SD is then within about 1%, in a cohort of a hundred


def hazard_ratios(
    fit: JointPredictor | LandmarkFit | SupermodelFit,
    cohort: Cohort,
    interval: float = 0.95,
    *,
    times: Times | None = None,
) -> pd.DataFrame:
    """Each term's hazard ratio, per unit and per standard deviation.

    Parameters
    ----------
    fit, cohort
        A joint or landmark model, and the patients who give the SDs. In a joint model a constant covariate's SD is over
        patients. That of a changing one, or of a marker's underlying value, is over all time at risk.
    interval
        The level of the limits.
    times
        For a term of a joint model that interacts with time, such as `drug + drug:log1p(year)`, the ratio is given at
        these times. By default they are the quartiles of the event times.

    Returns
    -------
    DataFrame
        part, marker, cause, term, time (NaN for a constant ratio), sd, and then per_unit and per_sd, each with its
        _lower and _upper limit. A landmark model has landmark and horizon in place of time. A term with two values has
        no ratio per SD, and a column of a spline has none at all.

    Examples
    --------
    >>> from dynrisk.simulation.example import example
    >>> hazard_ratios(*example())[["term", "per_unit"]].round(2)
        term  per_unit
    0   drug      0.74
    1  value      2.23
    """
    if isinstance(fit, LandmarkFit | SupermodelFit):
        if times is not None:
            raise InputError("times is for joint models. A landmark model has ratios at each of its landmarks.")
        return landmark_ratios(fit, cohort, interval)
    histories, outcomes = read_with_outcomes(fit, cohort)
    if times is None:
        times = [float(f"{time:.3g}") for time in np.quantile(_event_times(outcomes), [0.25, 0.5, 0.75])]
    elif not fit.start <= (times := finite_numbers(times, "times")).min() <= times.max() <= fit.follow_up:
        raise InputError(f"times must lie within the model's follow-up, from {fit.start:.6g} to {fit.follow_up:.6g}.")
    timeless = _with_designs(fit.structure, lambda design: replace(design, of_time=((),) * len(design.names)))
    rows = _log_ratios(fit, np.unique(times), interval)
    sd, in_basis = _spreads(fit, timeless, histories, outcomes), spline_columns(_designs(timeless))
    table = ratio_table(rows, sd[rows.column], in_basis[rows.column])
    table.insert(4, "time", rows.time)
    return table


def _event_times(outcomes: FollowUp) -> np.ndarray:
    if not outcomes.cause.any():
        raise InputError("The cohort has no events.")
    return outcomes.stop[outcomes.cause > 0]


def _designs(structure: Structure) -> list[Design]:
    """In the order of the hazards' columns."""
    return [design for hazard in structure.hazards for design in (hazard.covariates, hazard.association.design)]


def _with_designs(structure: Structure, change: Callable[[Design], Design], copies: int = 1) -> Structure:
    """The hazards with other columns, of which there are `copies` for each one now."""
    hazards = (
        Hazard(
            change(h.covariates), Association(change(h.association.design), h.association.features * copies), h.strata
        )
        for h in structure.hazards
    )
    return replace(structure, hazards=tuple(hazards))


def _log_ratios(fit: JointPredictor, times: np.ndarray, interval: float) -> pd.DataFrame:
    """The summary's rows, each with its `column`. Those that differ only in a function of time are summed."""
    structure, designs = fit.structure, _designs(fit.structure)
    rows = fit.summary(interval).iloc[structure.column_slots].reset_index(drop=True)  # type: ignore[attr-defined]
    of_time = [product for design in designs for product in design.of_time]
    rows = rows.assign(column=rows.index, time=np.nan)
    if not any(of_time):
        return rows
    data, terms = {fit.inputs.layout.time: times}, []
    functions = np.hstack([multiply(design.of_time, data, design.memory, len(times)) for design in designs])
    for name, product in zip(rows.term, of_time):
        for factor, _ in product:
            name = re.sub(rf"(^|:){re.escape(factor.strip('`'))}(\[[^\]]*\])?(?=:|$)", "", name).lstrip(":")
        terms.append(name)
    slots, z, parts = structure.column_slots, ndtri((1 + interval) / 2), []
    covariance = np.zeros((len(slots), len(slots)))
    if not isinstance(fit, Truth):
        covariance = fit.vcov().iloc[slots, slots].to_numpy()  # type: ignore[attr-defined]
    for (_, _, term), own in rows.groupby(["cause", "part", terms], sort=False):
        if term and any(of_time[column] for column in own.column):
            weights = functions * rows.column.isin(own.column).to_numpy()
            value = weights @ rows.estimate.to_numpy()
            margin = z * np.sqrt(np.diag(weights @ covariance @ weights.T))
            own = own.iloc[[0] * len(times)].assign(term=term, time=times, estimate=value)
            own = own.assign(lower=value - margin, upper=value + margin)
        parts.append(own)
    return pd.concat(parts, ignore_index=True)


def _spreads(fit: JointPredictor, timeless: Structure, histories: Histories, outcomes: FollowUp) -> np.ndarray:
    """Each column's SD, without its function of time; NaN if it has two values at most."""
    links, (nodes, weights, _), duration = timeless.links, legendre(4), outcomes.stop - outcomes.entry
    functions = links.on_grid(histories, outcomes.entry[:, None] + duration[:, None] * nodes)
    share, squares, means = np.outer(duration, weights) / duration.sum(), [], []
    for path in np.swapaxes(drawn_paths(fit, histories, outcomes, _PATHS, np.random.default_rng(0)), 0, 1):
        values = functions @ np.swapaxes(links.coefficients(histories, path), 1, 2)
        means.append(np.tensordot(share, values))
        squares.append(np.tensordot(share, (values - means[-1]) ** 2))
    spreads = np.sqrt(np.mean(squares, axis=0) + np.var(means, axis=0))
    constant = ~links.is_association & np.isclose(values, values[:, :1], atol=0).all(axis=(0, 1))
    spreads[constant] = values[:, 0, constant].std(axis=0, ddof=1)
    at_ends = np.isclose(values, values.min(axis=(0, 1)), atol=0) | np.isclose(values, values.max(axis=(0, 1)), atol=0)
    return np.where(at_ends.all(axis=(0, 1)), np.nan, spreads)


def likelihood_ratio_test(smaller: Fit, larger: Fit) -> pd.Series:
    """Whether the terms that one maximum-likelihood fit adds to another improve it.

    Parameters
    ----------
    smaller, larger
        Fits to the same rows. The larger has all of the smaller's terms, strata and baseline knots.

    Returns
    -------
    Series
        statistic, df and p. df is the difference in effective parameters, and at least the number of those added that
        have no penalty. p is conservative where random effects, or strata of a penalised baseline, are added.

    Examples
    --------
    >>> from dynrisk.simulation.example import example
    >>> truth, cohort = example()
    >>> unrelated = replace(truth.model, association=[]).fit(cohort)
    >>> bool(likelihood_ratio_test(unrelated, truth.model.fit(cohort)).p < 0.001)
    True
    """
    if not (isinstance(smaller, Fit) and isinstance(larger, Fit)):
        raise InputError("The test needs two results of JointModel.fit. For posteriors, see dynrisk.compare.")
    if smaller.fingerprint != larger.fingerprint:
        raise InputError("The two models were fitted to different rows, outcomes or transforms of the marker.")
    small, large = smaller.structure, larger.structure
    if not _contents(small) < _contents(large):
        raise InputError(
            "The second model must have every term, stratum and baseline knot of the first, and more, with markers of "
            "the same families. Otherwise compare .aic."
        )
    for fit in (smaller, larger):
        fit.warn_unless_converged()
    added = len(large.labels) - len(small.labels)
    df = larger.n_parameters - smaller.n_parameters
    if large.baseline.bend is not None:
        baselines = sum(label.part == "baseline" for label in large.labels)
        baselines -= sum(label.part == "baseline" for label in small.labels)
        added += 2 * baselines // large.baseline.size - baselines  # a baseline's level and line have no penalty
        if baselines:  # a bend that counts as f of a parameter adds 2f - f^2 to the statistic's mean
            df += max(df - added, 0)
    # Each fit chooses its own smoothing, so the difference alone can be too small, or even negative.
    statistic, df = max(2 * (larger.loglik - smaller.loglik), 0.0), max(df, added)
    return pd.Series({"statistic": statistic, "df": df, "p": chdtrc(df, statistic)})


def _contents(structure: Structure) -> set[tuple]:
    """All that a model holds, however its formulas order or name it. A model within another has a subset."""

    def columns(design: Design) -> list[frozenset]:
        return [frozenset(a + b) for a, b in zip(design.of_time, design.of_covariates)]

    baseline, paths = structure.baseline, structure.trajectory.paths
    found: set[tuple] = {("bend", baseline.bend), *(("knot", knot) for knot in baseline.knots.tolist())}
    effects = [(number, column) for number, path in enumerate(paths) for column in columns(path.random)]
    found |= {("D", frozenset([effects[i], effects[j]])) for i, j in zip(*np.nonzero(structure.trajectory.free))}
    for number, path in enumerate(paths):
        families = [path.family_name, "poisson"] if path.family_name == "negative_binomial" else [path.family_name]
        found |= {("marker", number, part) for part in (*columns(path.fixed), *families)}
    for cause, hazard in zip(structure.causes, structure.hazards):
        links = zip(hazard.association.features, columns(hazard.association.design))
        found |= {("hazard", cause, part) for part in (*columns(hazard.covariates), *links, *hazard.strata)}
    return found


def proportional_hazards_test(fit: JointPredictor, cohort: Cohort) -> pd.DataFrame:
    """For each hazard and association term, a score test that its coefficient changes with time.

    The alternative adds the term times t / (t + median event time), with t counted from the model's start. Its score is
    cleared of the model's own scores through the observed information (Neyman's C(alpha) test), so the test also holds
    at a penalised estimate or a posterior mean.

    Parameters
    ----------
    fit, cohort
        A joint model, and the patients to test it on.

    Returns
    -------
    DataFrame
        part, marker, cause, term, z (positive if the coefficient grows) and p.

    Examples
    --------
    >>> from dynrisk.simulation.example import example
    >>> proportional_hazards_test(*example()).term.tolist()
    ['drug', 'value']
    """
    histories, outcomes = read_with_outcomes(fit, cohort)
    structure, since = fit.structure, f"(`{fit.inputs.layout.time}` - {fit.start})"
    trend = (f"I({since} / ({since} + {np.median(_event_times(outcomes)) - fit.start}))", 0)

    def doubled(design: Design) -> Design:
        names = design.names + tuple(f"{name} by time" for name in design.names)
        of_time = design.of_time + tuple((*product, trend) for product in design.of_time)
        return Design(names, of_time, design.of_covariates * 2, design.memory)

    wider = _with_designs(structure, doubled, copies=2)
    own = np.array([label in structure.labels for label in wider.labels])
    theta, axes = np.zeros(len(own)), np.eye(len(own))
    theta[own] = fit.theta
    likelihood = Likelihood(wider, histories, outcomes).calibrated(theta, FIT_ERROR)

    # Differences of the score are exact enough only along directions of about a standard error, and nearly orthogonal.
    root = wider.trajectory.split(theta)[2]
    least = least_information(wider.trajectory, root @ root.T, len(theta))
    least[wider.spline_slots] = 1
    scores = likelihood.scores(theta)
    rough = rough_information(scores, least)
    of_own = axes[:, own] @ inverse_root(rough[np.ix_(own, own)])[0]
    of_tested = axes[:, ~own] - of_own @ of_own.T @ rough[:, ~own]
    directions = np.hstack([of_own, of_tested / np.sqrt(np.diag(of_tested.T @ rough @ of_tested))])
    information, n = derivatives(likelihood.totals, theta, directions)[2], own.sum()
    whiten = inverse_root(information[:n, :n])[0]
    cleared = scores @ (directions[:, n:] - of_own @ whiten @ whiten.T @ information[:n, n:])
    z = cleared.sum(axis=0) / np.linalg.norm(cleared, axis=0)
    labels = pd.DataFrame(structure.labels).iloc[structure.column_slots].reset_index(drop=True)
    return labels[["part", "marker", "cause", "term"]].assign(z=z, p=chdtrc(1, z**2))
