"""The linear mixed model, on which the joint and landmark models both stand."""
