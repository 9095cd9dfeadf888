"""Learners, which fit a predictor to training rows. Each kind has its own module."""
