"""The trial stage's figure."""

from dynrisk.plots.trial import visits_and_events
from dynrisk.study.files import Summaries
from dynrisk.study.present import Drawn, worded
from dynrisk.study.trial.catalogue import POLICIES


def make(data: Summaries) -> dict[str, Drawn]:
    """The figure, by its name in the catalogue."""
    outcomes = worded(data["outcomes"], "truth")
    ranges = outcomes[outcomes.metric == "events_caught"].groupby("truth", sort=False).value.agg(["min", "max"])
    spans = "; ".join(
        f"{low:.0%} to {high:.0%} of events with {truth} as the truth" for truth, (low, high) in ranges.iterrows()
    )
    return {
        "visits_and_events": Drawn(
            visits_and_events(outcomes, POLICIES), f"Over all schedules, alarms precede {spans}."
        )
    }
