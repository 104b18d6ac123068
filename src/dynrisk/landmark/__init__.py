"""Landmark models: naive, two-stage and pseudo-value."""
