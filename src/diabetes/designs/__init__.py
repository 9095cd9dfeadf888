"""Validation designs, which split a cohort into training and held-out rows."""
