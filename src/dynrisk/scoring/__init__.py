"""Validation: scores, cross-validation and checks of fit."""
