"""Building a cohort from a table: its outcome, predictors, patient groups and data checks."""
