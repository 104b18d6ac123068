"""Scoring several models' risks on one risk set."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from dynrisk.arguments import check_interval, finite_numbers, whole_number
from dynrisk.cohort.cohort import Cohort
from dynrisk.errors import InputError, first_few, warn
from dynrisk.prediction.predictor import Times
from dynrisk.scoring import calibration, metrics
from dynrisk.scoring.calibration import SmoothCurve
from dynrisk.scoring.metrics import UNDEFINED, Statistic
from dynrisk.scoring.predictions import Target, check_models, risks_by_cell
from dynrisk.scoring.risk_sets import RiskSet, require_known_outcomes

METRICS = ("auc", "brier", "observed_over_expected", "null_brier", "ipa", "calibration_slope", "ici")
MOST_THRESHOLDS = 1000
_COMPARED = ("auc", "brier")  # a ratio or a slope is best at 1, so a difference of two says nothing
_KEYS = ["model", "cause", "landmark", "horizon"]
_ESTIMATE = ["metric", "estimate", "se", "lower", "upper"]
_COUNTS = ["n_at_risk", "n_missing", "n_scored", "n_cases", "n_competing", "n_censored"]
_COLUMNS = {
    "metrics": [*_ESTIMATE, *_COUNTS, "note"],
    "differences": ["reference", *_ESTIMATE, "p", "n_scored"],
    "calibration": calibration.GROUP_COLUMNS,
    "calibration_curve": calibration.CURVE_COLUMNS,
    "net_benefit": ["threshold", "net_benefit", "treat_all", "se", "lower", "upper"],
}

_Row = tuple[str, str, tuple]
"""A table, a model, and the values of that table's `_COLUMNS`."""


@dataclass(frozen=True, repr=False, eq=False)
class Scores:
    """Five tables, each by model, cause, landmark and horizon.

    Attributes
    ----------
    metrics
        metric (auc, brier, observed_over_expected, null_brier, ipa, calibration_slope, ici), estimate, se, lower,
        upper; n_at_risk, n_missing (no risk from this model), n_scored, and of those n_cases, n_competing,
        n_censored; note.
    differences
        Each model less each earlier `reference`: metric, estimate, se, lower, upper, p, n_scored.
    calibration
        In groups of risk: group, n, n_cases, predicted, observed, lower, upper.
    calibration_curve
        The smooth curve: predicted, observed, lower, upper.
    net_benefit
        threshold, net_benefit, treat_all, and the model's se, lower, upper. It is empty without thresholds.
    """

    metrics: pd.DataFrame
    differences: pd.DataFrame
    calibration: pd.DataFrame
    calibration_curve: pd.DataFrame
    net_benefit: pd.DataFrame

    def __repr__(self) -> str:
        return repr(self.metrics)


class Settings(NamedTuple):
    """The options that `score` and `cross_validate` share. Limits lie `z` standard errors out."""

    z: float
    groups: int | None
    thresholds: list[float]

    @classmethod
    def of(cls, interval: float | None, groups: int | None, thresholds: Times | None) -> "Settings":
        """From the user's arguments."""
        check_interval(interval)
        chosen = np.unique([] if thresholds is None else finite_numbers(thresholds, "thresholds"))
        if (chosen >= 1).any() or len(chosen) > MOST_THRESHOLDS:
            raise InputError(
                f"thresholds are at most {MOST_THRESHOLDS:,} risks below 1, such as 0.1 for 10%; "
                f"not {first_few(f'{value:g}' for value in chosen)}."
            )
        z = np.nan if interval is None else float(ndtri((1 + interval) / 2))
        return cls(z, None if groups is None else whole_number(groups, "groups", 1, 1000), chosen.tolist())


def score(
    risks: Mapping[str, pd.DataFrame],
    cohort: Cohort,
    *,
    interval: float | None = 0.95,
    groups: int | None = None,
    thresholds: Times | None = None,
) -> Scores:
    """Discrimination, accuracy, calibration and net benefit, under censoring and competing risks.

    In each cell, all models are scored on the same patients: those at risk at the landmark who have a risk from
    every model. A model with no risk at all in a cell is NaN there, and the others stand.

    Parameters
    ----------
    risks
        By model name, a table from `predict`, or several joined with `pandas.concat`.
    cohort
        The same patients, with their outcomes.
    interval
        The level of the limits, which treat the risks as given.
    groups
        The number of calibration groups. By default there is one for every ten cases, and from 2 to 10.
    thresholds
        The risks from which one would treat, for net benefit.

    Returns
    -------
    Scores
        `.metrics`, `.differences`, `.calibration`, `.calibration_curve` and `.net_benefit`.

    Examples
    --------
    >>> table = pd.DataFrame({"id": range(4), "time": 0, "event_time": [1, 5, 2, 5], "status": [1, 0, 1, 0]})
    >>> risks = table[["id"]].assign(cause=1, landmark=0, horizon=3, risk=[0.8, 0.4, 0.3, 0.1])
    >>> found = score({"mine": risks}, Cohort(table), thresholds=0.2)
    >>> found.metrics.set_index("metric").estimate[["auc", "brier", "ipa"]].round(3).tolist()
    [0.75, 0.175, 0.3]
    >>> found.net_benefit[["net_benefit", "treat_all"]].round(4).to_numpy().tolist()
    [[0.4375, 0.375]]
    """
    check_models(risks, cohort)
    settings = Settings.of(interval, groups, thresholds)
    by_model = {name: risks_by_cell(name, table, cohort) for name, table in risks.items()}
    if not (cells := sorted({cell for by_cell in by_model.values() for cell in by_cell})):
        raise InputError("The tables of risks have no rows.")
    require_known_outcomes(cohort.outcomes, cells)
    return score_cells(by_model, cells, cohort, settings, {})


