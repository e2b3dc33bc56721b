"""Splits, candidates, selection and the estimate. Nothing here imports torch."""
