"""Evaluating a learner by a design: the plan, the training of each fold, and the results."""
