design: temporal
outer_folds: 5  # periods to score, after an initial period that is used only for training
inner_folds: 3
gap_days: 0  # days until an outcome is known; rows this close before a period are excluded from its training fold
