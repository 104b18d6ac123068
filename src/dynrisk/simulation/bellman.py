"""The schedule of visits with the least expected loss, by Bellman's equation on simulated patients.

With x the patient's state at time t, S the chance of staying event-free over a wait w, and x' the state after a visit
at t + w, the expected loss of that wait is

    Q(t, x, w) = E[1 - S + S (visit_cost + V(t + w, x')) | x],

where V is false_alarm_cost x P(the alarm is false) if that visit sounds an alarm, and min over w of Q otherwise.
Going backwards in time, each Q is a regression of simulated losses on x.
"""

import numpy as np

from dynrisk.arguments import finite_number
from dynrisk.joint.prediction import JointPredictor
from dynrisk.scheduling.optimal import RISK_KNOTS, OptimalSchedule, regressors
from dynrisk.simulation.transitions import PATIENTS, Covariates, Outcome, Transitions

_RIDGE = 1e-3  # of the total weight. Early states are of few kinds, and without it a fit swings widely between them
_ROUGHNESS = 1e-4  # likewise, for the bends of the broken line
_SETTLING = 1e-6  # only keeps the equations solvable


def solve(transitions: Transitions, visit_cost: float, false_alarm_cost: float) -> OptimalSchedule:
    """The optimal schedule at these prices.

    The least of several fitted losses is on average too low, which makes each further choice, and so each visit, look
    better than it is. That optimism is measured on a first solution, and added to V in a second.
    """
    first = _backwards(transitions, visit_cost, false_alarm_cost, optimism=0)
    return _backwards(transitions, visit_cost, false_alarm_cost, transitions.optimism(first))


def _backwards(
    transitions: Transitions, visit_cost: float, false_alarm_cost: float, optimism: float
) -> OptimalSchedule:
    samples, threshold = transitions.samples, transitions.threshold
    centre = np.array([np.average(s.features, axis=0, weights=s.weight) for s in samples])
    covariance = np.array([np.cov(s.features.T, aweights=s.weight, bias=True) for s in samples])
    scale = np.sqrt(np.einsum("tkk->tk", covariance)) + 1e-6  # so that a constant feature is not rounding noise
    size = regressors(centre, centre[0], scale[0], threshold).shape[1]
    schedule = OptimalSchedule(
        transitions.model,
        transitions.horizon,
        threshold,
        visit_cost,
        false_alarm_cost,
        transitions.times,
        transitions.waits,
        centre,
        scale,
        trend=covariance[:, 0] / scale[:, :1] ** 2,
        coefficients=np.zeros((len(samples), size, len(transitions.waits))),
    )
    for step, sample in reversed(list(enumerate(samples))):
        losses = np.column_stack([_loss(schedule, outcome, optimism) for outcome in sample.outcomes])
        visits = sum(outcome.state is not None for outcome in sample.outcomes)
        losses[:, :visits] = _smoothed(losses[:, :visits], transitions.waits[:visits])
        x = regressors(sample.features, centre[step], scale[step], threshold)
        # Luck has mean 0 in every state, so it takes noise out of the fit and is then left out: a control variate.
        controls = np.hstack([sample.luck, sample.luck * sample.features[:, :1] / np.sqrt(threshold)])
        schedule.coefficients[step] = _regression(x, controls, losses, sample.weight)
    return schedule


def _loss(schedule: OptimalSchedule, outcome: Outcome, optimism: float) -> np.ndarray:
    """The simulated loss of a wait, given the schedule's choices at all later times."""
    if outcome.state is None:
        return 1 - outcome.survival
    going_on = np.maximum(schedule.losses_at(outcome.step, outcome.state.features).min(axis=1), 0) + optimism
    alarm = outcome.state.risk > schedule.threshold
    later = np.where(alarm, schedule.false_alarm_cost * outcome.false, going_on)
    return 1 - outcome.survival + outcome.survival * (schedule.visit_cost + later)


