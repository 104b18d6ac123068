"""The simulated trial of schedules."""
