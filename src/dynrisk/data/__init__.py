"""Tables in, checked arrays out: cohorts, formulas and the rules for data."""
