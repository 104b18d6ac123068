"""The thesis on each cohort: its fits, tables and figures."""
