"""Cohorts and posteriors that several folders share, each made once."""

import pytest
from hypothesis import settings
from joint import examples, references

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def small_cohort():
    return examples.small_cohort()


@pytest.fixture(scope="session")
def small_fit(small_cohort):
    return examples.model().fit(small_cohort)


@pytest.fixture(scope="session")
def small_posteriors(small_cohort):
    return {term: examples.model(association=term).sample(small_cohort, seed=1) for term in ("value", "area")}


@pytest.fixture(scope="session")
def pbc_posterior():
    return references.pbc_posterior("value+slope")
