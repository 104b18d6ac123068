"""The trial stage's summaries, tables and figures."""

from dynrisk.study.items import Item

TITLE = "A trial of schedules"
INTRODUCTION = (
    "Do personalised schedules beat a fixed one? Models are fitted to one simulated cohort. New patients are then "
    "followed under each policy, with the same paths and event times, and planned again after each measurement. An "
    "alarm is raised when the predicted short-term risk passes a threshold."
)
SOURCE = "simulated patients (synthetic data)"
SUMMARIES = ("outcomes", "models")
POLICIES = {
    "fixed": "Fixed intervals",
    "risk_limit": "Risk limit alone",
    "best_model": "Thesis's rule, best model",
    "model_average": "Thesis's rule, model average",
    "cost_aware": "Cost-aware rule",
}

ITEMS = (
    Item(
        "visits_and_events",
        "figure",
        "Visits against events caught",
        "Each point is one setting of a policy. Above, all visits until the event or the trial's end; below, "
        "only those up to the first alarm. Bars are one Monte Carlo standard error, most of which the policies "
        "share. The ring marks the reference schedule.",
    ),
    Item(
        "savings",
        "table",
        "Visits saved for the same share of events caught",
        "Against the reference fixed schedule, read from each policy's curve, with bootstrap standard errors. "
        "Negative means more visits, and blank that no setting catches as many events. Where a policy's cheapest "
        "setting already does, the saving is that setting's.",
    ),
    Item(
        "outcomes",
        "table",
        "Outcomes of each policy",
        "The setting is the interval, the least event-free probability, or the cost of a visit in nats. Caught "
        "is the share of events after an alarm, and warning the mean time since the first, in the cohort's unit. "
        "False alarms is the "
        "share of event-free patients with one whose horizon ended within the trial. "
        "Gain is the paired difference in events caught from a fixed "
        "schedule with as many visits. Brackets hold Monte Carlo standard errors.",
    ),
    Item(
        "models",
        "table",
        "The trial's fitted models",
        "Fitted to one simulated cohort from each truth. The first, by summed cvDCL, raises the alarms and plans "
        "for every policy but the average.",
    ),
)
