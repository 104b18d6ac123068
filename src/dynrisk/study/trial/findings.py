"""What the trials show, in sentences that are computed from their summaries."""

import pandas as pd

from dynrisk.study.files import Summaries
from dynrisk.study.present import words

_GOALS = (
    ("the reference", "visits_to_alarm_saved", "false_alarms_added", 0.5),
    ("the risk limit", "visits_to_alarm_saved_vs_risk_limit", "false_alarms_added_vs_risk_limit", 0.1),
)
"""Whom the optimal schedule is to beat, the metrics, and the share of their visits that it is to save."""
_CLEAR = 2  # standard errors


def with_truths_named(data: Summaries) -> dict[str, pd.DataFrame]:
    """The summaries, with each truth as readers see it."""

    def name(truth: str) -> str:
        return " ".join(map(words, truth.split("_"))) if "pbc" in truth.split("_") else words(truth)

    return {key: table.assign(truth=table.truth.map(name)) for key, table in data.items()}


def _of_sweep(outcomes: pd.DataFrame, policy: str) -> pd.DataFrame:
    return outcomes[(outcomes.policy == policy) & outcomes.setting.isna()].set_index("metric")


def goals(outcomes: pd.DataFrame) -> str:
    """For each truth, whether the optimal schedule saves enough visits with no more false alarms."""
    sentences = []
    for truth, rows in outcomes.groupby("truth", sort=False):
        size, optimal, parts = _of_sweep(rows, "fixed").value, _of_sweep(rows, "optimal"), []
        for rival, visits, alarms, goal in _GOALS:
            saved, added = optimal.loc[visits], optimal.loc[alarms]
            if pd.isna(saved.value):
                parts.append(f"cannot be set against {rival} at equal events")
                continue
            verdict = "met" if saved.value >= goal and added.value <= 0 else "missed"
            if abs(saved.value - goal) < _CLEAR * saved.mc_se:
                verdict += ", within Monte Carlo error"
            parts.append(
                f"saves {saved.value:.0%} of {rival}'s visits, with {100 * added.value:+.1f} points of false alarms "
                f"(goal of {goal:.0%} {verdict})"
            )
        sentences.append(
            f"{truth} ({size['patients']:,.0f} patients, {size['events']:,.0f} events, reference every "
            f"{size['reference_interval']:g}): the optimal schedule {', and '.join(parts)}."
        )
    return " ".join(sentence[0].upper() + sentence[1:] for sentence in sentences)


def savings_headline(outcomes: pd.DataFrame) -> str:
    """The first truth's savings."""
    rows = outcomes[outcomes.truth == outcomes.truth.iloc[0]]
    optimal, limit = (_of_sweep(rows, name).value["visits_to_alarm_saved"] for name in ("optimal", "risk_limit"))
    if pd.isna(optimal) or pd.isna(limit):
        return ""
    return (
        f"In simulated {rows.truth.iloc[0]} patients, the optimal schedule warns of as many events as fixed visits do "
        f"with {_fewer(optimal)} visits before the warning. Waiting for a limit on the risk takes {_fewer(limit)}."
    )


def _fewer(saving: float) -> str:
    return f"{abs(saving):.0%} {'fewer' if saving >= 0 else 'more'}"


def least_loss(losses: pd.DataFrame, priced: str) -> str:
    """At how many prices the policy made for the price has the least loss, and at how many a rival clearly does."""
    parts = []
    for truth, rows in losses[losses.policy != priced].groupby("truth", sort=False):
        least = (rows.excess >= 0).groupby(rows.price).all()
        beaten = (rows.excess < -_CLEAR * rows.excess_se).groupby(rows.price).any()
        parts.append(f"{least.sum()} of {len(least)} prices for {truth} (clearly beaten at {beaten.sum()})")
    subject = "The optimal schedule has" if priced == "optimal" else "Planned tests have"
    return f"{subject} the least loss at {'; '.join(parts)}. Clearly means by over two standard errors."


def events_caught(outcomes: pd.DataFrame) -> str:
    """How much the schedule matters at all."""
    ranges = outcomes[outcomes.metric == "events_caught"].groupby("truth", sort=False).value.agg(["min", "max"])
    spans = "; ".join(f"{low:.0%} to {high:.0%} for {truth}" for truth, (low, high) in ranges.iterrows())
    return f"Over all schedules, the share of events caught is {spans}."


def information(outcomes: pd.DataFrame) -> str:
    """What choosing by information gain changes."""
    visits, caught = (outcomes[outcomes.metric == f"{m}_vs_risk_limit"] for m in ("visits_to_alarm", "events_caught"))
    return (
        f"Against waiting until the same risk limit, information gain adds {visits.value.min():.2f} to "
        f"{visits.value.max():.2f} visits a patient. It catches more events, by over two standard errors, at "
        f"{(caught.value > _CLEAR * caught.mc_se).sum()} of {len(caught)} settings."
    )


def tests_saved(outcomes: pd.DataFrame) -> str:
    """For each truth, the cheapest planned tests that are no later than the reference."""
    parts = []
    for truth, rows in outcomes.groupby("truth", sort=False):
        planned = rows[rows.policy == "planned"].pivot(index="setting", columns="metric", values="value")
        interval = _of_sweep(rows, "fixed").value["reference_interval"]
        if (in_time := planned[planned.delay_vs_fixed <= 0]).empty:
            parts.append(f"for {truth} no price does")
            continue
        best = in_time.loc[in_time.tests.idxmin()]
        parts.append(
            f"for {truth} it takes {best.tests:.1f} tests a patient, against {best.tests - best.tests_vs_fixed:.1f} "
            f"at intervals of {interval:g}"
        )
    return f"To find a silent event as soon as the reference does, by planned tests: {'; '.join(parts)}."