def score_cells(
    risks: Mapping[str, Mapping[Target, np.ndarray]],
    cells: list[Target],
    cohort: Cohort,
    settings: Settings,
    failed: Mapping[tuple[str, Target], str],
) -> Scores:
    """Score arrays of risks. `failed` gives the reason why a model is not to be scored in a cell."""
    rows: dict[str, list[tuple]] = {table: [] for table in _COLUMNS}
    for cell in cells:
        risk_set = RiskSet(risks, failed, cell, cohort.outcomes)
        found = _metric_rows(risk_set, list(risks), settings.z), _curve_rows(risk_set, cell.cause, settings)
        for table, model, values in itertools.chain(*found):
            rows[table].append((model, cohort.causes[cell.cause - 1], cell.landmark, cell.horizon, *values))
    tables = {table: pd.DataFrame(rows[table], columns=[*_KEYS, *columns]) for table, columns in _COLUMNS.items()}
    tables["differences"].insert(1, "reference", tables["differences"].pop("reference"))
    noted = tables["metrics"].query("note != '' and metric == 'auc'")  # these notes concern the whole cell
    if len(noted):
        places = (f"{r.model} at {r.landmark:g} + {r.horizon:g}" for r in noted.itertuples())
        warn(
            f"Some scores are missing or need a word: {first_few(places)}. The first has the note "
            f"{noted['note'].iloc[0]!r}; see the counts and notes in .metrics."
        )
    return Scores(**tables)


def _statistics(risk: np.ndarray, risk_set: RiskSet, z: float) -> tuple[list[Statistic], float]:
    """`METRICS` for one set of risks, and how far chance can move the ICI."""
    data = risk, risk_set.case, risk_set.window
    brier, null = metrics.brier(*data), metrics.null_brier(risk_set.case, risk_set.window)
    by_risk = calibration.weights_by_risk(*data)
    curve = SmoothCurve.of(risk, risk_set.case, by_risk)
    statistics = [
        metrics.censored_auc(*data),
        brier,
        metrics.observed_over_expected(*data),
        null,
        metrics.ipa(brier, null),
        calibration.slope(risk, risk_set.case, by_risk),
        UNDEFINED if curve is None else curve.ici(),
    ]
    return statistics, np.nan if curve is None else curve.ici_by_chance(z)


def _metric_rows(risk_set: RiskSet, models: list[str], z: float) -> Iterator[_Row]:
    found = {}
    for model in models:
        found[model], by_chance = dict.fromkeys(METRICS, UNDEFINED), np.nan
        if scored := risk_set.known and model in risk_set.risks:
            repeats, chances = zip(*(_statistics(risk, risk_set, z) for risk in risk_set.risks[model]))
            found[model], by_chance = dict(zip(METRICS, map(Statistic.mean, zip(*repeats)))), float(np.mean(chances))
        for metric, statistic in found[model].items():
            note = risk_set.note(model)
            if scored and not note and np.isnan(statistic.estimate):
                note = "the risks are all equal, or separate cases from controls"
            values = statistic.estimate, statistic.se, *_limits(metric, statistic, z, by_chance)
            yield "metrics", model, (metric, *values, *risk_set.counts(model), note)
    for (reference, model), metric in itertools.product(itertools.combinations(models, 2), _COMPARED):
        difference = found[model][metric].minus(found[reference][metric])
        estimate, se = difference.estimate, difference.se
        p = 2 * ndtr(-abs(estimate) / se) if se > 0 else np.nan
        n = min(risk_set.counts(name)[2] for name in (model, reference))
        yield "differences", model, (reference, metric, estimate, se, estimate - z * se, estimate + z * se, p, n)


def _curve_rows(risk_set: RiskSet, cause: int, settings: Settings) -> Iterator[_Row]:
    """Calibration of each patient's mean risk over the repeats, and the repeats' mean net benefit."""
    if not risk_set.known:
        return
    case, window, z = risk_set.case, risk_set.window, settings.z
    groups, incidence = settings.groups or calibration.default_groups(case, window), np.mean(window.weight * case)
    for model, repeats in risk_set.risks.items():
        risk = repeats.mean(axis=0)
        for point in calibration.in_groups(risk, cause, window, groups, z):
            yield "calibration", model, point
        if (curve := SmoothCurve.of(risk, case, calibration.weights_by_risk(risk, case, window))) is not None:
            for point in curve.points(z).tolist():
                yield "calibration_curve", model, tuple(point)
        for threshold in settings.thresholds:
            benefit = Statistic.mean(
                [metrics.net_benefit(own >= threshold, threshold, cause, window) for own in repeats]
            )
            value, se, treat_all = benefit.estimate, benefit.se, (incidence - threshold) / (1 - threshold)
            yield "net_benefit", model, (threshold, value, treat_all, se, value - z * se, value + z * se)


def _limits(metric: str, statistic: Statistic, z: float, ici_by_chance: float) -> tuple[float, float]:
    """Normal limits: on the log scale for a ratio, and otherwise kept within the metric's range."""
    estimate, half = statistic.estimate, z * statistic.se * np.array([-1, 1])
    if metric == "observed_over_expected":
        return tuple(estimate * np.exp(half / estimate)) if estimate > 0 else (np.nan, np.nan)
    if metric == "ipa":
        return tuple(1 - (1 - estimate) * np.exp(-half / (1 - estimate))) if estimate < 1 else (np.nan, np.nan)
    if metric == "calibration_slope":
        return tuple(estimate + half)
    if metric == "ici":
        half = np.maximum(half[1], ici_by_chance) * np.array([-1, 1])
    return tuple(np.clip(estimate + half, 0, 1))
