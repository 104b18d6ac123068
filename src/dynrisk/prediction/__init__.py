"""What every fitted model and ensemble shares."""
