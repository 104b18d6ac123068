"""Comparing and averaging joint models."""
