"""Visits, follow-up and histories."""