def _smoothed(losses: np.ndarray, waits: np.ndarray) -> np.ndarray:
    """Each row as a quadratic in the root of the wait, so that noise does not single out one wait among its like."""
    powers = np.vander(np.sqrt(waits / waits.max(initial=0)), 3)
    return losses @ powers @ np.linalg.pinv(powers)


def _regression(x: np.ndarray, controls: np.ndarray, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The coefficients of x, by penalised least squares."""
    design, knots, size = np.hstack([x, controls]), len(RISK_KNOTS), x.shape[1]
    penalty, bends = _SETTLING * np.eye(design.shape[1]), np.diff(np.eye(knots), 2, axis=0)
    penalty[:knots, :knots] += _ROUGHNESS * bends.T @ bends
    penalty[knots:size, knots:size] += _RIDGE * np.eye(size - knots)
    weighted = design.T * (weight / weight.sum())
    return np.linalg.solve(weighted @ design + penalty, weighted @ y)[:size]


def optimal_schedule(
    model: JointPredictor,
    covariates: Covariates = None,
    *,
    duration: float,
    horizon: float,
    threshold: float,
    visit_cost: float,
    false_alarm_cost: float,
    max_wait: float,
    start: float | None = None,
    step: float | None = None,
    patients: int = PATIENTS,
    seed: int | None = 0,
) -> OptimalSchedule:
    """The rule for the next visit that has the least expected loss over the whole of follow-up.

    Each visit measures the markers, and sounds an alarm if the risk is high. An alarm ends the schedule. The loss is
    1 for an event with no alarm before it, plus the costs of visits and of a false alarm. An alarm is false if the
    patient is still event-free one `horizon` after the schedule's end.

    Parameters
    ----------
    model
        A joint model: a fit, a posterior or known parameters. It is taken at its estimate.
    covariates
        The patients to solve for: a `Cohort` or a table with a row each, or a dict as in `simulate`.
    duration
        The length of the schedule. With `horizon` added, it must lie within the model's follow-up.
    horizon, threshold
        An alarm sounds when the risk of any event within `horizon` is above `threshold`.
    visit_cost, false_alarm_cost
        In missed events: at 0.005, 200 visits are as bad as one event with no warning.
    max_wait
        The longest wait.
    start
        The time of the first visit. By default it is the start of the model's follow-up.
    step
        The shortest wait, rounded so that it divides `max_wait`. By default it is about a 36th of `duration`,
        and at most a quarter of `max_wait`.
    patients
        How many to simulate. Time grows in proportion.
    seed
        Of the simulation.

    Returns
    -------
    OptimalSchedule
        With `next_visit(patient, landmark)` and `save(path)`. `ScheduleTrial.follow` takes it as a policy.

    Examples
    --------
    >>> import dynrisk as dr
    >>> import pandas as pd
    >>> model = dr.JointModel("y ~ time", "~ time").with_parameters(
    ...     marker={"Intercept": 0, "time": 0.2}, sigma=0.3, covariance=[[1, 0], [0, 0.1]],
    ...     association={"death": {"value": 1}}, baseline={"death": -3.5}, follow_up=5,
    ... )
    >>> policy = dr.optimal_schedule(
    ...     model, duration=4, horizon=1, threshold=0.15, visit_cost=0.005, false_alarm_cost=0.25,
    ...     max_wait=2, step=0.5, patients=3000,
    ... )
    >>> policy.next_visit(pd.DataFrame({"id": 1, "time": [0], "y": [-1.5]}), landmark=0).wait
    2.0
    """
    prices = finite_number(visit_cost, "visit_cost"), finite_number(false_alarm_cost, "false_alarm_cost")
    transitions = Transitions(
        model,
        covariates,
        duration=duration,
        horizon=horizon,
        threshold=threshold,
        max_wait=max_wait,
        start=start,
        step=step,
        patients=patients,
        seed=seed,
    )
    return solve(transitions, *prices)
