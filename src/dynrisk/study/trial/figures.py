"""The trial stage's figures."""

from dynrisk.plots.trial import paired_differences, tests_and_delay, visits_and_events
from dynrisk.study.files import Summaries
from dynrisk.study.present import Drawn
from dynrisk.study.trial import findings
from dynrisk.study.trial.catalogue import POLICIES, TEST_RULES


def make(data: Summaries) -> dict[str, Drawn]:
    """Every figure, by its name in the catalogue."""
    named = findings.with_truths_named(data)
    outcomes, losses = named["outcomes"], named["losses"]
    tests, test_losses = named["test_outcomes"], named["test_losses"]
    return {
        "visits_and_events": Drawn(visits_and_events(outcomes, POLICIES), findings.events_caught(outcomes)),
        "paired_differences": Drawn(
            paired_differences(outcomes, losses, POLICIES), findings.least_loss(losses, "optimal")
        ),
        "tests_and_delay": Drawn(
            tests_and_delay(tests, test_losses, TEST_RULES), findings.least_loss(test_losses, "planned")
        ),
    }
