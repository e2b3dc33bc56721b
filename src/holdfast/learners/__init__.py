"""Learners turn candidates into predictors with their held-out outputs."""
