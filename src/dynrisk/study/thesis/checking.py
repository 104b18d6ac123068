"""Checks of the winning model's fit, and tests between nested models."""

import itertools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from dynrisk.cohort.cohort import Cohort
from dynrisk.joint.fit import Fit
from dynrisk.joint.model import JointModel
from dynrisk.joint.posterior import Posterior
from dynrisk.scoring.checks import baseline_hazard, fitted_incidence, marker_residuals
from dynrisk.scoring.inference import hazard_ratios, likelihood_ratio_test, proportional_hazards_test

_MOST_RESIDUALS = 5000


def _links(fit: Fit) -> set[tuple[str, str]]:
    """Each cause's association terms, named alike whether they came from a list or a formula."""
    rows, (first, *others) = fit.summary().query("part == 'association'"), fit.inputs.markers
    return set(zip(rows.cause, rows.term if others else rows.term.str.replace(f"({first.name})", "")))


def check_fit(posterior: Posterior, cohort: Cohort, models: Mapping[str, Any]) -> dict[str, pd.DataFrame]:
    """`models` maps names to associations; they are refitted by maximum likelihood for the tests."""
    stated = JointModel(**vars(posterior.model))
    fits = {name: replace(stated, association=terms).fit(cohort) for name, terms in models.items()}
    links = {name: _links(fit) for name, fit in fits.items()}
    tests = [
        (small, large, *likelihood_ratio_test(fits[small], fits[large]), fits[small].problem or fits[large].problem)
        for small, large in itertools.permutations(models, 2)
        if links[small] < links[large]
    ]
    residuals = marker_residuals(posterior, cohort).drop(columns="id")
    return {
        "residuals": residuals.sample(min(len(residuals), _MOST_RESIDUALS), random_state=0),
        "incidence": fitted_incidence(posterior, cohort),
        "baseline": baseline_hazard(posterior),
        "proportionality": proportional_hazards_test(posterior, cohort),
        "hazard_ratios": hazard_ratios(posterior, cohort),
        "likelihood_ratios": pd.DataFrame(tests, columns=["smaller", "larger", "statistic", "df", "p", "problem"]),
    }
