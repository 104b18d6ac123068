"""The thesis's claims, each tested on the cohorts that repeat it."""
