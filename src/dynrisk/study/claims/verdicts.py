"""Each claim of the thesis, as a test of one cohort's summaries. A test says whether it holds, and what was found."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from dynrisk.study.claims.weights import patient_weights, printed_weights, swings
from dynrisk.study.files import Summaries, read_models, read_summaries
from dynrisk.study.present import listed
from dynrisk.study.thesis.cohorts import AVERAGE, ILLUSTRATED_VISIT, load_study_cohort

Found = tuple[bool, str] | None
"""None where the claim is not about this cohort."""
_MODELS = {"M1": "value", "M2": "slope", "M3": "value + slope", "M4": "area", "M5": "value + area"}
_TIED = 0.95  # of the best gain


def _raises_the_hazard(data: Summaries) -> Found:
    row = data["estimates"].query("model == 'M1' and part == 'association'").iloc[0]
    return row.lower > 0, f"The coefficient is {row.estimate:.2f} ({row.lower:.2f} to {row.upper:.2f})."


def _worst_two(data: Summaries) -> Found:
    worst = sorted(data["models"].nsmallest(2, "summed_cvdcl").model)
    return worst == ["M2", "M4"], f"{listed(worst)} are last."


def _best_by(data: Summaries, model: str, *criteria: str) -> Found:
    rows = data["comparison"][data["comparison"].criterion.isin(criteria) & (data["comparison"].model == model)]
    return (rows.difference == 0).all(), f"It is best in {(rows.difference == 0).sum()} of {len(rows)} rows."


def _survival_falls(data: Summaries) -> Found:
    if data["generating"].empty:
        return None
    risks = data["example_risks"].query("example == 1")
    early, late = (1 - np.interp(2.5, rows.time, rows.risk) for rows in (risks[risks.visit == v] for v in (6, 10)))
    return max(abs(early - 0.9), abs(late - 0.5)) <= 0.1, f"From {early:.0%} to {late:.0%}."


def _window_shrinks(data: Summaries) -> Found:
    if data["generating"].empty:
        return None
    plans = data["plans"].query("n_visits == 1 and visit == visit.max()")
    windows = (plans["last"] - plans.landmark).groupby(plans.model == AVERAGE).max()
    return windows.between(0.13 - 0.05, 0.28 + 0.05).all(), f"To {windows[False]:.2f}, or {windows[True]:.2f} averaged."


def _weights_swing(data: Summaries) -> Found:
    limits = data["example_models"].query("example == 1").groupby("model").weight.agg(["min", "max"])
    low, high = limits.loc[model := (limits["max"] - limits["min"]).idxmax()]
    return high - low > 0.5, f"The widest range is {model}'s, {low:.3f} to {high:.3f}."


def _weights_hold(data: Summaries) -> Found:
    leaders = data["example_models"].query("example == 2").pivot(index="visit", columns="model", values="weight")
    counts = leaders.idxmax(axis=1).value_counts()
    return len(counts) == 1, f"{counts.index[0]} leads at {counts.iloc[0]} of {len(leaders)} visits."


def _average_is_earlier(data: Summaries) -> Found:
    best = data["plans"].query("n_visits == 1 and best")
    single, averaged = (best[(best.model == AVERAGE) == each].set_index("visit")["last"] for each in (False, True))
    gap = (averaged.round(2) - single.round(2)).round(2)
    earlier, later = (gap < 0).sum(), (gap > 0).sum()
    return earlier > len(gap) / 2, f"Earlier at {earlier} and later at {later} of {len(gap)} visits."


def _large_gains(data: Summaries) -> Found:
    gains = data["plans"].query("n_visits == 1").ekl
    return gains.max() > 0.5, f"{gains.min():.3f} to {gains.max():.3f}."


def _pairs(data: Summaries) -> pd.DataFrame:
    return data["plans"][(data["plans"].n_visits == 2) & (data["plans"].model != AVERAGE)]


def _early_pair(data: Summaries) -> Found:
    plan = _pairs(data)[lambda rows: rows.visit == min(ILLUSTRATED_VISIT, rows.visit.max())]
    best = plan[plan.best].iloc[0]
    steps = [int((plan[name].unique() <= best[name]).sum()) for name in ("first", "last")]
    return sum(steps) < 6, f"The best pair is at steps {steps[0]} and {steps[1]} of 5."


def _vague_pairs(data: Summaries) -> Found:
    pairs = _pairs(data)
    close = (pairs.ekl >= _TIED * pairs.groupby("visit").ekl.transform("max")).groupby(pairs.visit).sum()
    return (close > 1).mean() > 0.5, f"Another pair is that close at {(close > 1).sum()} of {len(close)} visits."


# The claim, its criterion, where the figures are printed, and the test.
_CLAIMS: list[tuple[str, str, str, Callable[[Summaries], Found]]] = [
    ("A higher marker raises the hazard.", "M1's 95% interval lies above 0", "Table 2", _raises_the_hazard),
    ("M2 and M4 predict worst.", "They have the lowest summed cvDCL", "Table 1", _worst_two),
    ("M5 has the best cvDCL.", "At every time", "Table 1", lambda data: _best_by(data, "M5", "cvDCL")),
    ("M3 is best by DIC and LPML.", "By both", "Table 1", lambda data: _best_by(data, "M3", "DIC", "LPML")),
    (
        "The changing patient's chance of no event by 2.5 years falls from 90% to 50%.",
        "Within 10 points, at visits 6 and 10",
        "Figure 4",
        _survival_falls,
    ),
    (
        "His window shrinks from a year to 0.28 years, or 0.13 averaged.",
        "Within 0.05 of that range",
        "Table 4",
        _window_shrinks,
    ),
    (
        "The changing patient's model probabilities swing from 0 to 0.97.",
        "One model's range is over 0.5",
        "Table 3",
        _weights_swing,
    ),
    ("One model serves the stable patient.", "It leads at every visit", "Table 7", _weights_hold),
    ("Averaging recalls the patient sooner.", "At most visits", "Table 4", _average_is_earlier),
    ("One visit gains up to 1 nat.", "Some gain is over 0.5", "Table 4", _large_gains),
    ("At the seventh visit, two early visits are best.", "The steps sum to under 6", "Table 6", _early_pair),
    (
        "The best pair of visits is often unclear.",
        f"At most visits another pair has {_TIED:.0%} of its gain",
        "Tables 5, 6, 8",
        _vague_pairs,
    ),
]


def verdicts(data: Summaries) -> pd.DataFrame:
    """claim, criterion, where, verdict, found. The claims speak of the thesis's five models, and need them all."""
    has_models = list(zip(data["models"].model, data["models"].association)) == list(_MODELS.items())
    rows = []
    for claim, criterion, where, test in _CLAIMS:
        if not has_models:
            rows.append((claim, criterion, where, "not run", "It needs the thesis's five models."))
        elif found := test(data):
            rows.append((claim, criterion, where, "agrees" if found[0] else "differs", found[1]))
    return pd.DataFrame(rows, columns=["claim", "criterion", "where", "verdict", "found"])


def judge(cohorts: Mapping[str, Mapping[str, Any]], seed: int) -> dict[str, pd.DataFrame]:
    """`cohorts` maps each one's title to its `source`, and the paths of its `summaries` and `posteriors`."""
    claims, weights = [], [printed_weights().assign(cohort="Bio-SHiFT")]
    for title, cohort in cohorts.items():
        data, posteriors = read_summaries(cohort["summaries"]), read_models(cohort["posteriors"])
        shortlist = {name: posteriors[name] for name in data["models"].query("shortlisted").model}
        claims.append(verdicts(data).assign(cohort=title))
        weights.append(patient_weights(shortlist, load_study_cohort(cohort["source"]), seed).assign(cohort=title))
    every_run = pd.concat(weights)
    return {"claims": pd.concat(claims), "swings": swings(every_run), "weights": every_run.query("run == 1")}
