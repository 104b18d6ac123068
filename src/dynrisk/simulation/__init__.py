"""Simulated cohorts, and the experiments run on them."""
