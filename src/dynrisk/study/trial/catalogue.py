"""The trial stage's summaries, tables and figures."""

from dynrisk.study.items import Item

TITLE = "A trial of schedules"
QUESTION = "Do personalised schedules of visits and tests beat fixed ones?"
INTRODUCTION = (
    "Models are fitted to several cohorts simulated from each truth. New patients are then followed under every "
    "policy, with the same paths and event times, and planned again after each measurement. An alarm sounds when the "
    "predicted short-term risk passes a threshold; later visits are then at one fixed interval under all policies. "
    "A second trial plans tests for an event that shows only at the next test."
)
SOURCE = "simulated patients (synthetic data)"
SUMMARIES = ("outcomes", "losses", "test_outcomes", "test_losses", "models")
POLICIES = {
    "fixed": "Fixed intervals",
    "last_value": "Last value",
    "risk_limit": "Risk limit",
    "best_model": "Information gain",
    "cost_aware": "Gain less cost",
    "optimal": "Optimal schedule",
}
TEST_RULES = {"fixed": "Fixed intervals", "threshold": "Risk threshold", "planned": "Planned tests"}
TERMS = {
    "Caught": "An event is caught if an alarm came before it.",
    "False alarm": "An alarm, early or late, in a patient who is still event-free one horizon after the trial's end.",
    "Reference": "The fixed schedule that all policies are set against.",
    "Last value": "The wait goes by the third of the learning cohort's values in which the latest lies.",
    "Risk limit": "Wait until the chance of being event-free falls to a limit.",
    "Information gain": "Of five times up to the risk limit, take the one that tells most about the event.",
    "Gain less cost": "Plan up to four visits for the most information less a cost for each, and make the first.",
    "Optimal schedule": "The waits with the least loss: missed events plus the costs of visits and false alarms.",
    "Risk threshold": "Test once the risk of an event since the last test reaches a threshold.",
    "Planned tests": "Test when the plan with the least expected tests plus a price for delay says so.",
}
_ERRORS = "Brackets hold Monte Carlo standard errors."
_LOSSES = (
    "The other columns are the excess of each rival over it, at the rival's best setting in hindsight, with paired "
    "standard errors."
)

ITEMS = (
    Item(
        "savings",
        "table",
        "Visits saved for the same share of events caught",
        "In % of the reference's visits, up to an alarm and in all, and of the risk limit's up to an alarm. False "
        "alarms are the points added. Each is read from the policy's curve, with a bootstrap standard error; the range "
        "is over the learning cohorts. Blank means that no setting catches as many events. Where a policy's cheapest "
        "setting already does, the figures are that setting's.",
    ),
    Item(
        "paired_differences",
        "figure",
        "Savings and losses, as paired differences",
        "Above, visits up to an alarm that are saved against the reference, at equal events; the pale band is the "
        "range over the learning cohorts. Below, the loss of each policy's best setting, less that of the optimal "
        "schedule for the price. Bars are 95% Monte Carlo intervals.",
    ),
    Item(
        "visits_and_events",
        "figure",
        "Events caught and false alarms against visits",
        "Each point is one setting of a policy, as a paired difference from the reference. Bars are 95% Monte Carlo "
        "intervals.",
    ),
    Item(
        "losses",
        "table",
        "Loss at each price of a visit",
        f"The optimal schedule's loss, in missed events for 1,000 patients. {_LOSSES}",
        detail=True,
    ),
    Item(
        "information",
        "table",
        "What information gain and model averaging add",
        "Paired differences at the same limit on the event-free probability: of information gain from the risk limit, "
        "and of the average of the models' posteriors from the best model, in the first learning cohort. Visits are "
        f"per patient, up to an alarm, and events caught in points. {_ERRORS}",
        detail=True,
    ),
    Item(
        "outcomes",
        "table",
        "Outcomes of each policy",
        "The setting is an interval, the least event-free probability, or the cost of a visit. Visits are per patient "
        f"up to an alarm, and per year in all. Warning is the mean time from an alarm to the event. {_ERRORS}",
    ),
    Item(
        "tests_and_delay",
        "figure",
        "Tests against delay in detecting a silent event",
        "Above, each point is one setting of a rule, and delay is among patients with an event. Below, the loss of "
        "each rule's best setting, less that of the tests planned for the price. Bars are 95% Monte Carlo intervals.",
    ),
    Item(
        "test_losses",
        "table",
        "Loss at each price of delay",
        f"The planned tests' loss: tests a patient, plus the price times the mean delay. {_LOSSES}",
        detail=True,
    ),
    Item(
        "test_outcomes",
        "table",
        "Outcomes of each rule for tests",
        "The setting is an interval, a risk, or the tests that a unit of delay is worth. Tests are per patient, and "
        f"delay is among patients with an event. Differences are paired, from the reference. {_ERRORS}",
    ),
    Item(
        "models",
        "table",
        "The trial's fitted models",
        "Fitted by maximum likelihood to each learning cohort. The first, the converged one with the least AIC, raises "
        "the alarms and plans.",
        detail=True,
    ),
)
