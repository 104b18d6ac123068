"""Landmark models: a regression on what is known at the landmark, among those still at risk."""
